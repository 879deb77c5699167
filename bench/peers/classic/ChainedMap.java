// bench/classic/hashmap.h
import java.util.Arrays;

final class ChainedMap {
    private static final int RECENT_ENTRIES = 1000, KEY_OBJECTS = 2, INSERTION_OBJECTS = 3 * KEY_OBJECTS + 2;

    private static final class Key {
        final byte[] text;
        final long hash;

        Key(byte[] text, long hash) { this.text = text; this.hash = hash; }
    }

    private static final class Entry {
        final Key key;
        final byte[] value;
        Entry next;
        final long hash;

        Entry(Key key, byte[] value, Entry next) {
            this.key = key;
            this.value = value;
            this.next = next;
            hash = key.hash;
        }
    }

    private Entry[] table = new Entry[16];
    private long random = 7, checksum;

    static long run(int entries) {
        ChainedMap map = new ChainedMap();
        for (int id = 0; id < entries; id++) {
            if (id >= map.table.length / 4 * 3) map.table = grow(map.table);
            map.insert(id);
        }
        for (int id = 0; id < entries; id += 97) {
            map.lookUp(id);
            Delays.advance(KEY_OBJECTS);
        }
        return map.checksum;
    }

    private void insert(int id) {
        Key key = makeKey(id);
        byte[] value = Texts.make(id, 32 + 8 * (id % 9));
        int bucket = bucketOf(table, key.hash);
        table[bucket] = new Entry(key, value, table[bucket]);
        for (int i = 0; i < 2; i++) {
            random = Numbers.next(random);
            lookUp(id - Numbers.pick(random, Math.min(id + 1, RECENT_ENTRIES)));
        }
        Delays.advance(INSERTION_OBJECTS);
    }

    // The key is there.
    private void lookUp(int id) {
        Key key = makeKey(id);
        Entry entry = table[bucketOf(table, key.hash)];
        while (entry.hash != key.hash || !Arrays.equals(entry.key.text, key.text)) entry = entry.next;
        checksum = Numbers.mix(checksum, Texts.word(entry.value, 1));
    }

    private static int bucketOf(Entry[] table, long hash) { return (int) hash & (table.length - 1); }

    private static long scramble(long id) {
        long once = Numbers.next(id);
        return Numbers.next(once ^ (once >>> 29)) >>> 8;
    }

    private static Key makeKey(int id) {
        byte[] text = Texts.make(scramble(id), 16 + 8 * (id % 3));
        long hash = 0;
        for (int i = 0; i < text.length / 8; i++) hash = Numbers.mix(hash, Texts.word(text, i));
        return new Key(text, hash >>> 24);
    }

    // Moves the entries to a table of twice the length.
    private static Entry[] grow(Entry[] from) {
        Entry[] to = new Entry[2 * from.length];
        for (Entry entry : from) {
            while (entry != null) {
                Entry following = entry.next;
                int bucket = bucketOf(to, entry.hash);
                entry.next = to[bucket];
                to[bucket] = entry;
                entry = following;
            }
            Delays.advance(1);
        }
        return to;
    }
}
