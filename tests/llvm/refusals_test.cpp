// Bad IR is refused with its function and instruction, and the module is left as it was.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/llvm/world.h"

namespace weir::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Refusal {
  const char* name;
  const char* body;   // of @bad(ptr %thread, REF %a, REF %b, ptr %p, i64 %n)
  const char* place;  // part of the instruction that is named
  const char* why;
  RefEncoding refs = RefEncoding::kRaw;
};

constexpr RefEncoding kTags = RefEncoding::kTagged;

// clang-format off
constexpr auto kRefusals = std::to_array<Refusal>({
  // ---- Memory outside the heap
  {"Alloca", "%s = alloca REF\n store REF %a, ptr %s\n call void @opaque(ptr %s)", "store", "in an alloca"},
  {"AllocaOfBytes", "%s = alloca [16 x i8]\n store REF %a, ptr %s", "store", "in an alloca"},
  {"StructInAnAlloca", "%s = alloca {i64, REF}\n %m = getelementptr {i64, REF}, ptr %s, i64 0, i32 1\n store REF %a, ptr %m", "store", "in an alloca"},
  {"StructCopiedIntoAnAlloca", "%s = alloca {i64, REF}\n call void @llvm.memcpy.p0.p1.i64(ptr %s, REF %a, i64 16, i1 0)", "memcpy", "in an alloca"},
  {"StructCopiedFromAnAlloca", "%s = alloca [2 x REF]\n call void @llvm.memmove.p1.p0.i64(REF %a, ptr %s, i64 16, i1 0)", "memmove", "in an alloca"},
  {"Global", "store REF %a, ptr @global", "store", "in a global"},
  {"LoadOfGlobal", "%x = load REF, ptr @global", "%x = load", "in a global"},
  {"NativeMemory", "%x = atomicrmw xchg ptr %p, REF %a seq_cst", "%x = atomicrmw", "outside the heap"},
  {"StructInNativeMemory", "%x = load {i64, REF}, ptr %p", "%x = load", "outside the heap"},
  {"GlobalInTheHeapsSpace", "call void @takes(REF @in.heap)", "@takes", "a global is no object"},

  // ---- Structs and integers
  {"StructIntoALandingPad", "%s = call {REF, REF} @pair()\n br label %l\n l: invoke void @opaque(ptr %p) to label %e unwind label %pad\n pad: %t = phi {REF, REF} [%s, %l]\n landingpad token cleanup\n %x = extractvalue {REF, REF} %t, 0\n ret REF %x\n e:", "invoke", "has a reference inside a struct"},
  {"IntegerAcrossASafepoint", "%i = ptrtoint REF %a to i64\n %j = add i64 %i, 8\n COLLECT\n store i64 %j, ptr %p", "%j = add", "would go stale at `call void @collect"},
  {"IntegerThroughAVariable", "%s = alloca REF\n store REF %a, ptr %s\n %l = load REF, ptr %s\n %i = ptrtoint REF %l to i64\n COLLECT\n store i64 %i, ptr %p", "%i = ptrtoint", "would go stale"},
  {"IntegerInAVariable", "%s = alloca i64\n %t = alloca i64\n %i = ptrtoint REF %a to i64\n store i64 %i, ptr %s\n %j = load i64, ptr %s\n store i64 %j, ptr %t\n COLLECT\n %k = load i64, ptr %t\n store i64 %k, ptr %p", "%i = ptrtoint", "would go stale"},
  {"NativePointerInAVariable", "%s = alloca ptr\n %x = addrspacecast REF %a to ptr\n store ptr %x, ptr %s\n COLLECT\n %y = load ptr, ptr %s\n store i8 0, ptr %y", "%x = addrspacecast", "would go stale"},
  {"NativePointerThatACalleeKeeps", "%x = addrspacecast REF %a to ptr\n call void @reads.late(ptr %x)", "%x = addrspacecast", "would go stale at `call void @reads.late"},
  {"IntegerInADeoptBundle", "%i = ptrtoint REF %a to i64\n COLLECT [\"deopt\"(i64 %i)]", "%i = ptrtoint", "would go stale"},
  {"IntegerAndBack", "%i = ptrtoint REF %a to i64\n COLLECT\n %x = inttoptr i64 %i to REF", "%x = inttoptr", "through an integer"},
  {"IntegerAsAnOffset", "%i = ptrtoint REF %a to i64\n %x = getelementptr i8, REF null, i64 %i", "%x = getelementptr", "comes from an address"},
  {"TaggedIntegerAsAnOffset", "%i = ptrtoint REF %a to i64\n %x = getelementptr i8, REF null, i64 %i", "%x = getelementptr", "comes from an address", kTags},
  {"UnboxedInteger", "%o = call REF @weir.unbox(REF %a)\n %i = ptrtoint REF %o to i64\n COLLECT\n store i64 %i, ptr %p", "%i = ptrtoint", "would go stale", kTags},
  {"NativePointerAcrossASafepoint", "%x = addrspacecast REF %a to ptr\n COLLECT\n load i8, ptr %x", "%x = addrspacecast", "would go stale"},
  {"TaggedNativePointer", "%x = addrspacecast REF %a to ptr\n %y = getelementptr i8, ptr %x, i64 7\n COLLECT\n load i8, ptr %y", "%y = getelementptr", "would go stale", kTags},
  {"FromANativePointer", "%x = addrspacecast ptr %p to REF", "%x = addrspacecast", "no collection has updated"},
  {"VisibleDecompression", "%w = load i32, REF %a\n %i = zext i32 %w to i64\n %x = inttoptr i64 %i to REF", "%x = inttoptr", "through an integer", RefEncoding::kCompressed},
  {"PlainLoadOfANarrowSlot", "%x = load REF, REF %a", "%x = load", "use weir.load", RefEncoding::kCompressed},
  {"PlainStoreOfANarrowSlot", "store REF %b, REF %a", "store", "use weir.load", RefEncoding::kTagged32},

  // ---- Tags and interior pointers
  {"Ptrmask", "%x = call REF @llvm.ptrmask.p1.i64(REF %a, i64 -8)", "%x = call", "weir.unbox", kTags},
  {"UnboxingByAMask", "%i = ptrtoint REF %a to i64\n %m = and i64 %i, 281474976710655\n %o = or i64 %m, %n\n %x = inttoptr i64 %o to REF", "%x = inttoptr", "weir.unbox", RefEncoding::kNanBox},
  {"NumberThatMayHaveATag", "%x = inttoptr i64 %n to REF", "%x = inttoptr", "weir.number", kTags},
  {"NumberThatHasATagOnOnePath", "%even = shl i64 %n, 1\n br label %p1\n p1: %a1 = phi i64 [%even, %0], [%a3, %p3]\n br label %p2\n p2: %a2 = phi i64 [%a1, %p1], [%n, %p2]\n br i1 1, label %p2, label %p3\n p3: %a3 = phi i64 [%a2, %p2]\n %x = inttoptr i64 %a3 to REF\n br i1 1, label %p1, label %e\n e:", "%x = inttoptr", "weir.number", kTags},
  {"RefTaggedByHand", "%o = call REF @weir.unbox(REF %a)\n %i = ptrtoint REF %o to i64\n %j = or i64 %i, 1\n %x = call REF @weir.number(i64 %j)", "%x = call", "%j has the bits of a reference", kTags},
  {"RefTaggedByAnOffset", "%o = call REF @weir.unbox(REF %a)\n %t = getelementptr i8, REF %o, i64 1\n %i = ptrtoint REF %t to i64\n %x = call REF @weir.number(i64 %i)", "%x = call", "weir.box", kTags},
  {"BoxedBitsAsANumber", "BOXED\n %x = call REF @weir.number(i64 %i)", "%x = call", "%i has the bits of a reference", RefEncoding::kNanBox},
  {"BoxedBitsStoredLate", "BOXED\n COLLECT\n store i64 %i, REF %b", "store i64", "the address in %i would go stale at `call void @collect", kTags},
  {"NarrowBitsStoredLate", "BOXED\n %w = trunc i64 %i to i32\n COLLECT\n store i32 %w, REF %b", "store i32", "would go stale", RefEncoding::kTagged32},
  {"BoxedBitsPassedLate", "BOXED\n COLLECT\n call void %p(ptr %thread, i64 %i) \"weir-runtime\"", "call void %p", "would go stale", kTags},
  {"UnboxedByHandAndReadLate", "%is = call i1 @weir.is_ref(REF %a)\n br i1 %is, label %yes, label %e\n yes: %i = ptrtoint REF %a to i64\n %m = and i64 %i, 281474976710655\n %o = inttoptr i64 %m to ptr\n COLLECT\n %f = getelementptr i8, ptr %o, i64 %n\n %x = load i8, ptr %f\n br label %e\n e:", "%x = load", "would go stale", RefEncoding::kNanBox},
  {"NumberWithoutTags", "%x = call REF @weir.number(i64 %n)", "%x = call", "with tags"},
  {"UnboxedArgument", "%o = call REF @weir.unbox(REF %a)\n call void @takes(REF %o)", "@takes", "%o may have no tag", kTags},
  {"UnboxedOnOnePath", "%o = call REF @weir.allocate(ptr @Pair)\n %x = select i1 1, REF %o, REF %a\n store REF %x, REF %b", "store", "%x may have no tag", kTags},
  {"BoxedObject", "%x = call i64 @weir.load_type(REF %a)", "%x = call", "%a may have a tag", kTags},
  {"InteriorArgument", "%x = getelementptr i8, REF %a, i64 8\n call void @takes(REF %x)", "@takes", "%x may point inside"},
  {"InteriorStored", "%x = getelementptr i8, REF %a, i64 8\n store REF %x, REF %b", "store", "%x may point inside"},
  {"InteriorReturned", "%x = getelementptr i8, REF %a, i64 8\n ret REF %x\n e:", "ret", "%x may point inside"},
  {"InteriorInAStruct", "%x = getelementptr i8, REF %a, i64 8\n insertvalue {REF} poison, REF %x, 0", "insertvalue", "%x may point inside"},
  {"InteriorInADeoptBundle", "%x = getelementptr i8, REF %a, i64 8\n COLLECT [\"deopt\"(REF %x)]", "@collect", "%x may point inside"},

  // ---- Calls and frames
  {"TypedLandingPad", "invoke void @opaque(ptr %p) to label %e unwind label %pad\n pad: landingpad {ptr, i32} cleanup\n ret REF %a\n e:", "landingpad", "%a is live here"},
  {"Setjmp", "call i32 @setjmp(ptr %p)\n call void @takes(REF %a)", "@setjmp", "%a would be stale"},
  {"VariableArguments", "%x = call i32 (ptr, ...) @printf(ptr %p)", "@printf", "\"gc-leaf-function\""},
  {"ReferenceAmongVariableArguments", "%x = va_arg ptr %p, REF", "%x = va_arg", "no collection has updated"},
  {"CalleeThatPops", "call tailcc void %p(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9)", "call tailcc", "cannot be described"},
  {"ResultInMemory", "%x = call {REF, [8 x i64]} %p()", "%x = call", "must fit in registers"},
  {"FloatResultInMemory", "%x = call [9 x double] %p()", "%x = call", "must fit in registers"},
  {"LeafThatCollects", "call REF @bad(ptr %thread, REF %a, REF %b, ptr %p, i64 %n) \"gc-leaf-function\"\n COLLECT", "@bad", "the callee may collect"},
  {"RuntimeLeaf", "COLLECT \"gc-leaf-function\"", "@collect", "cannot be a leaf"},
  {"RuntimeTailCall", "%x = musttail call REF %p(ptr %thread, REF %a, REF %b, ptr %p, i64 %n) \"weir-runtime\"\n ret REF %x\n e:", "musttail", "cannot be musttail"},
  {"OwnStatepoints", "call REF @llvm.experimental.gc.get.pointer.base.p1.p1(REF %a)", "pointer.base", "this intrinsic"},
  {"ReferenceFromAssembly", "%x = call REF asm \"\", \"=r\"()", "%x = call", "an object of its own"},

  // ---- Weir's functions
  {"TypeThatIsNoConstant", "%x = call REF @weir.allocate(ptr %p)", "%x = call", "define_type"},
  {"TypeThatIsNotDefined", "%x = call REF @weir.allocate(ptr @global)", "%x = call", "define_type"},
  {"ArrayAsAnInstance", "%x = call REF @weir.allocate(ptr @Array)", "%x = call", "use allocate_array"},
  {"InstanceAsAnArray", "%x = call REF @weir.allocate_array(ptr @Pair, i64 %n)", "%x = call", "no array"},
  {"TagThatIsNoConstant", "%x = call REF @weir.box(REF null, i64 %n)", "%x = call", "must be a constant", kTags},
  {"TagInTheAddress", "%x = call REF @weir.box(REF null, i64 64)", "%x = call", "overlaps", kTags},
  {"CellThatIsNoConstant", "%x = call REF @weir.load_weak_constant(ptr %p)", "%x = call", "constant address"},
  {"NullThread", "call void @weir.use_thread(ptr null)", "use_thread", "the thread is null"},
});
// clang-format on

