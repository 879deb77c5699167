import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Methods whose code comes from Weir. Their bytecode only counts that it ran, which it never
 * should. Like a JIT's intrinsics, they leave null and bounds checks to the caller.
 */
final class Operations {
  static final AtomicLong bytecodeRuns = new AtomicLong();

  static void storeField(Pair pair, Object value) { ran(); }

  static Object exchangeField(Pair pair, Object value) { return ran(); }

  /** Gives false, and stores nothing, where Java would throw an ArrayStoreException. */
  static boolean storeElement(Object[] array, int index, Object value) { return ran() != null; }

  static void copyElements(Object[] source, int from, Object[] target, int to, int count) { ran(); }

  // An allocation that fails gives null.
  static Pair newPair(Object first, Object second) { return ran(); }

  static Object[] newObjects(int length) { return ran(); }

  static byte[] newBytes(int length) { return ran(); }

  static long[] newLongs(int length) { return ran(); }

  static long sizeOf(Object object) { ran(); return 0; }

  /** Takes two results of {@link Jvm#addressOf}. */
  static boolean isSubtype(long subtype, long supertype) { return ran() != null; }

  static boolean isNumber(Object object) { return ran() != null; }

  static boolean isComparable(Object object) { return ran() != null; }

  /** Every body starts with this call: the JVM wants a safepoint to name an invoke bytecode. */
  private static <T> T ran() {
    bytecodeRuns.incrementAndGet();
    return null;
  }

  static void install(Installer installer) throws Exception {
    List<String> pair = Jvm.constantsOf(Pair.class);
    List<String> objects = Jvm.constantsOf(Object[].class);
    installer.install("storeField", pair);
    installer.install("exchangeField", pair);
    installer.install("storeElement", objects);
    installer.install("copyElements", objects);
    installer.install("newPair", pair);
    installer.install("newObjects", objects);
    installer.install("newBytes", Jvm.constantsOf(byte[].class));
    installer.install("newLongs", Jvm.constantsOf(long[].class));
    installer.install("sizeOf", List.of());
    installer.install("isSubtype", List.of());
    installer.install("isNumber", Jvm.constantsOf(Number.class));
    installer.install("isComparable", Jvm.constantsOf(Comparable.class));
  }
}
