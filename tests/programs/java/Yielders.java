// Virtual threads that yield far down their stacks: `java Yielders SECONDS DEPTH`. Each has a
// colour, and calls only `red_a > red_b > red_c > red_a ...` or the same in tan, down to `work`.

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.Adler32;

public class Yielders {
    static final Object LOCK = new Object();
    static final byte[] BYTES = new byte[1 << 15];
    static volatile boolean stopped;
    static volatile long sink;
    static volatile Object kept;

    static long work() {
        Thread.yield();
        for (int i = 0; i < 40; i++)
            kept = new long[200];
        // From 24 on, a thread that waits for a monitor is frozen too.
        synchronized (LOCK) {
            sink = Cases.spin(500);
        }
        Adler32 sum = new Adler32();
        sum.update(BYTES);
        return Cases.spin(Cases.round()) + sum.getValue();
    }

    // On the way back, some frames work and some yield, with their callers still in the heap.
    static long after(int depth) {
        if (depth % 16 == 5)
            Thread.yield();
        return depth < 40 ? Cases.spin(300) : 0;
    }

    static long red_a(int depth) {
        return (depth == 0 ? work() : red_b(depth - 1, 1, 2, 3, 4, 5, 6, 7, 8)) + after(depth);
    }

    // Some of its arguments are on the stack.
    static long red_b(int depth, long a, long b, long c, long d, long e, long f, long g, long h) {
        return red_c(depth) + a + b + c + d + e + f + g + h;
    }

    static long red_c(int depth) {
        return red_a(depth) + 1;
    }

    static long tan_a(int depth) {
        return (depth == 0 ? work() : tan_b(depth - 1)) + after(depth);
    }

    static long tan_b(int depth) {
        return tan_c(depth, 1, 2, 3, 4, 5, 6) + 1;
    }

    static long tan_c(int depth, long a, long b, long c, long d, long e, long f) {
        return tan_a(depth) + a + b + c + d + e + f;
    }

    static void red(int depth) {
        while (!stopped)
            sink = red_a(depth); // outermost call
    }

    static void tan(int depth) {
        while (!stopped)
            sink = tan_a(depth + 7);
    }

    public static void main(String[] arguments) throws Exception {
        var system = (com.sun.management.OperatingSystemMXBean)
            ManagementFactory.getOperatingSystemMXBean();
        long end = system.getProcessCpuTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        int depth = Integer.parseInt(arguments[1]);
        ExecutorService threads = (ExecutorService)
            Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        List<Future<?>> results = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            results.add(threads.submit(() -> red(depth)));
            results.add(threads.submit(() -> tan(depth)));
        }
        while (system.getProcessCpuTime() < end)
            Thread.sleep(20);
        stopped = true;
        for (Future<?> result : results)
            result.get();
    }
}
