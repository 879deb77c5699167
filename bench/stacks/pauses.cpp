// Young pauses in two heaps that hold the same old objects: one in an array, one on stacks.
#include <fmt/core.h>

#include <memory>

#include "bench/stacks/races.h"
#include "weir/heap.h"
#include "weir/stack.h"

namespace weir::bench {
namespace {

constexpr std::uint64_t kStacks = 100'000;
constexpr std::uint64_t kBytesPerStack = 8 << 10;
constexpr std::uint64_t kAllocationsPerPause = 50'000;

class Program {
 public:
  Program(Collector collector, bool has_stacks)
      : memory_(
            std::make_unique_for_overwrite<std::byte[]>(has_stacks ? kStacks * kBytesPerStack : 0)),
        heap_({.collector = collector}) {
    for (std::uint64_t i = 0; i < kStacks; ++i) {
      const Ref object = has_stacks ? suspend_holder(i) : mutator_.allocate(link_);
      mutator_.store(mutator_.element(table_.ref(), i), object);
    }
    heap_.collect();
  }

  Nanoseconds pause(std::uint64_t survivors) {
    Root list(heap_);
    for (std::uint64_t i = 0; i < kAllocationsPerPause; ++i) {
      const Ref object = mutator_.allocate(link_);
      if (i >= survivors) continue;
      mutator_.store(object, next_, list.ref());
      list.set(object);
    }
    return time_per_operation(1, [this] { heap_.collect_young(); });
  }

 private:
  Ref suspend_holder(std::uint64_t index) {
    auto stack =
        make_stack(mutator_, {.memory = {&memory_[index * kBytesPerStack], kBytesPerStack}});
    stack->restart(mutator_, [](Mutator& self, std::uint64_t object) {
      HandleScope scope(self);
      scope.hold(Ref(Address(object)));
      transfer(self, Stack::own(self));
      return Stack::Exit{Stack::own(self)};
    });
    transfer(mutator_, *stack, mutator_.allocate(link_).address().bits());
    return make_stack_object(mutator_, std::move(stack));
  }

  std::unique_ptr<std::byte[]> memory_;
  Heap heap_;
  Mutator mutator_{heap_};
  const Type& link_ = heap_.define_type("Link", {ref("next")});
  const Field next_ = link_.field("next");
  Root table_{heap_, mutator_.allocate_array(heap_.define_ref_array("Table"), kStacks)};
};

}  // namespace

void race_pauses() {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    Program plain(collector, false);
    Program with_stacks(collector, true);
    for (const std::uint64_t survivors : {0U, 10'000U}) {
      const std::string name = fmt::format("{}_{}", name_of(collector), survivors);
      race({{name, [&] { return plain.pause(survivors); }},
            {name + "_with_stacks", [&] { return with_stacks.pause(survivors); }}},
           301);
    }
  }
}

}  // namespace weir::bench
