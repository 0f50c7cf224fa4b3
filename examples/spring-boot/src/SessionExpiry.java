package example;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.event.EventListener;
import org.springframework.session.events.SessionExpiredEvent;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.WebRequest;

/** Tells when a visitor's HTTP session times out. Spring Session turns notifications on. */
@EnableAutoConfiguration
@RestController
class SessionExpiry {
  public static void main(String[] args) {
    var context =
        SpringApplication.run(SessionExpiry.class, "--spring.main.web-application-type=servlet");
    var port = context.getEnvironment().getProperty("local.server.port");
    System.out.println("visit http://127.0.0.1:" + port + "/cart?item=figs");
  }

  @GetMapping("/cart")
  String fillCart(String item, WebRequest request) {
    request.setAttribute("cart", item, WebRequest.SCOPE_SESSION);
    return "added";
  }

  @EventListener
  void onExpiry(SessionExpiredEvent event) {
    String cart = event.getSession().getAttribute("cart");
    System.out.println("a session expired with " + cart + " in its cart");
  }
}
