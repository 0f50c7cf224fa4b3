package example;

import io.lettuce.core.RedisBusyException;
import java.util.stream.Stream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.RedisSystemException;
import org.springframework.data.redis.connection.stream.Consumer;
import org.springframework.data.redis.connection.stream.MapRecord;
import org.springframework.data.redis.connection.stream.ReadOffset;
import org.springframework.data.redis.connection.stream.StreamOffset;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.stream.StreamMessageListenerContainer;
import org.springframework.data.redis.stream.StreamMessageListenerContainer.StreamReadRequest;

/** Cancels each order whose key expires, even if that happens while the worker is down. */
@EnableAutoConfiguration
class FeedWorker {
  private static final String FEED = "timeouts";
  private static final String GROUP = "billing";
  // Give each instance a name of its own, and keep it across restarts.
  private static final Consumer WORKER =
      Consumer.from(GROUP, System.getenv().getOrDefault("WORKER", "worker-1"));

  private final StringRedisTemplate redis;

  FeedWorker(StringRedisTemplate redis) {
    this.redis = redis;
  }

  public static void main(String[] args) {
    SpringApplication.run(FeedWorker.class, args);
  }

  @Bean(initMethod = "start")
  @SuppressWarnings("unchecked") // read() has generic varargs.
  StreamMessageListenerContainer<?, ?> timeouts() {
    createFeedAndGroup();
    // First what this worker took and did not finish before it last stopped.
    var unfinished = StreamOffset.create(FEED, ReadOffset.from("0"));
    redis.<String, String>opsForStream().read(WORKER, unfinished).forEach(this::cancel);

    var container = StreamMessageListenerContainer.create(redis.getRequiredConnectionFactory());
    container.register(
        StreamReadRequest.builder(StreamOffset.create(FEED, ReadOffset.lastConsumed()))
            .cancelOnError(error -> false)
            .consumer(WORKER)
            .autoAcknowledge(false)
            .build(),
        this::cancel);
    return container;
  }

  private void cancel(MapRecord<String, String, String> entry) {
    // An event can come twice, so this step must be safe to repeat.
    var event = entry.getValue();
    System.out.println("cancel " + event.get("key") + ", which was " + event.get("value"));
    redis.opsForStream().acknowledge(GROUP, entry);
  }

  private void createFeedAndGroup() {
    var rule = Stream.of("CREATE", FEED, "MATCH", "order:*", "EVENTS", "expired");
    var words = rule.map(String::getBytes).toArray(byte[][]::new);
    redis.execute((RedisCallback<Object>) connection -> connection.execute("NOTIFY", words));
    try {
      redis.opsForStream().createGroup(FEED, ReadOffset.from("0"), GROUP);
    } catch (RedisSystemException error) {
      var groupExists = error.getRootCause() instanceof RedisBusyException;
      if (!groupExists) {
        throw error;
      }
    }
  }
}
