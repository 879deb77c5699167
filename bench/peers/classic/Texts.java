// Byte arrays that are written and read a word at a time.
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

final class Texts {
    private static final VarHandle WORDS =
        MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    // Holds the words `first`, `first + 8` and so on. The length is a multiple of 8.
    static byte[] make(long first, int length) {
        byte[] text = new byte[length];
        for (int offset = 0; offset < length; offset += 8) WORDS.set(text, offset, first + offset);
        return text;
    }

    static long word(byte[] text, int index) { return (long) WORDS.get(text, 8 * index); }
}
