// Steps that make and end stacks, push frames on them and switch between them.
#include <algorithm>
#include <utility>

#include "tests/model/stacks/machine.h"
#include "weir/code_object.h"

namespace weir::test {
namespace {

// Collections, the verifier and the emitter run on these stacks.
constexpr std::size_t kStackBytes = 120 << 10;
constexpr std::size_t kMaxFrames = 7;

bool can_resume(const Fiber& fiber) { return fiber.state != Fiber::State::kEnded; }

}  // namespace

// ---- Choosing

// The stacks that are not running, and that the thread can reach without resuming one.
std::vector<Fiber*> StackMachine::usable_fibers() {
  std::vector<Fiber*> usable;
  std::vector<bool> seen(graph_.next_id());
  std::vector<Id> work = {kRoots, running_[thread_]->id, runner().own->id};
  for (const Id id : alive_) {
    if (graph_[id].shape == Shape::kStack && fibers_.at(id).root) work.push_back(id);
  }
  while (!work.empty()) {
    const Id id = work.back();
    work.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    if (graph_[id].shape == Shape::kStack && id != running_[thread_]->id) {
      Fiber& fiber = fibers_.at(id);
      if (fiber.state != Fiber::State::kRunning && !fiber.is_being_left) usable.push_back(&fiber);
      continue;
    }
    for (const Cell cell : graph_[id].slots) work.push_back(cell.object);
  }
  return usable;
}

// Null if none is fit.
Fiber* StackMachine::draw_fiber(bool (*is_fit)(const Fiber&)) {
  std::vector<Fiber*> fibers = usable_fibers();
  std::erase_if(fibers, [&](const Fiber* fiber) { return !is_fit(*fiber); });
  if (fibers.empty()) return nullptr;
  Fiber* const fiber = fibers[random_.below(fibers.size())];
  if (const Ref object = objects_[fiber->id])
    require(&stack_of(mutator(), object) == fiber->stack, "#", fiber->id, " has another stack");
  return fiber;
}

// Going back to the last stack makes for quick switches. That stack may be unreachable by now, so
// it is taken as from a weak table.
Fiber* StackMachine::draw_next() {
  Fiber* const last = runner().left;
  const bool may_go_back = last != nullptr && exists(last->id) &&
                           last->state == Fiber::State::kSuspended && !last->is_being_left;
  if (!random_.one_in(3) || !may_go_back) return draw_fiber(can_resume);
  if (objects_[last->id]) mutator().keep_alive(objects_[last->id]);
  return last;
}

// ---- Making and ending

Fiber& StackMachine::add_fiber() {
  const Id id = add(Ref(), Shape::kStack);
  graph_[id].slots.resize(kFrameSlots);
  Fiber& fiber = fibers_[id];
  fiber.id = id;
  Frame& traced = fiber.frames.emplace_back();
  for (std::uint32_t i = 0; i < kFrameValues; i++) traced.cells[i] = &traced.values[i];
  return fiber;
}

void StackMachine::make_fiber() {
  Fiber& fiber = add_fiber();
  fiber.memory = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
  const auto trace = [&fiber, cells = fiber.frames[0].cells](SlotVisitor& visitor) {
    if (fiber.releases != 0) detail::fatal("stack #", fiber.id, " was traced after its release");
    for (Value* const cell : cells) visitor.visit({Address::of(cell), SlotKind::kValue});
  };
  const auto on_release = [&fiber] {
    if (fiber.releases++ != 0) detail::fatal("stack #", fiber.id, " was released twice");
    fiber.memory.reset();
  };
  fiber.root = make_stack(mutator(), {.name = detail::concat("#", fiber.id),
                                      .memory = {fiber.memory.get(), kStackBytes},
                                      .trace = trace,
                                      .on_release = on_release});
  require(fiber.root != nullptr, "the heap is exhausted");
  fiber.stack = fiber.root.get();
  restart(fiber);
  if (!random_.one_in(4)) give_to_object(fiber, draw_place());
}

void StackMachine::give_to_object(Fiber& fiber, Place place) {
  objects_.add_late(fiber.id, make_stack_object(mutator(), std::move(fiber.root)));
  write(place, {fiber.id});
  // Half are no reason to collect, and so get old among other objects.
  if (random_.one_in(2)) mutator().set_external_bytes(objects_[fiber.id], 0);
}

void StackMachine::restart(Fiber& fiber) {
  fiber.stack->restart(mutator(), [this, &fiber](Mutator&, std::uint64_t word) -> Stack::Exit {
    arrive(fiber, word);
    run_steps();
    // The thread's own stack is suspended, so there is one.
    const Switch last = leave_for(*draw_next(), Fiber::State::kEnded);
    return {last.next, last.word};
  });
  fiber.state = Fiber::State::kNew;
  fiber.frames.resize(1);
  graph_[fiber.id].slots.resize(kFrameSlots);
}

void StackMachine::destroy(Fiber& fiber) {
  fiber.root.reset();
  require(fiber.releases == 1, "stack #", fiber.id, " was destroyed, but not released");
  std::erase(alive_, fiber.id);
  graph_[fiber.id] = {};
}

void StackMachine::change_fiber() {
  Fiber& running = *running_[thread_];
  if (running.root && random_.one_in(2)) return give_to_object(running, draw_place());
  const bool wants_root = random_.one_in(2);
  Fiber* const fiber = wants_root ? draw_fiber([](const Fiber& f) { return f.root != nullptr; })
                                  : draw_fiber([](const Fiber& f) { return !f.is_own; });
  if (fiber == nullptr) return;
  if (wants_root) return random_.one_in(2) ? destroy(*fiber) : give_to_object(*fiber, draw_place());
  if (fiber->state == Fiber::State::kEnded || random_.one_in(3)) restart(*fiber);
}

// ---- Frames

void StackMachine::push_frame() {
  Fiber& fiber = *running_[thread_];
  if (fiber.frames.size() == kMaxFrames) return;
  Way way = random_.one_in(2) ? Way::kHandles : Way::kShadowFrame;
  if (scenario_.heap.conservative_stacks && random_.one_in(2)) way = Way::kWords;
  if (mode_ == Mode::kEmitted && random_.one_in(2)) way = Way::kEmitted;

  // First all that may collect: new objects, which only this frame will hold.
  std::array<Cell, kFrameSlots> cells{};
  Address code = frame_code_.code.start() + frame_code_.entry;
  {
    HandleScope scope(mutator());
    for (std::uint32_t i = 0; i < kFrameValues; i++) {
      if (!random_.one_in(2)) continue;
      cells[i] = {allocate_node(), random_.below(4)};
      scope.hold(objects_[cells[i].object]);
    }
    if (way == Way::kEmitted && random_.one_in(6)) {
      FrameCode owned = emit_frame_code(heap_, scenario_.code);
      code = owned.code.start() + owned.entry;
      const Id owner = add(make_code_object(mutator(), std::move(owned.code)), Shape::kCode);
      graph_[owner].slots.clear();
      cells[kFrameValues] = {owner};
    }
  }

  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    if (cells[i].object == kNoObject) cells[i] = draw_cell();
    if (is_held_raw(i)) cells[i].bits = 0;
  }
  // The first is moved here, which is how one stack comes to be held only by another.
  const Place source = draw_place();
  cells[0] = graph_.at(source);
  write(source, {});

