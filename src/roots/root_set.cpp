#include "src/roots/root_set.h"

#include <algorithm>
#include <array>

#include "src/object/slot_walk.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

Slot slot_of(Value& cell) { return {Address::of(&cell), SlotKind::kValue}; }
Slot slot_of(Ref& cell) { return {Address::of(&cell), SlotKind::kRaw}; }
SlotRange range_of(std::span<Value> cells) { return {Address::of(cells.data()), cells.size()}; }

RootGroup group_of(const StackRecord& stack, StackRecord::Part part) {
  // In the order of StackRecord::Part.
  static constexpr std::array<std::string_view, 4> kKinds{"handles of ", "shadow stack of ",
                                                          "stack of ", "traced slots of "};
  return {kKinds[static_cast<std::size_t>(part)], stack.name()};
}

// A thread's own stack has no object, so it is a root even while it is suspended.
void for_each_stack_of_threads(Safepoints::ThreadList& threads, const auto& visit) {
  for (ThreadRecord& thread : threads) {
    if (thread.mutator == nullptr) continue;
    visit(thread.own_stack);
    if (!thread.own_stack.is_running()) visit(thread.current_stack());
  }
}

}  // namespace

[[gnu::always_inline]] inline void RootSet::offer(const RootGroup& group, Slot slot,
                                                  Visit visit) const {
  const Ref object = model_.target(slot);
  if (!object) return;
  if (!heap_.contains(object.address())) {
    fatal("a root in \"", group.kind, group.owner, "\" holds ", hex(object.address().bits()),
          ", which is outside the heap; it is uninitialised, a number, or from another heap");
  }
  visit(group, slot, object);
}

// ---- Every root, with its group

void RootSet::for_each(Pause& pause, Visit visit, Extent listed) {
  for_each_global(visit);
  for_each_reported(pause, visit);
  for_each_of_threads(pause, visit);
  for_each_listed(pause, listed, visit);
}

void RootSet::for_each_own(Pause& pause, Visit visit) {
  for_each_global(visit);
  for_each_of_threads(pause, visit);
}

void RootSet::for_each_global(Visit visit) {
  globals.for_each([&](Value& cell) { offer({"globals"}, slot_of(cell), visit); });
  const RootGroup code_constants{"code constants"};
  constants.for_each(
      0,
      [&](ConstantTable& table) {
        table.for_each([&](Slot slot) { offer(code_constants, slot, visit); });
      },
      [](const ConstantTable& table) __attribute__((always_inline)) { table.prefetch_chunk(); });
  pins.for_each([&](Ref object) { offer({"pins"}, slot_of(object), visit); });
  for (const auto& [cells, type] : types_.statics()) {
    for (Value& cell : cells) offer({"statics of ", type->name()}, slot_of(cell), visit);
  }
}

void RootSet::for_each_reported(Pause& /*pause*/, Visit visit) {
  for (const auto& [slots, name] : ranges) {
    const RootGroup group{name};
    const std::uint64_t slot_bytes = model_.codec().of(slots.kind).slot_bytes();
    for (std::uint64_t i = 0; i < slots.count; ++i)
      offer(group, {slots.first + i * slot_bytes, slots.kind}, visit);
  }
  RootWork work;
  for (const Source& source : sources) {
    const RootGroup group{source.name};
    for_each_traced_root(source.trace, kEverySlot, work,
                         [&](Slot slot) { offer(group, slot, visit); });
  }
}

void RootSet::for_each_of_threads(Pause& pause, Visit visit) {
  for_each_stack_of_threads(pause.threads(), [&](StackRecord& stack) {
    stack.for_each_slot(CodeOwners::kShown, [&](StackRecord::Part part, Slot slot) {
      offer(group_of(stack, part), slot, visit);
    });
  });
}