// In `body`, BOXED makes %i the bits of %v, which is a new object.
std::string module_with(std::string body) {
  body = replaced(body, "BOXED", R"(
      %new = call REF @weir.allocate(ptr @Pair)
      %v = call REF @weir.box(REF %new, i64 0)
      %i = ptrtoint REF %v to i64)");
  return R"(
    @global = global i64 0
    @in.heap = addrspace(1) global i64 0
    declare void @opaque(ptr)
    declare void @takes(REF)
    declare {REF, REF} @pair()
    declare i32 @setjmp(ptr) returns_twice
    declare i32 @printf(ptr, ...)
    declare REF @llvm.ptrmask.p1.i64(REF, i64)
    declare REF @llvm.experimental.gc.get.pointer.base.p1.p1(REF)
    declare void @llvm.memcpy.p0.p1.i64(ptr, REF, i64, i1)
    declare void @llvm.memmove.p1.p0.i64(REF, ptr, i64, i1)
    define void @reads.early(ptr %bytes) {
      load i8, ptr %bytes
      call void @opaque(ptr null)
      ret void
    }
    define void @reads.late(ptr %bytes) {
      call void @opaque(ptr null)
      load i8, ptr %bytes
      ret void
    }
    define void @good(ptr %thread, REF %slot) {
      %variable = alloca REF
      BEGIN
      store REF null, ptr %variable
      call void @weir.store(REF %slot, REF null)
      ret void
    }
    define REF @bad(ptr %thread, REF %a, REF %b, ptr %p, i64 %n) personality ptr @opaque {
      BEGIN
      )" +
         replaced(body, "COLLECT", "call void @collect(ptr %thread)") + R"(
      ret REF null
    })";
}

