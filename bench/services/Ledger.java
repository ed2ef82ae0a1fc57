import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** An HTTP service on loopback that sends itself requests, and rests between them. */
class Ledger {
    record Entry(String account, BigDecimal amount) {}

    static String statement() {
        return new Random().ints(8000, 0, 100000)
            .mapToObj(n -> new Entry(String.format("AC-%03d", n % 500), BigDecimal.valueOf(n, 2)))
            .filter(entry -> entry.account().matches("AC-\\d+"))
            .collect(Collectors.toMap(Entry::account, Entry::amount, BigDecimal::add, TreeMap::new))
            .toString();
    }

    static void answer(HttpExchange exchange) throws IOException {
        byte[] body = statement().getBytes();
        exchange.sendResponseHeaders(200, body.length);
        try (var out = exchange.getResponseBody()) {
            out.write(body);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", Ledger::answer);
        server.start();
        var url = URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/").toURL();
        for (;;) {
            long start = System.nanoTime();
            try (var in = url.openStream()) {
                in.readAllBytes();
            }
            Thread.sleep(3 * (System.nanoTime() - start) / 1000000);
        }
    }
}
