package example;

import java.util.stream.IntStream;

/** Threads count visits through one client, which borrows a connection for each command. */
class Pool {
  public static void main(String[] args) {
    try (var redis = Server.connect()) {
      var visits = IntStream.range(0, 1_000).parallel().mapToLong(i -> redis.incr("visits"));
      System.out.println(visits.max().orElseThrow() + " visits");
    }
  }
}