  Frame& frame = fiber.frames.emplace_back(Frame{.way = way, .code = code});
  for (std::uint32_t i = 0; i < kFrameValues; i++) frame.values[i] = objects_.value(cells[i]);
  graph_[fiber.id].slots.insert(graph_[fiber.id].slots.end(), cells.begin(), cells.end());

  Fiber* const next = way == Way::kEmitted && random_.one_in(2) ? draw_next() : nullptr;
  frame.is_interrupted = next == nullptr && random_.one_in(5);
  frame.body = [this, &fiber, next](std::uint64_t word) {
    if (next != nullptr) arrive(fiber, word);
    run_steps();
  };
  if (next != nullptr) {
    coverage_.emitted_switches++;
    const Switch first = leave_for(*next, Fiber::State::kSuspended);
    frame.next = &first.next;
    frame.word = first.word;
  }
  hold(*fiber.stack, frame);
  pop_frame(fiber);
}

// One value is kept, as a function's result is.
void StackMachine::pop_frame(Fiber& fiber) {
  std::vector<Cell>& slots = graph_[fiber.id].slots;
  const std::size_t first = slots.size() - kFrameSlots;
  for (std::uint32_t i = 0; i < kFrameValues; i++) {
    require(fiber.frames.back().values[i] == objects_.value(slots[first + i]), "slot ", first + i,
            " of stack #", fiber.id, " came back without #", slots[first + i].object);
  }
  const Cell result = slots[first + random_.below(kFrameValues)];
  slots.resize(first);
  fiber.frames.pop_back();
  write(draw_place(), result);
}

// ---- Switches

void StackMachine::switch_to(Fiber& next) {
  Fiber& fiber = *running_[thread_];
  Mutator& before = mutator();
  const Switch chosen = leave_for(next, Fiber::State::kSuspended);
  arrive(fiber, transfer(before, chosen.next, chosen.word));
}

// The turn may be another thread's afterwards. No pause can come before the switch even then, since
// this thread is not parked.
StackMachine::Switch StackMachine::leave_for(Fiber& next, Fiber::State state) {
  Runner& self = runner();
  Fiber& last = *running_[thread_];
  self.has_passed_turn = !is_finished() && random_.one_in(12);
  self.passed = self.has_passed_turn ? Cell() : draw_cell();
  self.left = &last;

  using OfWay = StackCoverage::OfWay;
  count(last, &OfWay::suspended);
  if (next.thread != thread_) count(next, &OfWay::resumed_on_another_thread);
  if (heap_.is_marking()) count(next, &OfWay::resumed_while_marking);
  coverage_.quick_switches += next.stack->block().key == mutator().block().switch_key ? 1 : 0;
  coverage_.racing_switches += self.has_passed_turn ? 1 : 0;

  last.state = state;
  last.is_being_left = true;
  next.state = Fiber::State::kRunning;
  next.thread = thread_;
  running_[thread_] = &next;
  const Switch chosen{*next.stack, objects_.value(self.passed).bits()};
  if (self.has_passed_turn) pass_turn(draw_other_thread());
  return chosen;
}

void StackMachine::arrive(Fiber& fiber, std::uint64_t word) {
  Runner& self = runners_[fiber.thread];
  if (self.has_passed_turn) wait_for_turn(fiber.thread);
  self.left->is_being_left = false;
  require(&Stack::current(mutator()) == fiber.stack && &fiber.stack->mutator() == self.mutator,
          "stack #", fiber.id, " and its thread do not know each other");
  require(Value(word) == objects_.value(self.passed), "a switch gave the wrong word");
  if (self.passed.object != kNoObject && random_.one_in(3)) write(draw_stack_place(), self.passed);
}

}  // namespace weir::test
