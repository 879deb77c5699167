// Pushes a million cells on a list in one emitted loop, while the collector moves them.
#include <weir/heap.h>
#include <weir/xbyak.h>

#include <cinttypes>
#include <cstdio>

// Ref count_down(Thread, uint64_t n) gives the list (1 2 ... n), or null if the heap is full.
weir::Code compile(weir::Heap& heap, const weir::Type& cell) {
  using namespace Xbyak::util;
  Xbyak::CodeGenerator x(4096, Xbyak::DontSetProtectRWE);
  weir::XbyakEmitter gc(x, heap.config(), {.thread = rdi, .temps = {r10, r11}});
  const Xbyak::Reg64 n = rsi, list = rdx, fresh = rax;
  const auto number = static_cast<std::size_t>(cell.field("number").offset);
  Xbyak::Label loop, done;

  gc.begin_function("count_down", {});
  x.xor_(list, list);
  x.L(loop);
  gc.allocate(fresh, cell, {.live_refs = {list}, .on_failure = done});  // may move the list
  gc.store(fresh, cell.field("next"), list, weir::kFresh);  // so new that it needs no barrier
  x.mov(qword[fresh + number], n);
  x.mov(list, fresh);
  x.dec(n);
  x.jnz(loop);
  x.L(done);
  gc.leave();
  gc.end_function();

  weir::Code code = gc.finish();
  code.attach(heap);
  return code;
}

int main() {
  weir::Heap heap({.max_bytes = 64 << 20, .young_bytes = 4 << 20});
  const weir::Type& cell = heap.define_type("Cell", {weir::ref("next"), weir::data("number")});
  const weir::Code code = compile(heap, cell);

  weir::Mutator mutator(heap);
  auto* const count_down = code.entry<weir::Ref(weir::Thread, std::uint64_t)>();
  weir::Ref list = mutator.call(count_down, mutator.thread(), 1'000'000);

  std::uint64_t total = 0;
  for (; list; list = mutator.load_ref(list, cell.field("next"))) {
    total += list.at<std::uint64_t>(cell.field("number").offset);
  }
  std::printf("sum %" PRIu64 ", after %" PRIu64 " young collections\n", total,
              heap.statistics().young_collections);
}
