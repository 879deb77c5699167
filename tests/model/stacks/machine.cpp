// The threads, and the loop that they run on every stack.
#include "tests/model/stacks/machine.h"

#include <thread>

namespace weir::test {

void run_stack_program(const Scenario& scenario, Mode mode, StackCoverage& coverage) {
  Fibers fibers;
  StackMachine(scenario, mode, fibers, coverage).run();
  for (const auto& [id, fiber] : fibers) {
    if (!fiber.is_own && fiber.releases != 1) detail::fatal("stack #", id, " outlived its heap");
  }
}

StackMachine::StackMachine(const Scenario& scenario, Mode mode, Fibers& fibers,
                           StackCoverage& coverage)
    : scenario_(scenario),
      mode_(mode),
      fibers_(fibers),
      coverage_(coverage),
      random_(scenario.seed),
      heap_(scenario.heap),
      first_mutator_(heap_),
      objects_(first_mutator_, graph_),
      frame_code_(emit_frame_code(heap_, scenario.code)),
      sweep_registration_(heap_.add_weak_table([this](const WeakSweep&) { has_swept_ = true; })) {
  frame_code_.code.attach(heap_);
  for (std::uint32_t thread = 0; thread < kThreadCount; thread++) {
    Fiber& own = add_fiber();
    own.is_own = true;
    own.state = Fiber::State::kRunning;
    own.thread = thread;
    runners_[thread].own = running_[thread] = &own;
  }
  attach(first_mutator_);
  table_ = add(mutator().allocate_array(objects_.type(Shape::kRefs), kTableLength), Shape::kRefs,
               kTableLength);
  write({kRoots, 0}, {table_});
}

void StackMachine::run() {
  std::vector<std::thread> workers;
  for (std::uint32_t thread = 1; thread < kThreadCount; thread++) {
    workers.emplace_back([this, thread] { run_worker(thread); });
  }
  while (!is_finished()) run_steps();

  for (std::uint32_t thread = 1; thread < kThreadCount; thread++) {
    if (runners_[thread].own == nullptr) continue;
    pass_turn(thread);
    wait_for_turn(0);
  }
  for (std::thread& worker : workers) worker.join();
  finish();
}

// It attaches anew whenever it pops its last frame, so some stacks last ran on a thread that is
// gone.
void StackMachine::run_worker(std::uint32_t thread) {
  turns_.wait(thread);
  while (!is_finished()) {
    Mutator mutator(heap_);
    attach(mutator);
    run_steps();
    runner().path.reset();
  }
  runner().own = nullptr;
  pass_turn(0);
}

void StackMachine::attach(Mutator& mutator) {
  runner().mutator = &mutator;
  runner().own->stack = &Stack::own(mutator);
  runner().path =
      mode_ == Mode::kEmitted ? emitted_path(mutator, scenario_.code) : interpreter_path(mutator);
}

// Stacks that belong to objects are left for the end of the heap. No marking is under way after
// the collection, so nothing walks their frames once the code is gone.
void StackMachine::finish() {
  for (auto& [id, fiber] : fibers_) {
    if (fiber.root) destroy(fiber);
  }
  collect_fully();
  coverage_.mixed_collections += heap_.statistics().mixed_collections;
}

// ---- Turns

std::uint32_t StackMachine::draw_other_thread() {
  return (thread_ + 1 + random_.below(kThreadCount - 1)) % kThreadCount;
}

void StackMachine::pass_turn(std::uint32_t thread) {
  thread_ = thread;
  turns_.pass_to(thread);
}

void StackMachine::wait_for_turn(std::uint32_t thread) {
  const Parked parked(*runners_[thread].mutator);
  turns_.wait(thread);
}

// ---- Steps

// Returns when the newest frame is to be popped. At the end of the program, each thread goes back
// to its own stack and pops all that is there.
void StackMachine::run_steps() {
  for (;;) {
    audit_if_swept();
    const Fiber& running = *running_[thread_];
    if (is_finished()) {
      if (running.is_own) return;
      switch_to(*runner().own);
    }
    step_++;
    // A deep stack pops often, and a stack seldom ends.
    if (random_.below(100) < 3 * (running.frames.size() - 1) + 1) return;
    take_step();
  }
}

void StackMachine::take_step() {
  struct Choice {
    std::uint32_t weight;
    void (*take)(StackMachine&);
  };
  static constexpr std::array<Choice, 15> kChoices{{
      {30,
       [](StackMachine& m) {
         const Id id = m.allocate_node();
         m.write(m.draw_place(), {id});
       }},
      {16,
       [](StackMachine& m) {
         const Cell cell = m.draw_cell();
         m.write(m.draw_place(), cell);
       }},
      {16, [](StackMachine& m) { m.move_off_stack(); }},
      {1, [](StackMachine& m) { m.add_finalizer(); }},
      {1, [](StackMachine& m) { m.mutator().run_finalizers(); }},
      {28, [](StackMachine& m) { m.push_frame(); }},
      {40,
       [](StackMachine& m) {
         if (Fiber* const next = m.draw_next()) m.switch_to(*next);
       }},
      {7, [](StackMachine& m) { m.make_fiber(); }},
      {7, [](StackMachine& m) { m.change_fiber(); }},
      {4,
       [](StackMachine& m) {
         const std::uint32_t thread = m.thread_;
         m.pass_turn(m.draw_other_thread());
         m.wait_for_turn(thread);
       }},
      {2, [](StackMachine& m) { m.runner().path->poll(); }},
      {6, [](StackMachine& m) { m.litter(); }},
      {6, [](StackMachine& m) { m.heap_.collect_young(); }},
      {1, [](StackMachine& m) { m.collect_fully(); }},
      {10, [](StackMachine& m) { m.advance_marking(); }},
  }};
  std::uint32_t total = 0;
  for (const Choice& choice : kChoices) total += choice.weight;
  std::uint32_t drawn = random_.below(total);
  for (const Choice& choice : kChoices) {
    if (drawn < choice.weight) return choice.take(*this);
    drawn -= choice.weight;
  }
}

}  // namespace weir::test
