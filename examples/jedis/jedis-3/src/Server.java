package example;

import java.net.URI;
import redis.clients.jedis.Jedis;

/** Jedis 3 gives one connection, for one thread, and speaks RESP2. */
class Server {
  static final URI URL =
      URI.create(System.getenv().getOrDefault("REDIS_URL", "redis://127.0.0.1:6379"));

  static Jedis connect() {
    return new Jedis(URL);
  }
}
