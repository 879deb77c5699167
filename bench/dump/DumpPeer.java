// The graph of dump_bench.cpp, dumped by HotSpot.
//
//   java DumpPeer.java tree|web OBJECTS live|all FILE.hprof
import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Locale;

public final class DumpPeer {
  static final class Node {
    Node left;
    Node right;
    Node peer;
    byte[] payload;
    long key;
  }

  static Node root;

  static Node buildGraph(boolean isWeb, int objectCount) {
    Node[] nodes = new Node[isWeb ? objectCount / 4 * 3 : objectCount];
    long random = 1;
    for (int i = 0; i < nodes.length; i++) {
      Node fresh = nodes[i] = new Node();
      fresh.key = i;
      if (i % 2 == 1) {
        nodes[(i - 1) / 2].left = fresh;
      } else if (i > 0) {
        nodes[(i - 1) / 2].right = fresh;
      }
      if (!isWeb) continue;

      random = random * 6364136223846793005L + 1442695040888963407L;
      fresh.peer = nodes[(int) ((random >>> 33) % (i + 1))];
      if (i % 3 == 0) fresh.payload = new byte[8 + i % 32];
    }
    return nodes[0];
  }

  public static void main(String[] args) throws Exception {
    var diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    root = buildGraph(args[0].equals("web"), Integer.parseInt(args[1]));
    System.gc();

    long cpuStart = system.getProcessCpuTime();
    long start = System.nanoTime();
    diagnostics.dumpHeap(args[3], args[2].equals("live"));
    System.out.printf(Locale.ROOT, "{\"ms\": %.1f, \"cpu_ms\": %.1f}%n",
        (System.nanoTime() - start) / 1e6, (system.getProcessCpuTime() - cpuStart) / 1e6);
  }
}
