// What a workload reports from START to STOP. The collector's pauses are those that
// -Xlog:gc,gc+phases prints between the BEGIN and END lines.
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

final class Measurement {
    static long elapsedNs;
    private static long startNs, startCpuNs, cpuNs, longestDelayNs;

    // A warm-up is not `timed`.
    static void begin(boolean timed) {
        if (timed) System.out.println("BEGIN ".concat(Long.toString(System.nanoTime())));
        startCpuNs = processCpuNs();
        startNs = System.nanoTime();
        Delays.start();
    }

    static void end(boolean timed) {
        longestDelayNs = Delays.stop();
        elapsedNs = System.nanoTime() - startNs;
        cpuNs = processCpuNs() - startCpuNs;
        if (timed) System.out.println("END");
    }

    // `key=value ...`
    static String report(String workload, long checksum) throws IOException {
        String text = String.format(Locale.ROOT, "workload=%s checksum=%016x ms=%.1f cpu_ms=%.0f peak_rss_kib=%s",
            workload, checksum, elapsedNs / 1e6, cpuNs / 1e6, peakRssKib());
        if (!Delays.ARE_MEASURED) return text;
        return text + String.format(Locale.ROOT, " delay_max_ms=%.3f", longestDelayNs / 1e6);
    }

    private static long processCpuNs() {
        return ProcessHandle.current().info().totalCpuDuration().map(d -> d.toNanos()).orElse(0L);
    }

    private static String peakRssKib() throws IOException {
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) return line.replaceAll("[^0-9]", "");
        }
        return "0";
    }
}
