// The four workloads of README.md on a JVM.
//
//   javac -d classes *.java
//   java -cp classes -Xms96m -Xmx96m -XX:+UseSerialGC -Xlog:gc Workloads trees
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;

public final class Workloads {
    static long[] stepNs;

    // ---- trees ----

    static final class Node {
        Node left, right;
        Node(Node left, Node right) { this.left = left; this.right = right; }
    }

    static Node build(int depth) {
        if (depth == 0) return new Node(null, null);
        Node left = build(depth - 1);
        Node right = build(depth - 1);
        return new Node(left, right);
    }

    static long count(Node n) { return n.left == null ? 1 : 1 + count(n.left) + count(n.right); }

    static boolean isOneStep(int depth) { return !Delays.ARE_MEASURED || depth <= Delays.STEP_DEPTH; }

    static Node buildInSteps(int depth) {
        if (isOneStep(depth)) {
            Node subtree = build(depth);
            Delays.advance(Numbers.nodesIn(depth));
            return subtree;
        }
        Node left = buildInSteps(depth - 1);
        Node right = buildInSteps(depth - 1);
        return new Node(left, right);
    }

    static long countInSteps(Node n, int depth) {
        if (isOneStep(depth)) {
            long nodes = count(n);
            Delays.advance(nodes);
            return nodes;
        }
        return 1 + countInSteps(n.left, depth - 1) + countInSteps(n.right, depth - 1);
    }

    static long buildAndCount(int depth) { return countInSteps(buildInSteps(depth), depth); }

    static long trees(int depth, boolean timed) {
        Measurement.begin(timed);
        long h = Numbers.mix(0, buildAndCount(depth + 1));
        Node longLived = buildInSteps(depth);
        for (int d = 4; d <= depth; d += 2) {
            long sum = 0;
            for (int i = 1 << (depth - d + 4); i > 0; i--) sum += buildAndCount(d);
            h = Numbers.mix(h, sum);
        }
        h = Numbers.mix(h, countInSteps(longLived, depth));
        Measurement.end(timed);
        return h;
    }

    // ---- churn ----

    static final int SLOTS = 1_000_000, CHURN_STEP = 1000;

    static final class Cell {
        Cell ref;
        long value;
        Cell(Cell ref, long value) { this.ref = ref; this.value = value; }
    }

    static long churnStep(Cell[] table, Cell anchor, long x, long first) {
        for (int i = 0; i < CHURN_STEP; i++) {
            x = Numbers.next(x);
            table[Numbers.pick(x, SLOTS)] = new Cell(anchor, first + i);
        }
        Delays.advance(CHURN_STEP);
        return x;
    }

    static long churn(int stores, boolean timed) {
        Cell anchor = new Cell(null, 7);
        Cell[] table = new Cell[SLOTS];
        for (int i = 0; i < SLOTS; i++) table[i] = new Cell(anchor, i);
        System.gc();
        Measurement.begin(timed);
        long x = 1;
        for (long i = 0; i < stores; i += CHURN_STEP) x = churnStep(table, anchor, x, i);
        Measurement.end(timed);
        long h = 0;
        for (Cell c : table) h = Numbers.mix(h, c.value + c.ref.value);
        return h;
    }

    // ---- lru ----

    static final int CAPACITY = 160_000, KEYS = 640_000, LRU_STEP = 100;

    static final class Item {
        Item left, right;
        long value;
        Item(Item left, Item right, long value) { this.left = left; this.right = right; this.value = value; }
    }

    static final class Entry {
        Entry prev, next;
        Item payload;
        long key;
    }

    static Item payload(int depth, long v) {
        if (depth == 0) return new Item(null, null, v);
        Item left = payload(depth - 1, 2 * v);
        Item right = payload(depth - 1, 2 * v + 1);
        return new Item(left, right, v);
    }

    static long total(Item p) { return p.left == null ? p.value : p.value + total(p.left) + total(p.right); }

    static final class Cache {
        final Entry[] index = new Entry[KEYS];
        final Entry head = new Entry();
        long x = 1, h = 0;

        Cache() { head.prev = head; head.next = head; }

        static void unlink(Entry e) { e.prev.next = e.next; e.next.prev = e.prev; }

        void pushFront(Entry e) {
            Entry first = head.next;
            e.prev = head;
            e.next = first;
            first.prev = e;
            head.next = e;
        }

