// The longest delay that the program itself sees, as in tools/workloads/delay_meter.h.
// Without -Dlatency=true the compiler removes every use.
final class Delays {
    static final boolean ARE_MEASURED = Boolean.getBoolean("latency");
    static final int STEP_WORK = 1000, STEP_DEPTH = 8;

    private static long work, stepStartNs, longestNs;

    static void start() {
        work = longestNs = 0;
        stepStartNs = System.nanoTime();
    }

    static void advance(long more) {
        if (ARE_MEASURED && (work += more) >= STEP_WORK) endStep();
    }

    // Ends the last step, and gives the longest since start(), in nanoseconds.
    static long stop() {
        endStep();
        return longestNs;
    }

    private static void endStep() {
        long now = System.nanoTime();
        longestNs = Math.max(longestNs, now - stepStartNs);
        stepStartNs = now;
        work = 0;
    }
}