// Each shows a copy. The weak sweep updates the original.
void RootSet::for_each_listed(Pause& pause, Extent extent, Visit visit) {
  finalizers_.for_each_queued(extent,
                              [&](Ref copy) { offer({"finalizer queue"}, slot_of(copy), visit); });
  const auto show = [&](const StackRecord& stack) {
    Ref copy = stack.object;
    offer({"stacks"}, slot_of(copy), visit);
  };
  for (const ThreadRecord& thread : pause.threads()) show(thread.current_stack());
  const auto show_if_root = [&](const StackRecord& stack) {
    if (stack.is_root) show(stack);
  };
  stacks.live().for_each(show_if_root, extent);
}

void RootSet::pass_over(Pause& pause) {
  last_work.arrays = last_work.array_slots = 0;
  prepare_arrays(pause, last_work);
  SlotVisitorOf ignoring([](Slot) {});
  for (const Source& source : sources) source.trace(ignoring);
}

void RootSet::fail_with_stray(Pause& pause) {
  for_each(pause, [](const RootGroup&, Slot, Ref) {});
  fatal("a root held an address outside the heap, and then changed during the pause");
}

// ---- Those that are found one by one

void RootSet::for_each_lone(Pause& pause, const SlotFilter& filter, Extent listed, RootWork& work,
                            FunctionRef<void(Slot)> visit) {
  for (const Source& source : sources) for_each_traced_root(source.trace, filter, work, visit);
  for_each_stack_of_threads(
      pause.threads(), [&](StackRecord& stack) { stack.for_each_lone_slot(filter, work, visit); });
  const auto count_and_visit = [&](const RootGroup&, Slot slot, Ref) {
    ++work.lone_slots;
    if (filter.passes(slot)) visit(slot);
  };
  for_each_listed(pause, listed, count_and_visit);
}

// ---- Those that lie in arrays

void RootSet::prepare_arrays(Pause& pause, RootWork& work) {
  globals.free_empty_chunks();
  work.arrays += globals.chunk_count() + constants.size() + types_.statics().size() + ranges.size();
  work.array_slots +=
      globals.chunk_count() * CellPool::kCells + constant_count_ + types_.static_slot_count();
  for (const Range& range : ranges) work.array_slots += range.slots.count;
  for_each_stack_of_threads(pause.threads(), [&](StackRecord& stack) {
    stack.handles.for_each_run(stack.scopes(),
                               [&](std::span<Value> cells) { work.array_slots += cells.size(); });
  });
}

[[gnu::flatten]] void RootSet::for_each_array(Safepoints::ThreadList& threads,
                                              ArrayBatches::Claim claim,
                                              ArrayBatches::VisitArrays visit) const {
  // How many items before its own turn each is fetched. A chunk of globals takes long to read.
  constexpr std::size_t kChunksAhead = 4;
  constexpr std::size_t kTablesAhead = IndexedList<ConstantTable>::kPrefetchDistance;

  ArrayBatches batches(claim, visit);
  batches.add_items(globals.chunk_count(), CellPool::kCells, [&](std::size_t i) {
    if (i + kChunksAhead < globals.chunk_count()) globals.prefetch(i + kChunksAhead);
    batches.add(range_of(globals.cells_of(i)));
  });
  if (const std::size_t count = constants.size(); count != 0) {
    batches.add_items(count, constant_count_ / count, [&](std::size_t i) {
      if (i + kTablesAhead < count) {
        constants[i + kTablesAhead].prefetch();
        constants[i + kTablesAhead / 2].prefetch_chunk();
      }
      constants[i].for_each_run([&](std::span<Value> cells) { batches.add(range_of(cells)); });
    });
  }
  if (const std::size_t count = types_.statics().size(); count != 0) {
    batches.add_items(count, types_.static_slot_count() / count,
                      [&](std::size_t i) { batches.add(range_of(types_.statics()[i].cells)); });
  }
  for (const Range& range : ranges)
    batches.cut(range.slots, model_.codec().of(range.slots.kind).slot_bytes());
  for_each_stack_of_threads(threads, [&](StackRecord& stack) {
    stack.handles.for_each_run(stack.scopes(), [&](std::span<Value> cells) {
      batches.cut(range_of(cells), sizeof(Value));
    });
  });
  batches.flush();
}

}  // namespace weir::detail