void expect_refusal(const TextModule& module, const VmConfig& config, const auto& message) {
  const std::string before = module.text();
  EXPECT_THAT([&] { ir::lower(*module, config); }, ThrowsMessage<Error>(message));
  EXPECT_EQ(module.text(), before);
}

TEST(LlvmRefusals, NameTheFunctionAndTheInstruction) {
  for (const Refusal& refusal : kRefusals) {
    SCOPED_TRACE(refusal.name);
    const World w(moving_heap(refusal.refs));
    const auto module = w.parse(module_with(refusal.body));
    ir::prepare(**module, w.heap.config());
    const auto instruction = [](const std::string& message) {
      return message.substr(0, message.find("`: "));
    };
    expect_refusal(*module, w.heap.config(),
                   AllOf(::testing::StartsWith("in @bad, at `"), HasSubstr(refusal.why),
                         ::testing::ResultOf(instruction, HasSubstr(refusal.place))));
  }
}

// Each is close to something that is refused.
TEST(LlvmRefusals, SpareWhatCannotGoStale) {
  // clang-format off
  for (const auto& [refs, body] : std::vector<std::pair<RefEncoding, const char*>>{
    {RefEncoding::kRaw, "%s = alloca REF\n store REF %a, ptr %s\n COLLECT\n load REF, ptr %s"},
    {RefEncoding::kRaw, "%s = call {REF, REF} @pair()\n %x = extractvalue {REF, REF} %s, 1\n COLLECT\n store REF %x, REF %a"},
    {RefEncoding::kRaw, "%i = ptrtoint REF %a to i64\n store i64 %i, ptr %p\n COLLECT"},
    {RefEncoding::kRaw, "%i = ptrtoint REF %a to i64\n %j = ptrtoint REF %b to i64\n %d = sub i64 %i, %j\n COLLECT\n store i64 %d, ptr %p"},
    {RefEncoding::kRaw, "%i = ptrtoint REF %a to i64\n %low = and i64 %i, 7\n COLLECT\n store i64 %low, ptr %p"},
    {RefEncoding::kRaw, "%x = addrspacecast REF %a to ptr\n call i32 (ptr, ...) @printf(ptr %x) \"gc-leaf-function\""},
    {RefEncoding::kRaw, "%x = getelementptr i8, REF %a, i64 8\n call void @takes(REF %x) \"gc-leaf-function\""},
    {RefEncoding::kRaw, "call void asm sideeffect \"\", \"\"()\n call void @takes(REF %a)"},
    {kTags, "%i = ptrtoint REF %a to i64\n COLLECT\n %twice = shl i64 %i, 1\n %x = inttoptr i64 %twice to REF\n call void @takes(REF %x)"},
    {kTags, "%x = getelementptr i8, REF %a, i64 15\n COLLECT\n store REF %b, REF %x"},
    {kTags, "%even = shl i64 %n, 1\n br label %p1\n p1: %a1 = phi i64 [%even, %0], [%a3, %p3]\n br label %p2\n p2: %a2 = phi i64 [%a1, %p1], [4, %p2]\n br i1 1, label %p2, label %p3\n p3: %a3 = phi i64 [%a2, %p2]\n %x = inttoptr i64 %a3 to REF\n br i1 1, label %p1, label %e\n e:"},
    {RefEncoding::kRaw, "%s = alloca i64\n %i = ptrtoint REF %a to i64\n store i64 %i, ptr %s\n COLLECT\n store i64 %n, ptr %s\n %j = load i64, ptr %s\n store i64 %j, ptr %p"},
    {RefEncoding::kRaw, "%x = addrspacecast REF %a to ptr\n call void @reads.early(ptr %x)"},
    {RefEncoding::kRaw, "%s = alloca {i64, i64}\n call void @llvm.memcpy.p0.p1.i64(ptr %s, REF %a, i64 16, i1 0)"},
    {kTags, "%o = call REF @weir.unbox(REF %a)\n %i = ptrtoint REF %o to i64\n call REF @weir.number(i64 %i)"},
    {kTags, "BOXED\n %even = and i64 %i, -2\n call REF @weir.number(i64 %even)"},
    {kTags, "BOXED\n COLLECT\n %tag = and i64 %i, 7\n store i64 %tag, REF %b"},
    {kTags, "BOXED\n %odd = trunc i64 %i to i1\n br i1 %odd, label %e, label %even\n even: COLLECT\n store i64 %i, REF %b\n call REF @weir.number(i64 %i)\n br label %e\n e:"},
    {kTags, "%s = alloca i64\n BOXED\n %t = and i64 %i, 1\n store i64 %t, ptr %s\n %tag = load i64, ptr %s\n %is = icmp eq i64 %tag, 0\n br i1 %is, label %even, label %e\n even: %sum = add i64 %i, 2\n call REF @weir.number(i64 %sum)\n br label %e\n e:"},
    {kTags, "BOXED\n %t = and i64 %i, 7\n %row = getelementptr i8, ptr %p, i64 %t\n %is = load i1, ptr %row\n br i1 %is, label %even, label %e\n even: %sum = add i64 %i, 2\n call REF @weir.number(i64 %sum)\n br label %e\n e:"},
    {kTags, "%i = ptrtoint REF %a to i64\n COLLECT\n %other = inttoptr i64 %i to ptr\n call void @weir.use_thread(ptr %other)\n COLLECT"},
    {kTags, "BOXED\n call void @takes(REF %v)\n call REF @weir.number(i64 %i)"},
    {RefEncoding::kNanBox, "%is = call i1 @weir.is_ref(REF %a)\n br i1 %is, label %e, label %no\n no: %i = ptrtoint REF %a to i64\n COLLECT\n store i64 %i, REF %b\n br label %e\n e:"},
    {RefEncoding::kNanBox, "%w = zext i32 7 to i64\n %x = inttoptr i64 %w to REF"},
  }) {
    // clang-format on
    World w(moving_heap(refs));
    EXPECT_NO_THROW(w.lower(module_with(body), World::O2::kNever)->compile()) << body;
  }
}

