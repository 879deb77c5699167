// holders[i].ref = values[i] on a real heap: the loop that bench/peers/Stores.java gives to C2.
#include "bench/micro/micro.h"
#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/heap.h"

namespace weir::micro {
namespace {

using detail::kRegisters;

constexpr std::uint64_t kHolders = 512;
constexpr int kStoresPerLap = 4;  // C2 unrolls too

// void(Thread, Ref holders, Ref values)
Code emit_pattern(Heap& heap, const Type& holder) {
  const auto emitter = detail::make_host_emitter(detail::Assembler::kAsmjit, heap.config());
  detail::Builder& ops = emitter->builder();
  const auto [thread, holders, values, i, target, value] = kRegisters.scratch;
  emitter->use_registers(thread, {kRegisters.temps[0], kRegisters.temps[1]});
  const Label again = ops.new_label();
  ops.move(i, 0);
  ops.bind(again);
  for (int k = 0; k < kStoresPerLap; ++k) {
    emitter->load(target, SlotAt{{holders, kArrayDataOffset + 8 * k, i, 3}});
    emitter->load(value, SlotAt{{values, kArrayDataOffset + 8 * k, i, 3}});
    emitter->store(target, holder.field("ref"), value);
  }
  ops.add(i, i, kStoresPerLap);
  ops.branch(i, detail::Cond::kBelow, kHolders, again);
  ops.emit({.code = detail::OpCode::kReturn});
  return emitter->finish();
}

void time_pattern(benchmark::State& state, Barrier barrier, bool into_old) {
  Heap heap({.barrier = barrier});
  const Type& holder =
      heap.define_type("Holder", {ref("ref"), data("padding")});  // HotSpot's 24 bytes
  const Code code = emit_pattern(heap, holder);
  Mutator mutator(heap);
  HandleScope scope(mutator);
  const auto make_holders = [&] {
    const Handle all = scope.hold(mutator.allocate_array(heap.array_of(holder), kHolders));
    for (std::uint64_t i = 0; i < kHolders; ++i) {
      const Ref fresh = mutator.allocate(holder);
      mutator.store(mutator.element(all.ref(), i), fresh);
    }
    return all;
  };
  const Handle old = make_holders();
  heap.collect();
  const Handle young = make_holders();
  if (heap.is_young(old.ref()) || !heap.is_young(young.ref())) {
    return state.SkipWithError("the objects are not in their generations");
  }

  const auto lap = code.entry<void(Thread, Ref, Ref)>();
  const Ref holders = (into_old ? old : young).ref();
  const Ref values = (into_old ? young : old).ref();
  while (state.KeepRunningBatch(kHolders)) lap(mutator.thread(), holders, values);
}

}  // namespace

void add_pattern_suite() {
  add("pattern/card/old", [](auto& state) { time_pattern(state, Barrier::kCard, true); });
  add("pattern/g1/old", [](auto& state) { time_pattern(state, Barrier::kG1, true); });
  add("pattern/g1/young", [](auto& state) { time_pattern(state, Barrier::kG1, false); });
}

}  // namespace weir::micro
