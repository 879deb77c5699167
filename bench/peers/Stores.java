// C2's reference store, in the pattern of bench/micro/pattern.cpp: holders[i].ref = values[i].
// Prints the CPU nanoseconds of a store, with "old" holders of young values or the other way round.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Locale;

public final class Stores {
    static final int COUNT = 512, LAPS = 100_000, WARM_UPS = 3;
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static final class Holder { Holder ref; }

    static Holder[] holders() {
        Holder[] all = new Holder[COUNT];
        for (int i = 0; i < COUNT; i++) all[i] = new Holder();
        return all;
    }

    static void lap(Holder[] holders, Holder[] values) {
        for (int i = 0; i < COUNT; i++) holders[i].ref = values[i];
    }

    static double nanosPerStore(Holder[] holders, Holder[] values, int laps) {
        long start = THREADS.getCurrentThreadCpuTime();
        for (int i = 0; i < laps; i++) lap(holders, values);
        return (double) (THREADS.getCurrentThreadCpuTime() - start) / laps / COUNT;
    }

    static double measure(Holder[] holders, Holder[] values) {
        for (int i = 0; i < WARM_UPS; i++) nanosPerStore(holders, values, LAPS / 10);
        return nanosPerStore(holders, values, LAPS);
    }

    // One pattern a process, so that C2 lays the barrier out for the path that it takes.
    public static void main(String[] args) {
        Holder[] old = holders();
        System.gc();
        Holder[] young = holders();
        double nanos = args[0].equals("old") ? measure(old, young) : measure(young, old);
        System.out.println(String.format(Locale.ROOT, "%.4f", nanos));
    }
}
