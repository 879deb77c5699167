// The arithmetic behind the workloads' choices and checksums.
final class Numbers {
    static long next(long x) { return x * 6364136223846793005L + 1442695040888963407L; }
    static int pick(long x, int n) { return (int) (((x >>> 32) * n) >>> 32); }
    static long mix(long h, long v) { return (h ^ v) * 1099511628211L; }
    static long nodesIn(int depth) { return (2L << depth) - 1; }
}
