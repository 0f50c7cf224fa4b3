package example;

import static java.util.concurrent.TimeUnit.HOURS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import org.redisson.Redisson;
import org.redisson.api.ExpiredObjectListener;
import org.redisson.api.RateType;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** The objects of Redisson that lean hardest on scripts, pub/sub and expiry. */
class RedissonObjects {
  public static void main(String[] args) throws InterruptedException, ExecutionException {
    var config = new Config();
    config
        .useSingleServer()
        .setAddress(System.getenv("REDIS_URL"))
        .setTimeout(60_000)
        .setConnectTimeout(60_000)
        .setSubscriptionTimeout(60_000);
    var redisson = Redisson.create(config);
    try {
      contendedLock(redisson);
      abandonedLock(redisson);
      delayedQueue(redisson);
      mapCacheAndRateLimiter(redisson);
      expiryListener(redisson);
    } finally {
      redisson.shutdown();
    }
  }

  private static void contendedLock(RedissonClient redisson) throws InterruptedException {
    var lock = redisson.getLock("lock");
    var counter = redisson.getAtomicLong("counter");
    Callable<Void> readThenWrite =
        () -> {
          lock.lock();
          counter.set(counter.get() + 1);
          lock.unlock();
          return null;
        };
    var threads = Executors.newFixedThreadPool(8);
    threads.invokeAll(Collections.nCopies(200, readThenWrite));
    threads.shutdown();
    System.out.println("counted under the lock: " + counter.get());
  }

  private static void abandonedLock(RedissonClient redisson) throws InterruptedException {
    var lock = redisson.getLock("abandoned");
    CompletableFuture.runAsync(() -> lock.lock(200, MILLISECONDS)).join();
    System.out.println("taken when the lease ended: " + lock.tryLock(1, HOURS));
  }

  @SuppressWarnings("deprecation") // Still widely used.
  private static void delayedQueue(RedissonClient redisson) throws InterruptedException {
    var due = redisson.<String>getBlockingQueue("due");
    var delayed = redisson.getDelayedQueue(due);
    delayed.offer("later", 1, HOURS);
    delayed.offer("soon", 200, MILLISECONDS);
    System.out.println("due: " + due.take() + ", waiting: " + delayed.readAll());
  }

  private static void mapCacheAndRateLimiter(RedissonClient redisson) {
    var cache = redisson.<String, String>getMapCache("cache");
    cache.put("figs", "ripe", 1, HOURS);
    System.out.println("cached: " + cache.readAllMap());

    var limiter = redisson.getRateLimiter("limiter");
    limiter.trySetRate(RateType.OVERALL, 2, Duration.ofHours(1));
    System.out.println("permits: " + limiter.tryAcquire(2) + ", " + limiter.tryAcquire());
  }

  private static void expiryListener(RedissonClient redisson)
      throws InterruptedException, ExecutionException {
    var expired = new CompletableFuture<String>();
    var bucket = redisson.getBucket("order:42");
    bucket.addListener((ExpiredObjectListener) expired::complete);
    bucket.set("unpaid", Duration.ofMillis(50));
    System.out.println("expired: " + expired.get());
  }
}
