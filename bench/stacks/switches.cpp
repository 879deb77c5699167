// Two stacks pass control to and fro, each from a loop of its own.
#include <boost/context/fiber.hpp>

#include "bench/stacks/races.h"
#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/heap.h"
#include "weir/stack.h"

namespace weir::bench {
namespace {

constexpr std::uint64_t kRoundTrips = 100'000;

class Switches {
 public:
  Nanoseconds by_boost(auto announce) {
    using boost::context::fiber;
    Stack& own = Stack::own(mutator_);
    Stack& other = *stack_;
    Mutator& mutator = mutator_;
    fiber partner([&](fiber&& caller) {
      for (std::uint64_t i = 1; i < kRoundTrips; ++i) {
        announce(mutator, own);
        caller = std::move(caller).resume();
      }
      announce(mutator, own);
      return std::move(caller);
    });
    return time_per_switch([&] {
      while (partner) {
        announce(mutator, other);
        partner = std::move(partner).resume();
      }
    });
  }

  Nanoseconds by_transfer() {
    stack_->restart(mutator_, [](Mutator& self, std::uint64_t) {
      Stack& own = Stack::own(self);
      for (std::uint64_t i = 1; i < kRoundTrips; ++i) transfer(self, own);
      return Stack::Exit{own};
    });
    return time_per_switch([this] {
      for (std::uint64_t i = 0; i < kRoundTrips; ++i) transfer(mutator_, *stack_);
    });
  }

  Nanoseconds by_emitted_code() {
    stack_->restart(mutator_, [this](Mutator& self, std::uint64_t) {
      self.call<void>(loops_[1].start(), self.thread(), &Stack::own(self), kRoundTrips - 1);
      return Stack::Exit{Stack::own(self)};
    });
    return time_per_switch([this] {
      mutator_.call<void>(loops_[0].start(), mutator_.thread(), stack_.get(), kRoundTrips);
    });
  }

 private:
  static Nanoseconds time_per_switch(const std::function<void()>& work) {
    return time_per_operation(2 * kRoundTrips, work);
  }

  // (Thread, Stack*, count)
  Code load_loop() {
    using detail::kRegisters;
    const auto gc = make_host_emitter(detail::Assembler::kAsmjit, heap_.config());
    detail::Builder& ops = gc->builder();
    const Reg partner = kRegisters.saved[0];
    const Reg count = kRegisters.saved[1];
    const Label again = gc->new_label();
    gc->begin_function("loop", FrameInfo::with(0, {kRegisters.thread, partner, count}));
    ops.move(kRegisters.thread, kRegisters.scratch[0]);
    ops.move(partner, kRegisters.scratch[1]);
    ops.move(count, kRegisters.scratch[2]);
    gc->bind(again);
    gc->switch_stack(kRegisters.c_result, partner, count);
    ops.sub(count, count, 1);
    ops.branch(count, detail::Cond::kNotEqual, 0, again);
    gc->leave();
    gc->end_function();
    Code code = gc->finish();
    code.attach(heap_);
    return code;
  }

  std::vector<std::byte> memory_ = std::vector<std::byte>(64 << 10);
  Heap heap_;
  Mutator mutator_{heap_};
  std::unique_ptr<Stack> stack_ = make_stack(mutator_, {.memory = memory_});
  std::array<Code, 2> loops_ = {load_loop(), load_loop()};
};

}  // namespace

void race_switches() {
  Switches switches;
  const auto unannounced = [](Mutator&, Stack&) {};
  const auto announced = [](Mutator& mutator, Stack& next) { switch_to(mutator, next); };
  race({{"boost", [&] { return switches.by_boost(unannounced); }},
        {"boost_announced", [&] { return switches.by_boost(announced); }},
        {"transfer", [&] { return switches.by_transfer(); }},
        {"emitted", [&] { return switches.by_emitted_code(); }}},
       51);
}

}  // namespace weir::bench
