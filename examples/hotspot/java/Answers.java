import java.io.Serializable;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeMap;

/** Compares the emitted code's sizes, subtype checks and allocations with the JVM's own. */
final class Answers {
  // Deeper than the eight supertypes that the JVM keeps in its display.
  static class Depth1 {}
  static class Depth2 extends Depth1 { byte a; }
  static class Depth3 extends Depth2 { long b; }
  static class Depth4 extends Depth3 implements Cloneable {}
  static class Depth5 extends Depth4 { Object c; }
  static class Depth6 extends Depth5 { short d; }
  static class Depth7 extends Depth6 {}
  static class Depth8 extends Depth7 { int e; }
  static class Depth9 extends Depth8 implements Serializable {}
  static class Depth10 extends Depth9 { double f; }

  private final List<Object> samples = new ArrayList<>(List.of(
      new Object(), "text", 1, 2L, 3.0, 'c', new Pair(null, null), new ArrayList<>(),
      new TreeMap<>(), new LinkedHashMap<>(), new StringBuilder(), new Error(), new Thread(),
      Thread.State.NEW, (Runnable) () -> {}, new Depth1(), new Depth2(), new Depth3(),
      new Depth6(), new Depth7(), new Depth8(), new Depth9(), new Depth10()));
  private final Set<Class<?>> types = new LinkedHashSet<>();

  Answers() {
    samples.forEach(sample -> addWithSupertypes(sample.getClass()));
    List<Class<?>> elementTypes = new ArrayList<>(types);
    elementTypes.addAll(List.of(boolean.class, byte.class, char.class, short.class, int.class,
        float.class, long.class, double.class, int[].class, String[].class));
    for (Class<?> element : elementTypes) {
      types.add(element.arrayType());
      for (int length : new int[] {0, 1, 2, 3, 4, 5, 9, 1001}) {
        samples.add(Array.newInstance(element, length));
      }
    }
  }

  private void addWithSupertypes(Class<?> type) {
    if (type == null || !types.add(type)) return;
    addWithSupertypes(type.getSuperclass());
    Arrays.stream(type.getInterfaces()).forEach(this::addWithSupertypes);
  }

  /** Gives the number of objects compared. */
  int checkSizes(Instrumentation jvm) {
    for (Object sample : samples) {
      Harness.check(Operations.sizeOf(sample) == jvm.getObjectSize(sample), "size of", sample);
    }
    return samples.size();
  }

  /** Gives the number of pairs of types compared. */
  int checkSubtypes() {
    for (Class<?> sub : types) {
      for (Class<?> sup : types) {
        // The second time, the answer may come from the class's cache.
        for (int time = 0; time < 2; time++) {
          boolean answer = Operations.isSubtype(Jvm.addressOf(sub), Jvm.addressOf(sup));
          Harness.check(answer == sup.isAssignableFrom(sub), "subtype check", List.of(sub, sup));
        }
      }
    }
    for (Object sample : samples) {
      Harness.check(Operations.isNumber(sample) == sample instanceof Number, "isNumber", sample);
      Harness.check(
          Operations.isComparable(sample) == sample instanceof Comparable, "isComparable", sample);
    }
    return types.size() * types.size();
  }

  void checkArrayStores() {
    for (Class<?> element : types) {
      Object[] array = (Object[]) Array.newInstance(element, 1);
      for (Object sample : samples) {
        Harness.check(Operations.storeElement(array, 0, null), "store of null in", array);
        boolean stored = Operations.storeElement(array, 0, sample);
        Harness.check(stored == element.isInstance(sample), "store check of", sample);
        Harness.check(array[0] == (stored ? sample : null), "element after a store of", sample);
      }
    }
  }

  /** Lengths for the inline path, for the JVM's slow path, and beyond any heap of this test. */
  void checkAllocations() {
    for (int length : new int[] {0, 1, 2, 3, 4, 5, 7, 8, 9, 63, 64, 65, 1000, 300_000}) {
      Harness.check(Arrays.equals(Operations.newBytes(length), new byte[length]), "bytes", length);
      Harness.check(Arrays.equals(Operations.newLongs(length), new long[length]), "longs", length);
      Object[] objects = Operations.newObjects(length);
      Harness.check(Arrays.equals(objects, new Object[length]), "objects", length);
      Harness.check(objects.getClass() == Object[].class, "class of", objects);
    }
    for (int length : new int[] {-1, Integer.MIN_VALUE, 2_000_000_000, Integer.MAX_VALUE}) {
      Harness.check(Operations.newLongs(length) == null, "impossible length", length);
    }
  }
}