// Where even words are references, 0 is still none.
TEST(LlvmRefusals, SpareANumberThatMayBeZero) {
  HeapOptions options = moving_heap(kTags);
  options.tags = RefCodec::tagged(1, 0);
  World w(options);
  const std::string text = module_with(R"(
    %odd = or i64 %n, 1
    %is.none = icmp eq i64 %n, 7
    %bits = select i1 %is.none, i64 0, i64 %odd
    inttoptr i64 %bits to REF)");
  EXPECT_NO_THROW(w.lower(text, World::O2::kNever));
}

TEST(LlvmRefusals, OfWrongDeclarationsComeFromPrepareAndFromLower) {
  const World w;
  // clang-format off
  for (const auto& [text, why] : std::vector<std::pair<const char*, const char*>>{
    {"declare void @weir.collect()", "@weir.collect is none of Weir's functions"},
    {"declare void @weir.copy_slots.weak(REF, REF, i64)", "a suffix that it cannot"},
    {"declare REF @weir.load.weak.raw(REF)", "a suffix that it cannot"},
    {"declare ptr @weir.allocate(ptr)", "must be declared with the type ptr addrspace(1) (ptr)"},
    {"define void @weir.poll() { ret void }", "and not defined"},
    {"declare fastcc void @weir.poll()", "the C convention"},
    {"declare void @weir.poll() memory(none)", "its memory attribute"},
    {"declare REF @weir.load.weak(REF) memory(argmem: read)", "its memory attribute"},
    {"declare void @weir.poll() \"gc-leaf-function\"", "it may collect"},
    {"declare REF @weir.box(REF, i64) speculatable", "speculatable"},
    {"declare REF @weir.allocate(ptr) allockind(\"alloc,zeroed\")", "a load of the header"},
    {"@table = constant ptr @weir.poll", "has no address"},
    {"define ptr @f() {\n ret ptr @weir.poll\n }", "in @f, at `ret ptr @weir.poll`"},
    {"define void @f() {\n call void @weir.poll(i64 0)\n ret void }", "the type of the declaration"},
    {"define void @f() {\n musttail call void @weir.poll()\n ret void }", "a plain call"},
  }) {
    // clang-format on
    SCOPED_TRACE(text);
    const auto module = w.parse(text);
    EXPECT_THAT([&] { ir::prepare(**module, w.heap.config()); },
                ThrowsMessage<Error>(HasSubstr(why)));
    const std::string layout = LLVMGetDataLayoutStr(module->handle());
    LLVMSetDataLayout(module->handle(), (layout + "-ni:1").c_str());
    expect_refusal(*module, w.heap.config(), HasSubstr(why));
  }
}

