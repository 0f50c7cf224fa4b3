package example;

import java.util.Scanner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;

/** Prices each product that you type, and works a price out only once in ten minutes. */
@EnableAutoConfiguration
@EnableCaching
class CachedPrices {
  public static void main(String[] args) {
    try (var context = SpringApplication.run(CachedPrices.class, args)) {
      var prices = context.getBean(CachedPrices.class);
      new Scanner(System.in)
          .forEachRemaining(product -> System.out.println(product + ": " + prices.of(product)));
    }
  }

  @Cacheable("prices")
  public int of(String product) {
    System.out.println("working out the price of " + product);
    return 10 * product.length();
  }
}