        void insert(int key, long v) {
            Item p = payload(4, v);
            Entry e = new Entry();
            e.payload = p;
            e.key = key;
            index[key] = e;
            pushFront(e);
        }

        void step(long first) {
            for (int i = 0; i < LRU_STEP; i++) {
                x = Numbers.next(x);
                int key = Numbers.pick(x, KEYS);
                Entry e = index[key];
                if (e != null) {
                    unlink(e);
                    pushFront(e);
                    h = Numbers.mix(h, e.payload.value);
                } else {
                    Entry victim = head.prev;
                    unlink(victim);
                    victim.prev = null;
                    victim.next = null;
                    index[(int) victim.key] = null;
                    insert(key, first + i);
                }
            }
        }
    }

    static long lru(int ops, boolean timed) {
        long[] steps = new long[ops / LRU_STEP];
        Cache c = new Cache();
        for (int i = 0; i < CAPACITY; i++) c.insert(4 * i, i);
        System.gc();
        Measurement.begin(timed);
        long before = System.nanoTime();
        for (int s = 0; s < steps.length; s++) {
            c.step((long) s * LRU_STEP);
            long after = System.nanoTime();
            steps[s] = after - before;
            before = after;
            Delays.advance(Delays.STEP_WORK);
        }
        Measurement.end(timed);
        stepNs = steps;
        long h = c.h;
        for (Entry e = c.head.next; e != c.head; e = e.next) h = Numbers.mix(h, e.key + total(e.payload));
        return h;
    }

    // ---- alloc ----

    static final int RING = 1024;

    static final class Small {
        long a, b;
        int c;
        Small(long a, long b, int c) { this.a = a; this.b = b; this.c = c; }
    }

    static Small[] ring; // static, so that every object escapes

    static long allocLap(Small[] r, long first) {
        long sum = 0;
        for (int s = 0; s < RING; s++) {
            Small old = r[s];
            sum += old.a + old.b + old.c;
            r[s] = new Small(first + s, first, s);
        }
        Delays.advance(RING);
        return sum;
    }

    static long alloc(int objects, boolean timed) {
        ring = new Small[RING];
        for (int s = 0; s < RING; s++) ring[s] = new Small(0, 0, 0);
        System.gc();
        Measurement.begin(timed);
        long h = 0;
        for (long i = 0; i < objects; i += RING) h = Numbers.mix(h, allocLap(ring, i));
        Measurement.end(timed);
        return h;
    }

    // ---- driver ----

    static long run(String name, int n, boolean timed) {
        switch (name) {
            case "trees": return trees(n, timed);
            case "churn": return churn(n, timed);
            case "lru": return lru(n, timed);
            default: return alloc(n, timed);
        }
    }

    static void usage() {
        System.err.println("usage: Workloads trees|churn|lru|alloc [N]");
        System.exit(2);
    }

    public static void main(String[] args) throws IOException {
        String name = args.length > 0 ? args[0] : "";
        int n = 0, warm = 0, unit = 1;
        switch (name) {
            case "trees": n = 18; warm = 16; break;
            case "churn": n = 10_000_000; warm = 1_000_000; unit = CHURN_STEP; break;
            case "lru": n = 1_000_000; warm = 100_000; unit = LRU_STEP; break;
            case "alloc": n = 102_400_000; warm = 20_480_000; unit = RING; break;
            default: usage();
        }
        if (args.length > 1) n = args[1].matches("[0-9]{1,9}") ? Integer.parseInt(args[1]) : 0;
        if (n <= 0 || n % unit != 0 || (name.equals("trees") && n > 26)) usage();

        run(name, warm, false);
        System.gc();
        long checksum = run(name, n, true);

        StringBuilder out = new StringBuilder(Measurement.report(name, checksum)).append(" n=").append(n);
        if (!name.equals("trees")) out.append(String.format(Locale.ROOT, " ns_per_op=%.2f", (double) Measurement.elapsedNs / n));
        if (stepNs != null) {
            long[] s = stepNs;
            Arrays.sort(s);
            out.append(String.format(Locale.ROOT, " step_p50_us=%.1f step_p99_us=%.1f step_p999_us=%.1f step_max_ms=%.2f",
                s[s.length / 2] / 1e3, s[(int) (s.length * 99L / 100)] / 1e3,
                s[(int) (s.length * 999L / 1000)] / 1e3, s[s.length - 1] / 1e6));
        }
        System.out.println(out);
    }
}