TEST(LlvmRefusals, OfFunctionsAsAWhole) {
  const World w;
  // clang-format off
  for (const auto& [text, why] : std::vector<std::pair<const char*, const char*>>{
    {"define void @f(REF %a) {\n store REF %a, REF %a\n ret void }", "call weir.use_thread"},
    {"define void @f(ptr %p) {\n call void @weir.poll()\n %thread = load ptr, ptr %p\n BEGIN\n ret void }", "call weir.use_thread"},
    {"define void @f() gc \"shadow-stack\" { ret void }", "has the gc \"shadow-stack\""},
    {"define void @f() \"weir-runtime\" { ret void }", "is for C++"},
    {"define void @f(i64 \"weir-ref\" %n) { ret void }", "only for a parameter of"},
    {"define void @f(ptr %p) \"gc-leaf-function\" {\n call void %p()\n ret void }", "this may collect"},
    {"define i64 @f() {\n %a = add i64 %b, 1\n %b = add i64 1, 1\n ret i64 %a }", "not valid IR"},
  }) {
    // clang-format on
    SCOPED_TRACE(text);
    const auto module = w.parse(text);
    ir::prepare(**module, w.heap.config());
    expect_refusal(*module, w.heap.config(), AllOf(HasSubstr("in @f"), HasSubstr(why)));
  }
}

