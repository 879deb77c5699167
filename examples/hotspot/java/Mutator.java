import java.util.SplittableRandom;

/**
 * Rearranges old objects through the emitted code, in ways that lose an object if a barrier is
 * wrong, and checks each object that it meets against plain arrays of ids.
 */
final class Mutator {
  private static final int HOLDERS = 25_000;
  private static final int COPIED = 40;

  private final SplittableRandom random;
  private final Pair[] holders = new Pair[HOLDERS];
  private final int[] holderIds = new int[HOLDERS];
  private final Object[] table = Operations.newObjects(HOLDERS / 4);
  private final int[] tableIds = new int[table.length];

  Mutator(int seed) {
    random = new SplittableRandom(seed);
    for (int i = 0; i < holders.length; i++) holders[i] = new Pair(item(holderIds, i), null);
    for (int i = 0; i < table.length; i++) table[i] = item(tableIds, i);
  }

  void step() {
    int i = random.nextInt(holders.length);
    int k = random.nextInt(table.length);
    expect(holders[i].first, holderIds[i]);
    expect(table[k], tableIds[k]);

    // Most steps leave the old objects in place, so that marking has a snapshot to lose.
    switch (random.nextInt(64)) {
      case 0 -> Operations.storeField(holders[i], item(holderIds, i));
      case 1 -> Operations.storeElement(table, k, item(tableIds, k));
      case 2 -> exchange(i, k);
      case 3 -> copy(random.nextInt(table.length - COPIED), random.nextInt(table.length - COPIED));
      case 4, 5, 6, 7 -> swapBehindTheMarker(i, random.nextInt(holders.length));
      default -> makeGarbage(holders[i]);
    }
  }

  void checkAll() {
    for (int i = 0; i < holders.length; i++) expect(holders[i].first, holderIds[i]);
    for (int i = 0; i < table.length; i++) expect(table[i], tableIds[i]);
  }

  /** A new object, whose id goes to ids[index]. */
  private Object item(int[] ids, int index) {
    long[] item = Operations.newLongs(1);
    item[0] = ids[index] = random.nextInt();
    return item;
  }

  private static void expect(Object item, int id) {
    Harness.check(((long[]) item)[0] == id, "content of", item);
  }

  /** Java's stores overwrite null here, so only our pre-barrier tells the marker of the items. */
  private void swapBehindTheMarker(int i, int j) {
    Object first = holders[i].first;
    Object second = holders[j].first;
    Operations.storeField(holders[i], null);
    Operations.storeField(holders[j], null);
    holders[i].first = second;
    holders[j].first = first;
    swap(holderIds, i, holderIds, j);
  }

  private void exchange(int i, int k) {
    Operations.storeElement(table, k, Operations.exchangeField(holders[i], table[k]));
    swap(holderIds, i, tableIds, k);
  }

  private void copy(int from, int to) {
    Operations.copyElements(table, from, table, to, COPIED);
    System.arraycopy(tableIds, from, tableIds, to, COPIED);
  }

  /** When the pair's allocation collects, the young array moves while our frame holds it. */
  private void makeGarbage(Pair old) {
    int length = random.nextInt(24);
    byte[] young = Operations.newBytes(length);
    Pair pair = Operations.newPair(young, old);
    boolean intact = pair.first == young && pair.second == old && young.length == length;
    Harness.check(intact && pair.zero == 0, "new", pair);
  }

  private static void swap(int[] left, int i, int[] right, int j) {
    int id = left[i];
    left[i] = right[j];
    right[j] = id;
  }
}
