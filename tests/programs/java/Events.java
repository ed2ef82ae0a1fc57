import java.util.concurrent.locks.LockSupport;

/** Makes garbage while other threads wait. Usage: Events SECONDS */
public class Events {
    static long end;
    static volatile Object sink;

    static void litter() {
        Object[] kept = new Object[200_000];
        for (int i = 0; System.nanoTime() < end; i++) {
            for (int j = 0; j < 1000; j++) {
                kept[(i * 1000 + j) % kept.length] = new int[8];
            }
        }
        sink = kept;
    }

    static void asleep() {
        try {
            Thread.sleep(Math.max(end - System.nanoTime(), 0) / 1_000_000);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void parked() {
        while (System.nanoTime() < end) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }

    /** Its wait ends with the process. */
    static void idle() {
        while (true) {
            LockSupport.park();
        }
    }

    /** Has the VM's thread do something other than collect, under a collector's name. */
    static void impostor() {
        while (System.nanoTime() < end) {
            sink = Thread.getAllStackTraces();
            LockSupport.parkNanos(5_000_000);
        }
    }

    static void asks() {
        System.gc();
    }

    public static void main(String[] arguments) {
        end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        new Thread(Events::asleep).start();
        new Thread(Events::parked).start();
        new Thread(Events::impostor, "GC Thread#9").start();
        Thread idler = new Thread(Events::idle);
        idler.setDaemon(true);
        idler.start();
        litter();
        asks();
        // Names are read from the live process.
        LockSupport.parkNanos(150_000_000);
    }
}
