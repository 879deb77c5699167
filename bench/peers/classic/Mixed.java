// bench/classic/mixed.h
final class Mixed {
    private static final int LEAST_BYTES = 16, OCTAVES = 18, STRIDE_BYTES = 1024, STEP_BYTES = 64 << 10;

    private final byte[][] table;
    private long random = 3, checksum;

    private Mixed(int slots) { table = new byte[slots][]; }

    static long run(int slots, int replacements) {
        Mixed arrays = new Mixed(slots);
        for (int i = 0; i < replacements; i++) arrays.replace((byte) (i + 1));
        return arrays.checksum;
    }

    private int draw(int limit) { return Numbers.pick(random = Numbers.next(random), limit); }

    private void replace(byte mark) {
        int octaveBytes = LEAST_BYTES << draw(OCTAVES);
        int sizeBytes = octaveBytes + draw(octaveBytes);
        int slot = draw(table.length);
        byte[] array = makeArray(sizeBytes, mark);
        if (table[slot] != null) checksum = Numbers.mix(checksum, probe(table[slot]));
        table[slot] = array;
    }

    private static byte[] makeArray(int sizeBytes, byte mark) {
        byte[] array = new byte[sizeBytes];
        for (int first = 0; first < sizeBytes; first += STEP_BYTES) {
            Delays.advance(Delays.STEP_WORK);
            int end = Math.min(first + STEP_BYTES, sizeBytes);
            for (int offset = first; offset < end; offset += STRIDE_BYTES) array[offset] = mark;
        }
        return array;
    }

    // The length, the last byte that was written, and one that was not.
    private static long probe(byte[] array) {
        int last = (array.length - 1) / STRIDE_BYTES * STRIDE_BYTES;
        return array.length + Byte.toUnsignedInt(array[last]) + Byte.toUnsignedInt(array[1]);
    }
}
