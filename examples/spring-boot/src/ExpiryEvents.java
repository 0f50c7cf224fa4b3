package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisKeyExpiredEvent;
import org.springframework.data.redis.listener.KeyExpirationEventMessageListener;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;

/** Gets expiries as application events. Spring turns notifications on, if they are all off. */
@EnableAutoConfiguration
class ExpiryEvents {
  public static void main(String[] args) throws InterruptedException {
    SpringApplication.run(ExpiryEvents.class, args);
    Thread.currentThread().join();
  }

  @Bean
  RedisMessageListenerContainer redisMessageListenerContainer(RedisConnectionFactory connections) {
    var container = new RedisMessageListenerContainer();
    container.setConnectionFactory(connections);
    container.setMaxSubscriptionRegistrationWaitingTime(60_000);
    return container;
  }

  @Bean
  KeyExpirationEventMessageListener expirations(RedisMessageListenerContainer container) {
    return new KeyExpirationEventMessageListener(container);
  }

  @EventListener
  void onExpiry(RedisKeyExpiredEvent<?> event) {
    System.out.println(new String(event.getSource(), UTF_8) + " expired");
  }
}