TEST(LlvmRefusals, OfAModuleThatIsNotPreparedOrIsLoweredAlready) {
  World w;
  const std::string text = module_with("COLLECT");
  expect_refusal(*w.parse(text), w.heap.config(), HasSubstr("lacks ni:1"));
  const auto lowered = w.lower(text, World::O2::kNever);
  expect_refusal(*lowered, w.heap.config(), HasSubstr("lower only once"));
  ir::prepare(**lowered, w.heap.config());
  expect_refusal(*lowered, w.heap.config(), HasSubstr("this intrinsic"));
}

TEST(LlvmRefusals, OfAnotherTargetAndOfARuntimeThatTheTrampolineDoesNotKnow) {
  const World w;
  const auto module = w.parse(module_with("COLLECT"));
  ir::prepare(**module, w.heap.config());
  VmSpec anchored = *w.heap.config();
  anchored.anchor_sp_offset = 512;
  expect_refusal(*module, VmConfig(anchored), AllOf(HasSubstr("@collect"), HasSubstr("anchor")));
  LLVMSetTarget(module->handle(), "riscv64-linux-gnu");
  expect_refusal(*module, w.heap.config(), HasSubstr("the module is for riscv64"));
}

TEST(LlvmModule, DeclaresFunctionsAndDefinesTypesOnce) {
  const World w;
  const auto module = w.parse("declare void @weir.poll(i64)\n@\"weir.load\" = global i8 0");
  EXPECT_EQ(&ir::declare(**module, "weir.store.weak"), &ir::declare(**module, "weir.store.weak"));
  EXPECT_THAT(module->text(), HasSubstr("declare void @weir.store.weak(ptr addrspace(1)"));
  for (const char* name : {"weir.poll", "weir.load", "weir.", "allocate", ""})
    EXPECT_THROW(ir::declare(**module, name), Error) << name;

  EXPECT_EQ(&ir::define_type(**module, "New", w.pair), &ir::define_type(**module, "New", w.pair));
  for (const char* name : {"New", "collect", "weir.load", ""})
    EXPECT_THROW(ir::define_type(**module, name, w.array), Error) << name;
  EXPECT_THROW(ir::define_type(**module, "Null", TypeInfo()), Error);
}

TEST(LlvmModule, GetsALayoutIfItHasNoneAndLosesOnlyItsOwnAddition) {
  const World w;
  const auto module = w.parse("");
  const std::string layout = LLVMGetDataLayoutStr(module->handle());
  for (const std::string& given : {std::string(), layout + "-ni:10:11"}) {
    LLVMSetTarget(module->handle(), "");
    LLVMSetDataLayout(module->handle(), given.c_str());
    ir::prepare(**module, w.heap.config());
    ir::lower(**module, w.heap.config());
    EXPECT_EQ(LLVMGetDataLayoutStr(module->handle()), given.empty() ? layout : given);
  }
}

}  // namespace
}  // namespace weir::test
