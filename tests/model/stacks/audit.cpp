// Compares the heap and the stacks with the model. Until a collection of the whole heap, garbage
// may remain, and the model follows what the collector has chosen.
#include <algorithm>
#include <utility>

#include "tests/model/stacks/machine.h"

namespace weir::test {

bool StackMachine::exists(Id id) const {
  if (objects_[id]) return true;
  const auto found = fibers_.find(id);
  return found != fibers_.end() && (found->second.is_own || found->second.root);
}

// Besides the Graph's own.
std::vector<Id> StackMachine::roots() const {
  std::vector<Id> ids;
  for (const Id id : alive_) {
    const Fiber* const fiber = graph_[id].shape == Shape::kStack ? &fibers_.at(id) : nullptr;
    const bool is_root = fiber != nullptr &&
                         (fiber->is_own || fiber->root || fiber->state == Fiber::State::kRunning);
    if (is_root || graph_[id].has_finalizer) ids.push_back(id);
  }
  return ids;
}

void StackMachine::audit_if_swept() {
  if (!std::exchange(has_swept_, false)) return;
  const std::vector<bool> held = graph_.reach(roots());
  std::vector<Id> freed;
  for (const Id id : alive_) {
    if (exists(id)) continue;
    require(!held[id], "#", id, " is reachable, but was freed");
    if (graph_[id].shape == Shape::kStack) note_death(fibers_.at(id));
    freed.push_back(id);
  }
  for (const Id id : freed) graph_[id] = {};
  std::erase_if(alive_, [&](Id id) { return !exists(id); });

  // A weak table can revive any object that was not freed, so all of those must be whole.
  for (const Id id : alive_) compare(id);
  compare(kRoots);
}

void StackMachine::compare(Id id) {
  const Object& model = graph_[id];
  const bool is_stack = model.shape == Shape::kStack;
  if (is_stack) {
    require(fibers_.at(id).releases == 0, "stack #", id, " is alive, but was released");
  } else if (id != kRoots) {
    require(objects_.has_data_of(objects_[id], model), "#", id, " is damaged");
  }
  for (std::uint32_t i = 0; i < model.slots.size(); i++) {
    const Cell cell = model.slots[i];
    require(cell.object == kNoObject || objects_[cell.object], "slot ", i, " of #", id,
            " refers to #", cell.object, ", which was freed");
    // What an emitted frame holds is compared when that is popped.
    if (is_stack && cell_at({id, i}) == nullptr) continue;
    const Slot slot =
        is_stack ? Slot{Address::of(cell_at({id, i})), SlotKind::kValue} : objects_.slot({id, i});
    require(first_mutator_.load(slot) == objects_.value(cell, slot.kind), "slot ", i, " of #", id,
            " does not hold #", cell.object);
  }
}

void StackMachine::note_death(Fiber& fiber) {
  dead_.push_back(&fiber);
  count(fiber, &StackCoverage::OfWay::died_suspended);
  std::vector<Id> targets;
  for (const Cell cell : graph_[fiber.id].slots) targets.push_back(cell.object);
  coverage_.died_in_a_cycle += graph_.reach(targets)[fiber.id] ? 1 : 0;
}

// After a collection of the whole heap, only what must survive is left, and every other stack has
// been released. The model cannot tell what else a conservative scan finds.
void StackMachine::audit_liveness() {
  audit_if_swept();
  for (const Fiber* const fiber : std::exchange(dead_, {})) {
    require(fiber->releases == 1, "stack #", fiber->id, " is dead, but was not released");
  }
  if (scenario_.heap.conservative_stacks) return;
  coverage_.exact_audits++;
  const std::vector<bool> held = graph_.reach(roots());
  for (const Id id : alive_) require(held[id], "#", id, " is garbage, but was not freed");

  Graph without_suspended = graph_;
  std::vector<Id> suspended;
  for (const Id id : alive_) {
    if (graph_[id].shape != Shape::kStack || fibers_.at(id).state != Fiber::State::kSuspended)
      continue;
    without_suspended[id].slots.clear();
    suspended.push_back(id);
  }
  const std::vector<bool> still_held = without_suspended.reach(roots());
  for (const Id id : suspended) coverage_.held_only_by_stacks += still_held[id] ? 0 : 1;
}

void StackMachine::count(const Fiber& fiber, std::uint64_t StackCoverage::OfWay::* situation) {
  if (fiber.frames.size() == 1 || fiber.is_own) return;
  coverage_.any.*situation += 1;
  for (std::size_t way = 0; way < kWayCount; way++) {
    const auto is_of_way = [&](const Frame& frame) { return frame.way == static_cast<Way>(way); };
    coverage_.ways[way].*situation += std::ranges::any_of(fiber.frames, is_of_way) ? 1 : 0;
  }
}

}  // namespace weir::test
