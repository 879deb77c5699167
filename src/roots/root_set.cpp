#include "src/roots/root_set.h"

#include <array>

#include "src/object/slot_walk.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

Slot slot_of(Value& cell) { return {Address::of(&cell), SlotKind::kValue}; }
Slot slot_of(Ref& cell) { return {Address::of(&cell), SlotKind::kRaw}; }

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

void RootSet::for_each(Pause& pause, Visit visit, Ages ages, Extent listed) {
  for_each_cell(ages, visit);
  for_each_global(visit);
  for_each_reported(pause, visit);
  for_each_of_threads(pause, visit);
  for_each_listed(pause, listed, visit);
}

void RootSet::for_each_own(Pause& pause, Visit visit) {
  for_each_cell(Ages::kAll, visit);
  for_each_global(visit);
  for_each_of_threads(pause, visit);
}

// A root has no barrier, so a young collection reads them all. Most hold old objects.
void RootSet::for_each_cell(Ages ages, Visit visit) {
  const RefCodec codec = model_.codec().of(SlotKind::kValue);
  globals.for_each([&, heap = heap_, states = states_](Value& cell) {
    const Address place = codec.unbox(cell).address();
    if (ages == Ages::kYoung && heap.contains(place) && states[place] == RegionState::kOld) return;
    offer({"globals"}, slot_of(cell), visit);
  });
}

void RootSet::for_each_global(Visit visit) {
  const RootGroup code_constants{"code constants"};
  constants.for_each(
      0,
      [&](ConstantTable& table) {
        table.for_each([&](Slot slot) { offer(code_constants, slot, visit); });
      },
      [](const ConstantTable& table) __attribute__((always_inline)) { table.prefetch_chunk(); });
  pins.for_each([&](Ref& object) { offer({"pins"}, slot_of(object), visit); });
  for (const Type* type : types_.types_with_statics()) {
    for (std::uint32_t i = 0; i < type->static_slot_count(); ++i) {
      offer({"statics of ", type->name()}, type->static_slot(i), visit);
    }
  }
}

void RootSet::for_each_reported(Pause& /*pause*/, Visit visit) {
  for (const Source& source : sources) {
    const RootGroup group{source.name};
    SlotVisitorOf visitor([&](Slot slot) { offer(group, slot, visit); });
    source.trace(visitor);
  }
}

// A thread's own stack has no object, so it is a root even while it is suspended.
void RootSet::for_each_of_threads(Pause& pause, Visit visit) {
  for (ThreadRecord& thread : pause.threads()) {
    if (thread.mutator == nullptr) continue;
    for_each_of(thread.own_stack, visit);
    if (!thread.own_stack.is_running()) for_each_of(thread.current_stack(), visit);
  }
}

void RootSet::for_each_of(StackRecord& stack, Visit visit) {
  // In the order of StackRecord::Part.
  const std::array<RootGroup, 4> groups{{{"handles of ", stack.name()},
                                         {"shadow stack of ", stack.name()},
                                         {"stack of ", stack.name()},
                                         {"traced slots of ", stack.name()}}};
  stack.for_each_slot(CodeOwners::kShown, [&](StackRecord::Part part, Slot slot) {
    offer(groups[static_cast<std::size_t>(part)], slot, visit);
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

}  // namespace weir::detail
