package example;

import java.util.stream.IntStream;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;

/** Threads count visits, each on a connection that it borrows. */
class Pool {
  public static void main(String[] args) {
    var config = new JedisPoolConfig();
    config.setTestOnBorrow(true);
    try (var pool = new JedisPool(config, Server.URL)) {
      var visits = IntStream.range(0, 1_000).parallel().mapToLong(i -> visit(pool));
      System.out.println(visits.max().orElseThrow() + " visits");
    }
  }

  private static long visit(JedisPool pool) {
    try (var redis = pool.getResource()) {
      return redis.incr("visits");
    }
  }
}
