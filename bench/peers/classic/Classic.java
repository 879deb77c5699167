// The programs of bench/classic on a JVM, at the sizes of its workloads.h. Each loop's body is a
// method of its own, so that the warm-up leaves it compiled.
//
//   javac -d classes *.java classic/*.java
//   java -cp classes -Xmx120m -XX:+UseParallelGC Classic splay
import java.io.IOException;
import java.util.List;

public final class Classic {
    private static final int COMPILER_WAIT_MS = 100;

    private static long run(String name, boolean timed) {
        Measurement.begin(timed);
        long checksum = switch (name) {
            case "gcbench" -> timed ? GcBench.run(18, 2_000_000) : GcBench.run(14, 100_000);
            case "splay" -> timed ? Splay.run(8_000, 5, 120_000) : Splay.run(400, 5, 6_000);
            case "hashmap" -> ChainedMap.run(timed ? 2_100_000 : 105_000);
            default -> timed ? Mixed.run(512, 10_000) : Mixed.run(25, 500);
        };
        Measurement.end(timed);
        return checksum;
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        if (args.length != 1 || !List.of("gcbench", "splay", "hashmap", "mixed").contains(args[0])) {
            System.err.println("usage: Classic gcbench|splay|hashmap|mixed");
            System.exit(2);
        }
        run(args[0], false);
        Thread.sleep(COMPILER_WAIT_MS);
        System.out.println(Measurement.report(args[0], run(args[0], true)));
    }
}
