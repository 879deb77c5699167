/** The class that the emitted code allocates and stores to. */
final class Pair {
  Object first;
  Object second;
  /** Never written, so it shows whether an allocation was zeroed. */
  int zero;

  Pair(Object first, Object second) {
    this.first = first;
    this.second = second;
  }
}
