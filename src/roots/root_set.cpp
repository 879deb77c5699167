#include "src/roots/root_set.h"

#include <span>

#include "src/code/stack_roots.h"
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

void RootSet::for_each(Pause& pause, Visit visit) {
  for_each_global(visit);
  for_each_reported(pause, visit);
  for_each_of_threads(pause, visit);
}

void RootSet::for_each_own(Pause& pause, Visit visit) {
  for_each_global(visit);
  for_each_of_threads(pause, visit);
}

void RootSet::for_each_global(Visit visit) {
  for (Value& cell : globals.cells()) offer({"globals"}, slot_of(cell), visit);
  const RootGroup code_constants{"code constants"};
  constants.for_each(
      0,
      [&](ConstantTable& table) {
        table.for_each([&](Slot slot) { offer(code_constants, slot, visit); });
      },
      [](const ConstantTable& table) __attribute__((always_inline)) { table.prefetch_chunk(); });
  pins.for_each([&](Ref& object) { offer({"pins"}, slot_of(object), visit); });
  for (Finalizers::Entry& entry : finalizers_.queue)
    offer({"finalizer queue"}, slot_of(entry.object), visit);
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

void RootSet::for_each_of_threads(Pause& pause, Visit visit) {
  for (ThreadRecord& thread : pause.threads()) {
    const RootGroup handles{"handles of ", thread.name};
    thread.handles.for_each(thread, [&](Value& cell) { offer(handles, slot_of(cell), visit); });

    const RootGroup shadow_stack{"shadow stack of ", thread.name};
    for (const ShadowRecord* frame = thread.shadow_top; frame != nullptr; frame = frame->previous) {
      for (Value& cell : std::span(frame->values, frame->count))
        offer(shadow_stack, slot_of(cell), visit);
    }

    const RootGroup stack{"stack of ", thread.name};
    for_each_stack_root(code_, thread.frame_link, [&](Slot slot) { offer(stack, slot, visit); });
  }
}

}  // namespace weir::detail
