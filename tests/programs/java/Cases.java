// Programs of known shape: `java Cases CASE SECONDS [ARGUMENT]`. Seconds are of CPU time.

import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

public class Cases {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final Random RANDOM = new Random(1);
    static long deadline;
    static volatile long sink;
    static volatile Object kept;

    static boolean running() {
        return CLOCK.getCurrentThreadCpuTime() < deadline;
    }

    // Rounds are uneven, so that they cannot keep step with the tick.
    static long round() {
        return 2_000 + RANDOM.nextInt(20_000);
    }

    static long spin(long count) {
        long value = count;
        for (; count > 0; count--)
            value = (value ^ value >>> 29) * 6364136223846793005L + count;
        return value;
    }

    static long sixty(long unit) {
        return spin(6 * unit);
    }

    static long thirty(long unit) {
        return spin(3 * unit);
    }

    static long ten(long unit) {
        return spin(unit);
    }

    static long split(long unit) {
        return sixty(unit) + thirty(unit) + ten(unit);
    }

    static void splits() {
        for (int i = 0; i < 30_000; i++)
            sink = split(10);
        while (running())
            for (int i = 0; i < 10; i++)
                sink = split(round());
    }

    static long lines(long unit) {
        long value = spin(3 * unit); // three quarters
        return value + spin(unit); // a quarter
    }

    static void compress() {
        byte[] text = new byte[1 << 18];
        for (int i = 0; i < text.length; i++)
            text[i] = (byte) ('a' + RANDOM.nextInt(8));
        byte[] packed = new byte[text.length];
        Deflater deflater = new Deflater(9);
        while (running()) {
            deflater.reset();
            deflater.setInput(text);
            deflater.finish();
            sink = deflater.deflate(packed);
        }
    }

    static native void callback();

    static void inner() {
        sink = spin(20 * round());
    }

    static long recurse(int depth) {
        return depth > 1 ? recurse(depth - 1) + 1 : spin(50 * round());
    }

    static void recursion() {
        while (running())
            sink = recurse(900);
    }

    static void abyss() {
        while (running())
            sink = recurse(12000);
    }

    // Nearly all of its time goes on entering and leaving methods, and on choosing which.
    interface Shape {
        long even(long value);
    }

    static abstract class Base implements Shape {
        abstract long odd(long a, long b, long c, long d, long e, long f, long g, long h);
    }

    static class A extends Base {
        public long even(long value) { return leafA(value); }
        long odd(long a, long b, long c, long d, long e, long f, long g, long h) { return leafA(h); }
    }

    static class B extends Base {
        public long even(long value) { return leafB(value); }
        long odd(long a, long b, long c, long d, long e, long f, long g, long h) { return leafB(h); }
    }

    static class C extends Base {
        public long even(long value) { return value; }
        long odd(long a, long b, long c, long d, long e, long f, long g, long h) { return h; }
    }

    static long leafA(long value) {
        long a = value, b = a, c = b, d = c;
        return d + 1;
    }

    static long leafB(long value) {
        return value + 2;
    }

    static long dispatch(Shape shape, Base base, long value) {
        return shape.even(value) + base.odd(1, 2, 3, 4, 5, 6, 7, value);
    }

    static long batch(Base[] shapes) {
        long value = 0;
        for (int i = 0; i < 30_000; i++)
            value = dispatch(shapes[i % 3], shapes[i % 3], value);
        return value;
    }

    static void calls() {
        Base[] shapes = {new A(), new B(), new C()};
        while (running())
            sink = batch(shapes);
    }

    // It has no call and no loop, and so no safepoint.
    static long mix(long value) {
        return value / (value >>> 40 | 3) * 6364136223846793005L ^ value;
    }

    static void straight() {
        while (running()) {
            long value = round();
            for (int i = 0; i < 200_000; i++)
                value = mix(value);
            sink = value;
        }
    }

    static void copy(long[] from, long[] to) {
        System.arraycopy(from, 0, to, 0, from.length);
    }

    static void copies() {
        long[] from = new long[300], to = new long[300];
        while (running())
            for (int i = 0; i < 50_000; i++)
                copy(from, to);
    }

