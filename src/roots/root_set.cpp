#include "src/roots/root_set.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir::detail {

std::span<const Slot> RootSet::gather(Pause& pause) {
  slots_.clear();
  groups_.clear();

  begin_group("globals");
  for (Value& cell : globals.cells()) add(cell);
  begin_group("code constants");
  for (Value& cell : constants.cells()) add(cell);
  begin_group("pins");
  pins.for_each([this](Ref& object) { add(object); });
  begin_group("finalizer queue");
  for (Finalizers::Entry& entry : finalizers_.queue) add(entry.object);
  for (const Type* type : types_.types_with_statics()) {
    begin_group("statics of ", type->name());
    for (std::uint32_t i = 0; i < type->static_slot_count(); ++i) add(type->static_slot(i));
  }

  struct Adder final : SlotVisitor {
    explicit Adder(RootSet& set) : roots(set) {}
    void visit(Slot slot) override { roots.add(slot); }
    RootSet& roots;
  } adder(*this);
  for (const Source& source : sources) {
    begin_group(source.name);
    source.trace(adder);
  }
  stacks_.clear();
  for (ThreadRecord& thread : pause.threads()) gather_thread(thread);
  return slots_;
}

void RootSet::gather_thread(ThreadRecord& thread) {
  begin_group("handles of ", thread.name);
  for (auto* cell = thread.handles.begin().as<Value>(); cell != thread.handle_top; ++cell) {
    add(*cell);
  }
  begin_group("shadow stack of ", thread.name);
  for (const ShadowRecord* frame = thread.shadow_top; frame != nullptr; frame = frame->previous) {
    for (Value& cell : std::span(frame->values, frame->count)) add(cell);
  }
  begin_group("stack of ", thread.name);
  const std::size_t known = stacks_.slots().size();
  stacks_.gather(code_, thread.frame_link);
  for (const Slot slot : stacks_.slots().subspan(known)) add(slot);
}

void RootSet::begin_group(std::string_view kind, std::string_view owner) {
  groups_.push_back({kind, owner, slots_.size()});
}

void RootSet::add(Slot slot) {
  const Ref object = model_.target(slot);
  if (!object) return;
  if (!heap_.contains(object.address())) {
    fatal("a root in \"", groups_.back().name(), "\" holds ", hex(object.address().bits()),
          ", which is outside the heap; it is uninitialised, a number, or from another heap");
  }
  slots_.push_back(slot);
}

const RootSet::Group& RootSet::group_of(std::size_t index) const {
  return *(std::ranges::upper_bound(groups_, index, {}, &Group::first) - 1);
}

}  // namespace weir::detail
