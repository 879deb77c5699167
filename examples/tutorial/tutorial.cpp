// The program of docs/tutorial.md: a JIT for binary trees, on x86-64.
#include <weir/asmjit.h>
#include <weir/dump.h>
#include <weir/heap.h>

#include <cinttypes>
#include <cstdio>
#include <string_view>

using namespace asmjit::x86;

struct Language {
  explicit Language(const weir::HeapOptions& options) : heap(options) {}

  weir::Heap heap;
  const weir::Type& node = heap.define_type("Node", {weir::ref("left"), weir::ref("right")});
  const weir::Field left = node.field("left");
  const weir::Field right = node.field("right");
};

weir::Ref build(weir::Mutator& mutator, const Language& lang, int depth) {
  if (depth == 0) return mutator.allocate(lang.node);
  weir::HandleScope scope(mutator);
  const weir::Handle left = scope.hold(build(mutator, lang, depth - 1));
  const weir::Handle right = scope.hold(build(mutator, lang, depth - 1));
  const weir::Ref node = mutator.allocate(lang.node);  // may move both subtrees
  if (!node) return {};
  mutator.store(node, lang.left, left, weir::kFresh);
  mutator.store(node, lang.right, right, weir::kFresh);
  return node;
}

std::uint64_t count(const weir::Mutator& mutator, const Language& lang, weir::Ref tree) {
  if (!tree) return 0;
  return 1 + count(mutator, lang, mutator.load_ref(tree, lang.left)) +
         count(mutator, lang, mutator.load_ref(tree, lang.right));
}

// void set_left(Thread, Ref node, Ref value)
weir::Code compile_set_left(const Language& lang) {
  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment::host());
  Assembler a(&holder);
  weir::AsmjitEmitter gc(a, lang.heap.config(), {.thread = rdi, .temps = {r10, r11}});
  gc.store(rsi, lang.left, rdx);
  a.ret();
  return gc.finish();
}

[[noreturn]] void out_of_memory() { throw std::bad_alloc(); }

// Ref build(Thread, uint64_t depth)
weir::Code compile_build(Language& lang, bool stress) {
  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment::host());
  Assembler a(&holder);
  weir::AsmjitEmitter gc(
      a, lang.heap.config(),
      {.thread = r15, .temps = {r10, r11}, .trash_temps = stress, .check_facts = stress});
  const weir::Label self = gc.new_label();
  const weir::Label full = gc.new_label();
  const auto depth = rbp, left = rbx, right = r12;

  gc.bind(self);
  gc.begin_function("build", weir::FrameInfo::with(0, {depth, left, right, r15}));
  a.mov(r15, rdi);
  a.mov(depth, rsi);
  a.xor_(left, left);
  a.xor_(right, right);
  const asmjit::Label leaf = a.newLabel();
  a.test(depth, depth);
  a.jz(leaf);

  a.lea(rsi, ptr(depth, -1));
  gc.call(self);
  a.mov(left, rax);
  a.mov(rdi, r15);
  a.lea(rsi, ptr(depth, -1));
  gc.call(self, {.live_refs = {left}});
  a.mov(right, rax);

  a.bind(leaf);
  gc.allocate(rax, lang.node, {.live_refs = {left, right}, .on_failure = full});
  gc.store(rax, lang.left, left, weir::kFresh);
  gc.store(rax, lang.right, right, weir::kFresh);
  gc.leave();

  gc.bind(full);
  gc.call_runtime(weir::Address::of(&out_of_memory));
  a.ud2();
  gc.end_function();

  weir::Code code = gc.finish();
  code.attach(lang.heap);
  return code;
}

int main(int argc, char** argv) {
  const bool stress = argc > 1 && std::string_view(argv[1]) == "--stress";
  weir::HeapOptions options{.max_bytes = 16 << 20};
  if (stress) {
    options.stress = weir::StressOptions::all();
    options.verify = true;
  }
  Language lang(options);
  weir::Mutator mutator(lang.heap);

  const weir::Root interpreted(lang.heap, build(mutator, lang, 4));
  std::printf("interpreted: %" PRIu64 " nodes\n", count(mutator, lang, interpreted.ref()));

  const weir::Code build_code = compile_build(lang, stress);
  auto* const jit_build = build_code.entry<weir::Ref(weir::Thread, std::uint64_t)>();
  const weir::Ref compiled = mutator.call(jit_build, mutator.thread(), 5);
  std::printf("compiled: %" PRIu64 " nodes\n", count(mutator, lang, compiled));

  const weir::Code set_left_code = compile_set_left(lang);
  auto* const set_left = set_left_code.entry<void(weir::Thread, weir::Ref, weir::Ref)>();
  set_left(mutator.thread(), interpreted.ref(), compiled);
  lang.heap.collect();
  std::printf("joined: %" PRIu64 " nodes\n", count(mutator, lang, interpreted.ref()));
  if (stress) return 0;  // filling the heap would take a collection for each object

  const weir::DumpOnExhaustion dump(lang.heap, "full.heapsnapshot",
                                    {.format = weir::DumpFormat::kHeapSnapshot});
  try {
    mutator.call(jit_build, mutator.thread(), 30);
  } catch (const std::bad_alloc&) {
    std::printf("too deep, and still %" PRIu64 " nodes\n", count(mutator, lang, interpreted.ref()));
  }
}
