package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.listener.PatternTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

/** Prints each key that expires, in any database. The server needs notify-keyspace-events Ex. */
@EnableAutoConfiguration
class ExpiryListener {
  public static void main(String[] args) throws InterruptedException {
    SpringApplication.run(ExpiryListener.class, args);
    Thread.currentThread().join();
  }

  @Bean
  RedisMessageListenerContainer redisMessageListenerContainer(RedisConnectionFactory connections) {
    var container = new RedisMessageListenerContainer();
    container.setConnectionFactory(connections);
    container.setMaxSubscriptionRegistrationWaitingTime(60_000);
    container.addMessageListener(
        (message, pattern) -> System.out.println(new String(message.getBody(), UTF_8) + " expired"),
        new PatternTopic("__keyevent@*__:expired"));
    return container;
  }
}
