import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import jdk.vm.ci.code.BytecodeFrame;
import jdk.vm.ci.code.DebugInfo;
import jdk.vm.ci.code.InstalledCode;
import jdk.vm.ci.code.Location;
import jdk.vm.ci.code.StackSlot;
import jdk.vm.ci.code.site.Call;
import jdk.vm.ci.code.site.DataPatch;
import jdk.vm.ci.code.site.Infopoint;
import jdk.vm.ci.code.site.InfopointReason;
import jdk.vm.ci.code.site.Mark;
import jdk.vm.ci.code.site.Site;
import jdk.vm.ci.hotspot.HotSpotCompiledCode;
import jdk.vm.ci.hotspot.HotSpotCompiledNmethod;
import jdk.vm.ci.hotspot.HotSpotForeignCallTarget;
import jdk.vm.ci.hotspot.HotSpotReferenceMap;
import jdk.vm.ci.hotspot.HotSpotResolvedJavaMethod;
import jdk.vm.ci.meta.Assumptions;
import jdk.vm.ci.meta.JavaKind;
import jdk.vm.ci.meta.JavaValue;
import jdk.vm.ci.meta.ResolvedJavaMethod;
import jdk.vm.ci.meta.Value;
import jdk.vm.ci.meta.ValueKind;
import jdk.vm.ci.runtime.JVMCI;
import jdk.vm.ci.runtime.JVMCIBackend;

/** Has weir-hotspot-compiler emit a method of {@link Operations}, and makes that its code. */
final class Installer {
  private static final int NORMAL_ENTRY_BCI = -1;
  private static final int WORD_BYTES = 8;

  private final JVMCIBackend backend = JVMCI.getRuntime().getHostJVMCIBackend();
  private final byte[] configuration = Jvm.configuration().getBytes(StandardCharsets.UTF_8);
  private final long entryBarrier = Jvm.staticField("CompilerToVM::Data::nmethod_entry_barrier");
  private final List<InstalledCode> installed = new ArrayList<>();
  private final String compiler;
  private final List<String> commonConstants;

  Installer(String compiler, List<String> commonConstants) {
    this.compiler = compiler;
    this.commonConstants = new ArrayList<>(commonConstants);
    if (entryBarrier != 0) {
      long offset = Jvm.staticField("CompilerToVM::Data::thread_disarmed_guard_value_offset");
      this.commonConstants.add("guard_offset=" + offset);
    }
  }

  void install(String name, List<String> constants) throws IOException, InterruptedException {
    HotSpotResolvedJavaMethod method = find(name);
    // Otherwise the JVM's own compilers would inline the bytecode into callers.
    method.setNotInlinableOrCompilable();

    byte[] code = null;
    int[] frame = null;
    List<Site> sites = new ArrayList<>(List.of(mark(0, "VERIFIED_ENTRY")));
    for (String line : compile(name, constants)) {
      String[] parts = line.split(" ", 2);
      switch (parts[0]) {
        case "code" -> code = HexFormat.of().parseHex(parts[1]);
        case "frame" -> frame = numbers(parts[1]);
        case "barrier" -> sites.addAll(barrierSites(numbers(parts[1])));
        case "safepoint" -> sites.add(safepoint(method, numbers(parts[1])));
        default -> throw new IOException("the compiler printed: " + line);
      }
    }
    int frameBytes = frame[0];
    StackSlot rescueSlot = StackSlot.get(ValueKind.Illegal, frame[1], false);
    sites.add(mark(frame[2], "FRAME_COMPLETE"));

    HotSpotCompiledNmethod compiled = new HotSpotCompiledNmethod(
        name, code, code.length, sites.toArray(Site[]::new), new Assumptions.Assumption[0],
        new ResolvedJavaMethod[] {method}, new HotSpotCompiledCode.Comment[0], new byte[0],
        WORD_BYTES, new DataPatch[0], false, frameBytes, rescueSlot, method, NORMAL_ENTRY_BCI,
        method.allocateCompileId(NORMAL_ENTRY_BCI), 0, false);
    installed.add(backend.getCodeCache().setDefaultCode(method, compiled));
  }

  /** Whether the JVM still uses every method that was installed. */
  boolean allValid() {
    return installed.stream().allMatch(InstalledCode::isValid);
  }

  private HotSpotResolvedJavaMethod find(String name) {
    var method = Arrays.stream(Operations.class.getDeclaredMethods())
        .filter(candidate -> candidate.getName().equals(name)).findFirst().orElseThrow();
    return (HotSpotResolvedJavaMethod) backend.getMetaAccess().lookupJavaMethod(method);
  }

  private List<String> compile(String name, List<String> constants)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(compiler, name));
    command.addAll(commonConstants);
    command.addAll(constants);
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try (OutputStream input = process.getOutputStream()) {
      input.write(configuration);
    }
    List<String> lines = process.inputReader().lines().toList();
    if (process.waitFor() != 0) throw new IOException("could not compile " + name);
    return lines;
  }

  /** From the offsets of the barrier's comparison and of its call. */
  private List<Site> barrierSites(int[] offsets) {
    Call call = new Call(new HotSpotForeignCallTarget(entryBarrier), offsets[1], 5, true, null);
    return List.of(mark(offsets[0], "ENTRY_BARRIER_PATCH"), call);
  }

  /** From one of Weir's stack maps: a return address, then the stack offset of each reference. */
  private static Site safepoint(ResolvedJavaMethod method, int[] map) {
    // The method stands at its first bytecode, and needs none of its Java locals.
    int localCount = method.getMaxLocals();
    JavaValue[] locals = new JavaValue[localCount];
    JavaKind[] kinds = new JavaKind[localCount];
    Arrays.fill(locals, Value.ILLEGAL);
    Arrays.fill(kinds, JavaKind.Illegal);
    DebugInfo info = new DebugInfo(
        new BytecodeFrame(null, method, 0, false, true, locals, kinds, localCount, 0, 0));

    Location[] refs = Arrays.stream(map).skip(1).mapToObj(Location::stack).toArray(Location[]::new);
    int[] sizes = new int[refs.length];
    Arrays.fill(sizes, WORD_BYTES);
    info.setReferenceMap(
        new HotSpotReferenceMap(refs, new Location[refs.length], sizes, WORD_BYTES));
    // Not a Call: the JVM would relink the instruction, which goes to a thunk in the same code.
    return new Infopoint(map[0], info, InfopointReason.SAFEPOINT);
  }

  private static Mark mark(int offset, String name) {
    return new Mark(offset, Jvm.constant("CodeInstaller::" + name));
  }

  private static int[] numbers(String text) {
    return Arrays.stream(text.split(" ")).mapToInt(Integer::parseInt).toArray();
  }
}
