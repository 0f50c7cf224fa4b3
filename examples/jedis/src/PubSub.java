package example;

import redis.clients.jedis.JedisPubSub;

/** Subscribes to a channel, publishes on it from a second connection, and leaves. */
class PubSub {
  public static void main(String[] args) {
    try (var subscriber = Server.connect();
        var publisher = Server.connect()) {
      var listener =
          new JedisPubSub() {
            @Override
            public void onSubscribe(String channel, int subscriptions) {
              System.out.println("published to " + publisher.publish(channel, "figs are in"));
            }

            @Override
            public void onMessage(String channel, String message) {
              System.out.println(channel + ": " + message);
              unsubscribe();
            }
          };
      subscriber.subscribe(listener, "news");
    }
  }
}
