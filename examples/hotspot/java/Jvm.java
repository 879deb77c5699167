import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import jdk.internal.misc.Unsafe;
import jdk.vm.ci.hotspot.HotSpotJVMCIRuntime;
import jdk.vm.ci.hotspot.HotSpotVMConfigStore;
import jdk.vm.ci.hotspot.VMField;

/** The running JVM's constants. */
final class Jvm {
  private static final Unsafe UNSAFE = Unsafe.getUnsafe();
  private static final HotSpotVMConfigStore STORE = HotSpotJVMCIRuntime.runtime().getConfigStore();

  /** The lines that -Djvmci.PrintConfig=true would print, which Weir reads. */
  static String configuration() {
    StringBuilder text = new StringBuilder();
    for (VMField field : STORE.getFields().values()) {
      if (!field.isStatic()) {
        text.append("[vmconfig:instance field] " + field.name + " {offset=" + field.offset + "}\n");
      } else if (field.value != null) {
        text.append(line("static field", field.name, field.value));
      }
    }
    STORE.getFlags().forEach((name, flag) -> text.append(line("flag", name, flag.value)));
    STORE.getAddresses().forEach((name, value) -> text.append(line("address", name, value)));
    STORE.getConstants().forEach((name, value) -> text.append(line("constant", name, value)));
    return text.toString();
  }

  private static String line(String kind, String name, Object value) {
    return "[vmconfig:" + kind + "] " + name + " = " + value + "\n";
  }

  static int constant(String name) {
    return STORE.getConstants().get(name).intValue();
  }

  /** A static field of the JVM's C++ code, or 0 if this JDK lacks it. */
  static long staticField(String name) {
    VMField field = STORE.getFields().get(name);
    return field == null ? 0 : (Long) field.value;
  }

  /** The address of the class's Klass, which Weir calls its descriptor. */
  static long addressOf(Class<?> type) {
    return UNSAFE.getLong(type, staticField("java_lang_Class::_klass_offset"));
  }

  /** What the compiler needs to know of a class, as NAME=NUMBER. */
  static List<String> constantsOf(Class<?> type) {
    // Emitted code allocates without asking whether the class is ready.
    UNSAFE.ensureClassInitialized(type);
    List<String> constants = new ArrayList<>();
    constants.add("class=" + addressOf(type));
    constants.add("layout_helper=" + klassField(type, "Klass::_layout_helper"));
    constants.add("super_check_offset=" + klassField(type, "Klass::_super_check_offset"));
    for (Field field : type.getDeclaredFields()) {
      if (!Modifier.isStatic(field.getModifiers())) {
        constants.add(field.getName() + "=" + UNSAFE.objectFieldOffset(field));
      }
    }
    return constants;
  }

  private static int klassField(Class<?> type, String name) {
    return UNSAFE.getInt(addressOf(type) + STORE.getFields().get(name).offset);
  }
}
