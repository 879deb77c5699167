// Builds a list of a million cells with emitted code, while the collector moves them.
#include <weir/asmjit.h>
#include <weir/heap.h>

#include <cinttypes>
#include <cstdio>

#if defined(__x86_64__)
using namespace asmjit::x86;
constexpr auto kThread = rdi, kLast = rsi, kNumber = rdx, kCell = rcx, kResult = rax;
constexpr auto kTemp1 = r10, kTemp2 = r11;
void store_number(Assembler& a, std::int32_t offset) { a.mov(ptr(kCell, offset), kNumber); }
#else
using namespace asmjit::a64;
constexpr auto kThread = x0, kLast = x1, kNumber = x2, kCell = x3, kResult = x0;
constexpr auto kTemp1 = x9, kTemp2 = x10;
void store_number(Assembler& a, std::int32_t offset) { a.str(kNumber, ptr(kCell, offset)); }
#endif

int main() {
  weir::Heap heap({.max_bytes = 64 << 20, .young_bytes = 4 << 20});
  const weir::Type& cell = heap.define_type("Cell", {weir::ref("next"), weir::data("number")});
  const weir::Field next = cell.field("next");
  const weir::Field number = cell.field("number");

  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment::host());
  Assembler a(&holder);
  weir::AsmjitEmitter gc(a, heap.config(), {.thread = kThread, .temps = {kTemp1, kTemp2}});

  // Ref append(Thread, Ref last, uint64_t number)
  gc.begin_function("append", {});
  gc.allocate(kCell, cell, {.live_refs = {kLast}});  // may collect, and then updates kLast
  store_number(a, number.offset);                    // plain data needs no barrier
  gc.store(kLast, next, kCell, weir::kNonNull);
  a.mov(kResult, kCell);
  gc.leave();
  gc.end_function();

  weir::Code code = gc.finish();
  code.attach(heap);
  auto* const append = code.entry<weir::Ref(weir::Thread, weir::Ref, std::uint64_t)>();

  weir::Mutator mutator(heap);
  const weir::Root head(heap, mutator.allocate(cell));
  weir::Ref last = head.ref();
  for (std::uint64_t i = 1; i <= 1'000'000; i++) {
    last = mutator.call(append, mutator.thread(), last, i);
  }
  heap.collect();

  std::uint64_t sum = 0;
  for (weir::Ref at = head.ref(); at; at = mutator.load_ref(at, next)) {
    sum += at.at<std::uint64_t>(number.offset);
  }
  std::printf("sum %" PRIu64 ", after %" PRIu64 " young collections\n", sum,
              heap.statistics().young_collections);
}