    static void allocate() {
        kept = new long[2][2][2];
        kept = new Throwable();
    }

    static void garbage() {
        for (int round = 1; running(); round++) {
            for (int i = 0; i < 5_000; i++)
                allocate();
            if (round % 10 == 0)
                System.gc();
        }
    }

    static void lambdas() {
        LongUnaryOperator operator = count -> spin(count);
        while (running())
            sink = operator.applyAsLong(20 * round());
    }

    // While `Noise` has no subclass, compiled code counts on that.
    static class Noise {
        long level() { return 1; }
    }

    static class Loud extends Noise {
        long level() { return 2; }
    }

    static Noise noise = new Noise();

    static long upset(boolean now) throws Exception {
        if (!now)
            return 0;
        kept = Class.forName("Cases$Loud").getDeclaredConstructor().newInstance();
        while (running())
            sink = spin(20 * round());
        return 1;
    }

    static long trusting(boolean now) throws Exception {
        return noise.level() + upset(now) + noise.level();
    }

    static void deoptimised() throws Exception {
        for (int i = 0; i <= 50_000; i++)
            sink = trusting(i == 50_000);
    }

    static void mounted(boolean yields, long until) {
        while (System.nanoTime() < until) {
            sink = spin(20 * round());
            if (yields)
                descend(100);
        }
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            Thread.yield();
            sink = spin(200 * round());
        }
    }

    // A virtual thread has no clock of CPU time.
    static void virtual(double seconds, boolean yields) throws Exception {
        ExecutorService threads = (ExecutorService)
            Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        threads.submit(() -> mounted(yields, System.nanoTime() + (long) (seconds * 1e9))).get();
    }

    // Each class that it makes has the same shape, so the JVM reuses the addresses of the last.
    static class Maker extends ClassLoader {
        LongUnaryOperator make(byte[] pattern, String name) throws Exception {
            String text = new String(pattern, StandardCharsets.ISO_8859_1);
            byte[] bytes = text.replace("any_000000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator)
                defineClass(null, bytes, 0, bytes.length).getDeclaredConstructor().newInstance();
        }
    }

    static long call_red(LongUnaryOperator made) {
        long value = 0;
        for (int i = 0; i < 3_000; i++)
            value += made.applyAsLong(300);
        return value;
    }

    static long call_tan(LongUnaryOperator made) {
        long value = 0;
        for (int i = 0; i < 3_000; i++)
            value += made.applyAsLong(300);
        return value;
    }

    static void churn(int perCollection) throws Exception {
        byte[] pattern;
        try (InputStream in = Cases.class.getResourceAsStream("Made.class")) {
            pattern = in.readAllBytes();
        }
        for (int i = 1; running(); i++) {
            boolean red = RANDOM.nextBoolean();
            String name = (red ? "red_" : "tan_") + (100_000 + i);
            LongUnaryOperator made = new Maker().make(pattern, name);
            sink = red ? call_red(made) : call_tan(made);
            if (i % perCollection == 0)
                System.gc();
        }
    }

    static void busy() {
        while (true)
            sink = split(round());
    }

    static void stuck() throws Exception {
        Thread thread = new Thread(Cases::busy, "busy");
        thread.setDaemon(true);
        thread.start();
        while (sink == 0)
            Thread.sleep(10);
        System.out.println("stuck");
        System.in.read(); // waits here
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[1]);
        deadline = CLOCK.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        switch (arguments[0]) {
            case "split" -> splits();
            case "compress" -> compress();
            case "recursion" -> recursion();
            case "abyss" -> abyss();
            case "calls" -> calls();
            case "straight" -> straight();
            case "copies" -> copies();
            case "garbage" -> garbage();
            case "lambdas" -> lambdas();
            case "deoptimised" -> deoptimised();
            case "virtual" -> virtual(seconds, arguments.length > 2);
            case "churn" -> churn(Integer.parseInt(arguments[2]));
            case "stuck" -> stuck();
            case "lines" -> {
                while (running())
                    sink = lines(10 * round());
            }
            case "callback" -> {
                System.load(arguments[2]);
                while (running())
                    callback();
            }
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
