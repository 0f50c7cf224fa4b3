package example;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;

/** Fifty threads try to buy 1,000 of 100 items. A script checks and takes in one step. */
@EnableAutoConfiguration
class StockCounter {
  private static final RedisScript<Long> TAKE_ONE =
      RedisScript.of(
          """
          if tonumber(redis.call('GET', KEYS[1]) or 0) < 1 then return 0 end
          redis.call('DECR', KEYS[1])
          return 1
          """,
          Long.class);

  public static void main(String[] args) throws InterruptedException, ExecutionException {
    var threads = Executors.newFixedThreadPool(50);
    try (var context = SpringApplication.run(StockCounter.class, args)) {
      var redis = context.getBean(StringRedisTemplate.class);
      redis.opsForValue().set("stock:figs", "100");

      Callable<Long> buy = () -> redis.execute(TAKE_ONE, List.of("stock:figs"));
      long sold = 0;
      for (var purchase : threads.invokeAll(Collections.nCopies(1_000, buy))) {
        sold += purchase.get();
      }
      System.out.println(sold + " sold, " + redis.opsForValue().get("stock:figs") + " left");
    } finally {
      threads.shutdown();
    }
  }
}
