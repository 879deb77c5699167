// The example of docs/from-boehm.md, and what that page says of it.
#include <gtest/gtest.h>

#include <memory>

#include "weir/heap.h"

namespace {

struct Runtime {
  weir::Heap heap;              // made with {.conservative_stacks = true}
  weir::Mutator mutator{heap};  // one for each thread

  // struct Cell { long number; struct Cell* next; };
  const weir::Type& cell = heap.define_type("Cell", {weir::data("number"), weir::ref("next")});
  const weir::Field number = cell.field("number"), next = cell.field("next");

  weir::Ref globals[16] = {};
  weir::Registration scanned =
      heap.add_ambiguous_roots("globals", weir::Address::of(globals), sizeof globals);

  weir::Ref cons(long value, weir::Ref rest) {
    const weir::Ref first = mutator.allocate(cell);  // GC_MALLOC; `rest` stays valid
    if (!first) throw std::bad_alloc();
    first.at<long>(number.offset) = value;  // first->number = value
    mutator.store(first, next, rest);       // first->next = rest
    return first;
  }

  weir::Ref doubled(weir::Ref list) {
    if (!list) return list;
    const weir::Ref rest = doubled(mutator.load_ref(list, next));
    return cons(2 * list.at<long>(number.offset), rest);
  }
};

class FromBoehm : public testing::TestWithParam<weir::Collector> {
 protected:
  std::vector<long> numbers_of(weir::Ref list) const {
    std::vector<long> numbers;
    for (; list; list = runtime->mutator.load_ref(list, runtime->next)) {
      numbers.push_back(list.at<long>(runtime->number.offset));
    }
    return numbers;
  }

  // In malloc's memory, so that only `scanned` makes roots of the globals.
  const std::unique_ptr<Runtime> runtime{
      new Runtime{weir::Heap({.max_bytes = 8 << 20,
                              .collector = GetParam(),
                              .verify = true,
                              .stress = weir::StressOptions::all(),
                              .conservative_stacks = true})}};
};

TEST_P(FromBoehm, LocalsAndGlobalsNeedNoHandles) {
  // More lists than stale words on the stack could keep.
  long value = 0;
  for (weir::Ref& global : runtime->globals) {
    global = runtime->doubled(runtime->cons(++value, runtime->cons(100, {})));
  }
  runtime->heap.collect();
  value = 0;
  for (const weir::Ref global : runtime->globals) {
    EXPECT_EQ(numbers_of(global), (std::vector<long>{2 * ++value, 200}));
  }
}

TEST_P(FromBoehm, FindObjectGivesTheBase) {
  const weir::Ref cell = runtime->cons(1, {});
  EXPECT_EQ(runtime->heap.find_object(cell.address() + runtime->next.offset), cell);
  EXPECT_FALSE(runtime->heap.find_object(weir::Address::of(runtime.get())));
}

INSTANTIATE_TEST_SUITE_P(, FromBoehm,
                         testing::Values(weir::Collector::kThroughput, weir::Collector::kLowPause));

}  // namespace
