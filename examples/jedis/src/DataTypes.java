package example;

import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import redis.clients.jedis.StreamEntryID;

/** Writes a value of each type, and reads it back. */
class DataTypes {
  public static void main(String[] args) {
    try (var redis = Server.connect()) {
      redis.set("greeting", "hello");
      System.out.println("string: " + redis.get("greeting"));

      redis.rpush("queue", "first", "second");
      System.out.println("list: " + redis.lpop("queue") + ", " + redis.lpop("queue"));

      redis.hset("cart", Map.of("figs", "2", "limes", "5"));
      System.out.println("hash: " + new TreeMap<>(redis.hgetAll("cart")));

      redis.sadd("tags", "ripe", "local", "ripe");
      System.out.println("set: " + new TreeSet<>(redis.smembers("tags")));

      redis.zadd("prices", Map.of("figs", 2.5, "limes", 0.4));
      var cheapest = redis.zrangeWithScores("prices", 0, 0).iterator().next();
      System.out.println("sorted set: " + cheapest.getElement() + " at " + cheapest.getScore());

      var id = redis.xadd("sales", StreamEntryID.NEW_ENTRY, Map.of("item", "figs"));
      System.out.println("stream: " + redis.xrange("sales", id, id, 1).get(0).getFields());

      redis.setbit("open-days", 5, true);
      System.out.println("bitmap: " + redis.bitcount("open-days"));

      redis.pfadd("visitors", "a", "b", "a");
      System.out.println("hyperloglog: " + redis.pfcount("visitors"));

      redis.geoadd("shops", 2.35, 48.86, "paris");
      redis.geoadd("shops", 4.84, 45.76, "lyon");
      System.out.println("geo: " + Math.round(redis.geodist("shops", "paris", "lyon")) + " m");
    }
  }
}
