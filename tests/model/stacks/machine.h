// Runs a random program on many stacks and a few threads, and compares the heap with a model of it
// after every pause that moves or frees objects.
//
// A stack is one more object of the Graph, whose slots are what its frames hold. The steps run on
// the stacks themselves: pushing a frame is a call, and popping it a return. Threads take turns,
// but one may pass its turn on just before a switch, which then races with the next thread's steps.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tests/model/objects.h"
#include "tests/model/path.h"
#include "tests/model/scenario.h"
#include "tests/model/stacks/frame.h"
#include "tests/model/stacks/turns.h"
#include "weir/detail/message.h"

namespace weir::test {

// How often each situation arose. Only stacks that have a frame on them count.
struct StackCoverage {
  struct OfWay {
    std::uint64_t suspended = 0;
    std::uint64_t resumed_on_another_thread = 0;
    std::uint64_t resumed_while_marking = 0;
    std::uint64_t died_suspended = 0;
  };
  OfWay any;
  std::array<OfWay, kWayCount> ways;  // of the stacks that had such a frame

  std::uint64_t quick_switches = 0;
  std::uint64_t emitted_switches = 0;
  std::uint64_t racing_switches = 0;
  std::uint64_t died_in_a_cycle = 0;
  std::uint64_t held_only_by_stacks = 0;  // suspended ones by others, summed over exact audits
  std::uint64_t exact_audits = 0;
  std::uint64_t mixed_collections = 0;
};

// Adds to `coverage`. A mismatch aborts with its step, since no exception may leave a stack.
void run_stack_program(const Scenario& scenario, Mode mode, StackCoverage& coverage);

// The model of a stack, and what the real one needs.
struct Fiber {
  enum class State : std::uint8_t { kNew, kRunning, kSuspended, kEnded };

  Id id = kNoObject;
  State state = State::kNew;
  Stack* stack = nullptr;
  std::unique_ptr<Stack> root;  // until it is destroyed, or given to an object
  bool is_own = false;          // a thread's
  bool is_being_left = false;   // in a racing switch, so that no other thread may use it
  std::uint32_t thread = 0;     // that runs it, or ran it last
  std::deque<Frame> frames;     // the first is of Way::kTraced, and on a thread's own stays empty

  std::unique_ptr<std::byte[]> memory;
  std::atomic<std::uint32_t> releases = 0;
};

// They outlive the heap, which releases the last stacks.
using Fibers = std::map<Id, Fiber>;

class StackMachine {
 public:
  // Attaches the calling thread, as thread 0, to a heap of its own.
  StackMachine(const Scenario& scenario, Mode mode, Fibers& fibers, StackCoverage& coverage);

  void run();

 private:
  static constexpr std::uint32_t kThreadCount = 3;
  // A frame's slots in the Graph: its values, and then the object that owns its code.
  static constexpr std::uint32_t kFrameSlots = kFrameValues + 1;
  static constexpr std::uint32_t kTableLength = 16;
  // The further roots of Objects include some on thread 0's own stack.
  static constexpr std::uint32_t kSharedRootCount = 6;

  struct Runner {
    Mutator* mutator = nullptr;
    std::unique_ptr<Path> path;
    Fiber* own = nullptr;

    // Of its last switch.
    Fiber* left = nullptr;
    bool has_passed_turn = false;
    Cell passed;
  };

  // A switch that the model has made, and the thread is to make next.
  struct Switch {
    Stack& next;
    std::uint64_t word;
  };

  void require(bool holds, const auto&... pieces) const {
    if (!holds) detail::fatal("the model differs at step ", step_, ": ", pieces...);
  }
  // These are for the thread whose turn it is.
  Runner& runner() { return runners_[thread_]; }
  Mutator& mutator() { return *runner().mutator; }
  bool is_finished() const { return step_ >= scenario_.steps; }

  // machine.cpp
  void run_worker(std::uint32_t thread);
  void attach(Mutator& mutator);
  void pass_turn(std::uint32_t thread);
  std::uint32_t draw_other_thread();
  void wait_for_turn(std::uint32_t thread);
  void run_steps();
  void take_step();
  void finish();

  // heap_steps.cpp
  Id add(Ref object, Shape shape, std::uint32_t length = 0);
  Id allocate_node();
  Cell draw_cell();
  Place draw_place();
  Place draw_heap_place();
  Place draw_stack_place();
  Value* cell_at(Place place);
  void write(Place place, Cell cell);
  void move_off_stack();
  void add_finalizer();
  void litter();
  void collect_fully();
  void advance_marking();

  // stack_steps.cpp
  Fiber& add_fiber();
  std::vector<Fiber*> usable_fibers();
  Fiber* draw_fiber(bool (*is_fit)(const Fiber&));
  void make_fiber();
  void give_to_object(Fiber& fiber, Place place);
  void restart(Fiber& fiber);
  void destroy(Fiber& fiber);
  void change_fiber();
  void push_frame();
  void pop_frame(Fiber& fiber);
  Fiber* draw_next();
  void switch_to(Fiber& next);
  Switch leave_for(Fiber& next, Fiber::State state);
  void arrive(Fiber& fiber, std::uint64_t word);

  // audit.cpp
  bool exists(Id id) const;
  std::vector<Id> roots() const;
  void audit_if_swept();
  void compare(Id id);
  void note_death(Fiber& fiber);
  void audit_liveness();
  void count(const Fiber& fiber, std::uint64_t StackCoverage::OfWay::* situation);

  const Scenario scenario_;
  const Mode mode_;
  Fibers& fibers_;
  StackCoverage& coverage_;
  Random random_;
  Heap heap_;
  Mutator first_mutator_;
  Graph graph_;
  Objects objects_;
  FrameCode frame_code_;
  bool has_swept_ = false;  // since the last audit
  Registration sweep_registration_;

  Turns turns_;
  std::array<Runner, kThreadCount> runners_;
  std::uint32_t thread_ = 0;  // whose turn it is
  std::array<Fiber*, kThreadCount> running_{};
  std::uint32_t step_ = 0;

  Id table_ = kNoObject;      // an array in root 0
  std::vector<Id> alive_;     // as of the last audit, and all newer objects
  std::vector<Fiber*> dead_;  // that may not have been released yet
};

}  // namespace weir::test
