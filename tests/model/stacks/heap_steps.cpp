// Steps that allocate, store and collect. They name only what a real program could have read: what
// the roots and the running stack lead to, and the traced slots of a stack that they touch.
#include "tests/model/stacks/machine.h"

namespace weir::test {

// ---- Allocation

Id StackMachine::add(Ref object, Shape shape, std::uint32_t length) {
  require(object || shape == Shape::kStack, "the heap is exhausted");
  const Id id = graph_.next_id();
  graph_.apply({.action = Action::kAllocate, .count = length, .shape = shape});
  objects_.add(object);
  alive_.push_back(id);
  if (shape == Shape::kNode) objects_.initialize(object, shape, length, id);
  return id;
}

// Nothing holds it yet.
Id StackMachine::allocate_node() {
  Value none;
  const Id id = add(runner().path->allocate(objects_.type(Shape::kNode), 0, none), Shape::kNode);
  if (random_.one_in(3)) write({id, 0}, draw_cell());
  return id;
}

void StackMachine::litter() {
  for (std::uint32_t count = random_.below(24); count != 0; count--) {
    Value none;
    require(static_cast<bool>(runner().path->allocate(objects_.type(Shape::kRefs), 60, none)),
            "the heap is exhausted");
  }
}

// ---- Choosing

Cell StackMachine::draw_cell() {
  if (random_.one_in(12)) return {kNoObject, random_.below(4)};
  const Fiber& running = *running_[thread_];
  const Place place = random_.one_in(2)
                          ? Place{running.id, random_.below(graph_[running.id].slots.size())}
                          : draw_place();
  const Id id = graph_.at(place).object;
  return {id, id == kNoObject ? 0 : random_.below(4)};
}

// A slot that may be read and written until the next safepoint.
Place StackMachine::draw_place() {
  return random_.one_in(3) ? draw_stack_place() : draw_heap_place();
}

Place StackMachine::draw_heap_place() {
  Place place = random_.one_in(6) ? Place{kRoots, 1 + random_.below(kSharedRootCount - 1)}
                                  : Place{table_, random_.below(kTableLength)};
  for (;;) {
    const Id id = graph_.at(place).object;
    if (graph_[id].shape != Shape::kNode || random_.one_in(3)) return place;
    place = {id, random_.below(graph_[id].slots.size())};
  }
}

Place StackMachine::draw_stack_place() {
  if (random_.one_in(6)) {
    if (Fiber* const other = draw_fiber([](const Fiber& fiber) { return !fiber.is_own; })) {
      other->stack->touch(mutator());
      return {other->id, random_.below(kFrameValues)};
    }
  }
  const Fiber& running = *running_[thread_];
  const std::uint32_t depth = random_.below(running.frames.size());
  const Way way = running.frames[depth].way;
  if (way == Way::kWords || way == Way::kEmitted || (way == Way::kTraced && running.is_own))
    return draw_heap_place();
  return {running.id, depth * kFrameSlots + random_.below(kFrameValues)};
}

// ---- Stores

// Null for a slot of a stack that cannot be read in place.
Value* StackMachine::cell_at(Place place) {
  const std::uint32_t index = place.index % kFrameSlots;
  const Frame& frame = fibers_.at(place.object).frames[place.index / kFrameSlots];
  return index < kFrameValues ? frame.cells[index] : nullptr;
}

void StackMachine::write(Place place, Cell cell) {
  graph_.write(place, cell);
  if (graph_[place.object].shape == Shape::kStack) {
    *cell_at(place) = objects_.value(cell);
    return;
  }
  const Slot slot = objects_.slot(place);
  runner().path->store(slot, objects_.value(cell, slot.kind),
                       place.object == kRoots ? kRoot : Facts());
}

// No barrier sees the value leave the stack, and a marking does not scan the new object.
void StackMachine::move_off_stack() {
  const Id node = allocate_node();
  const Place source = draw_stack_place();
  const Place target = draw_heap_place();
  write({node, 1}, graph_.at(source));
  write(source, {});
  write(target, {node});
}

// The finalizer revives its object, and so any stack that it leads to.
void StackMachine::add_finalizer() {
  const Id id = allocate_node();
  write({id, 1}, draw_cell());
  graph_[id].has_finalizer = true;
  mutator().add_finalizer(objects_[id], [this, id](Mutator&, Ref object) {
    require(object == objects_[id], "the finalizer of #", id, " was given another object");
    graph_[id].has_finalizer = false;
    write(draw_place(), {id});
  });
}

// ---- Collecting

void StackMachine::collect_fully() {
  random_.one_in(8) ? heap_.shrink() : heap_.collect();
  audit_liveness();
}

void StackMachine::advance_marking() {
  if (scenario_.heap.collector != Collector::kLowPause) return;
  // What is drawn does not depend on how far a background thread has come.
  const std::uint32_t kind = random_.below(16);
  const std::uint32_t objects = random_.below(24);
  if (kind < 5) return heap_.start_marking();
  if (kind < 11) {
    heap_.step_marking(objects);
    return;
  }
  heap_.finish_marking();
  if (kind < 15 || !scenario_.heap.manual_marking) return;
  heap_.start_marking();
  heap_.finish_marking();
  audit_liveness();
}

}  // namespace weir::test
