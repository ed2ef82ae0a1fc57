import java.nio.file.Paths;
import java.time.Duration;
import jdk.jfr.Recording;

/** Records itself as it computes, allocates and waits for a lock, in several chunks. */
public class Recorded {
    static final Object lock = new Object();
    static volatile Object kept;
    static volatile long sum;

    static void spin(int depth) {
        if (depth > 0) {
            spin(depth - 1);
            return;
        }
        for (long end = System.nanoTime() + 150_000_000; System.nanoTime() < end; ) {
            for (int i = 0; i < 100_000; i++) sum += i;
        }
    }

    static void allocate() {
        for (int i = 0; i < 2_000; i++) kept = new byte[i % 500 == 0 ? 4 << 20 : 10_000];
    }

    static void contend() throws InterruptedException {
        Thread waiter = new Thread(() -> { synchronized (lock) { sum++; } }, "waiter");
        synchronized (lock) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            Thread.sleep(20);
        }
        waiter.join();
    }

    public static void main(String[] arguments) throws Exception {
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ActiveSetting");
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
            for (String event : new String[] {"JavaMonitorEnter", "ObjectAllocationInNewTLAB",
                    "ObjectAllocationOutsideTLAB", "ObjectAllocationSample"})
                recording.enable("jdk." + event).withStackTrace();
            recording.start();
            spin(0);
            allocate();
            try (Recording other = new Recording()) {
                other.start(); // begins a new chunk
                spin(100);
            }
            contend();
            recording.stop();
            recording.dump(Paths.get(arguments[0]));
        }
    }
}
