package example;

import static redis.clients.jedis.params.SetParams.setParams;

import java.security.SecureRandom;
import java.util.Optional;

/** A code lasts two minutes and allows one guess. An account is sent three a day at most. */
class VerificationCode {
  public static void main(String[] args) {
    for (int request = 1; request <= 4; request++) {
      var outcome =
          send("u7")
              .map(code -> "accepted " + check("u7", code) + ", then " + check("u7", code))
              .orElse("no more codes today");
      System.out.println("request " + request + ": " + outcome);
    }
  }

  static Optional<String> send(String account) {
    try (var redis = Server.connect();
        var transaction = redis.multi()) {
      // In one transaction, so that the counter cannot be left without its time-out.
      transaction.set("sent:" + account, "0", setParams().nx().ex(24 * 60 * 60));
      var sent = transaction.incr("sent:" + account);
      transaction.exec();
      if (sent.get() > 3) {
        return Optional.empty();
      }
      var code = "%06d".formatted(new SecureRandom().nextInt(1_000_000));
      redis.set("code:" + account, code, setParams().ex(120));
      return Optional.of(code);
    }
  }

  static boolean check(String account, String guess) {
    try (var redis = Server.connect();
        var transaction = redis.multi()) {
      var code = transaction.get("code:" + account);
      transaction.del("code:" + account);
      transaction.exec();
      return guess.equals(code.get());
    }
  }
}
