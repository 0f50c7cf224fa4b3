package example;

import java.net.URI;
import redis.clients.jedis.RedisClient;

/** Jedis 8 gives a pooled client, which threads can share, and speaks RESP3. */
class Server {
  static final URI URL =
      URI.create(System.getenv().getOrDefault("REDIS_URL", "redis://127.0.0.1:6379"));

  static RedisClient connect() {
    return RedisClient.create(URL);
  }
}
