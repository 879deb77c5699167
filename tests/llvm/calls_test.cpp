// Failed allocation, exceptions out of Weir's functions, tail calls, and the naming of the thread.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "tests/llvm/seeds.h"
#include "tests/llvm/world.h"

namespace weir::test {
namespace {

TEST(LlvmAllocation, TryGivesNullForAnImpossibleLengthEvenIfTheArrayIsUnused) {
  for (const World::O2 o2 : kEveryO2) {
    World w;
    const Address main = w.compile(R"(
      define i64 @main(ptr %thread, i64 %length) {
        BEGIN
        %array = call REF @weir.try_allocate_array(ptr @Array, i64 %length)
        %is.there = icmp ne REF %array, null
        %result = zext i1 %is.there to i64
        ret i64 %result
      })",
                                   o2);
    for (const std::int64_t length : {-1L, 1L << 29, 1L << 32, 1L << 61})
      EXPECT_EQ(w.call(main, length), 0) << length;
    for (const std::int64_t length : {0L, 100L, 100'000L}) EXPECT_EQ(w.call(main, length), 1);
  }
}

// Builds a list until the heap is full, and gives it.
std::string fill_heap(const char* allocate) {
  return replaced(R"(
    define REF @main(ptr %thread) {
    entry:
      BEGIN
      br label %loop
    loop:
      %list = phi REF [null, %entry], [%longer, %link]
      %pair = call REF @weir.ALLOCATE(ptr @Pair)
      %is.full = icmp eq REF %pair, null
      br i1 %is.full, label %done, label %link
    link:
      %slot = getelementptr i8, REF %pair, i64 FIRST
      call void @weir.store(REF %slot, REF %list)
      %longer = call REF @weir.box(REF %pair, i64 0)
      br label %loop
    done:
      ret REF %list
    })",
                  "ALLOCATE", allocate);
}

TEST(LlvmAllocation, TryGivesNullWhenTheHeapIsFullAndKeepsWhatIsLive) {
  for (const RefEncoding refs : kEveryEncoding) {
    World w({.max_bytes = 2 << 20, .refs = refs, .workers = 1, .huge_pages = false});
    const Address main = w.compile(fill_heap("try_allocate"), World::O2::kBefore);
    const Root list(w.heap, w.call<Value>(main));
    std::uint64_t length = 0;
    for (Ref at = list.ref(); at; at = w.mutator.load_ref(at, w.first)) length++;
    EXPECT_GT(length * w.pair.size_bytes(), 1 << 20);
    EXPECT_EQ(w.heap.verify(), std::nullopt);
  }
}

TEST(LlvmAllocationDeathTest, AbortsWhenTheHeapIsFull) {
  World w({.max_bytes = 2 << 20, .workers = 1, .huge_pages = false});
  const Address main = w.compile(fill_heap("allocate"), World::O2::kNever);
  EXPECT_DEATH(w.call(main), "weir: fatal: .*allocation");
}

// Gives the pair if all goes well, and its first element from the landing pad.
std::string invoking(const char* callee) {
  return replaced(R"(
    declare i32 @__gxx_personality_v0(...)
    define REF @main(ptr %thread, REF %pair) personality ptr @__gxx_personality_v0 {
    entry:
      BEGIN
      %object = call REF @weir.unbox(REF %pair)
      %slot = getelementptr i8, REF %object, i64 FIRST
      invoke CALLEE to label %again unwind label %pad
    again:
      invoke void @weir.use_thread(ptr %thread) to label %done unwind label %pad
    done:
      ret REF %pair
    pad:
      %place = phi REF [%slot, %entry], [null, %again]
      landingpad token catch ptr null
      %first = call REF @weir.load(REF %place)
      ret REF %first
    })",
                  "CALLEE", callee);
}

// The landing pad cannot end the catch, so the exception must need no freeing.
[[noreturn]] void collect_and_throw(Heap& heap) {
  heap.collect();
  throw 0;
}

TEST(LlvmInvoke, AnInterruptThrowsOutOfAPoll) {
  for (const World::O2 o2 : kEveryO2) {
    World w(moving_heap(RefEncoding::kTagged));
    const Address main = w.compile(invoking("void @weir.poll()"), o2);
    const Root pair(w.heap, w.new_pair(1));
    w.mutator.store(pair, w.first, w.new_pair(2));
    EXPECT_EQ(w.id_of(w.mutator.unbox(w.call<Value>(main, pair.value()))), 1);
    w.mutator.interrupt([](Mutator& mutator) { collect_and_throw(mutator.heap()); });
    const auto result = w.call<Value>(main, pair.value());
    EXPECT_EQ(result, w.mutator.load(pair.ref(), w.first));
  }
}

TEST(LlvmInvoke, OnExhaustionThrowsOutOfAnAllocation) {
  for (const World::O2 o2 : kEveryO2) {
    HeapOptions options = moving_heap();
    options.on_exhaustion = [](const Exhaustion& at) -> bool {
      collect_and_throw(at.mutator.heap());
    };
    World w(options);
    const Address main =
        w.compile(invoking("REF @weir.try_allocate_array(ptr @Bytes, i64 4194000)"), o2);
    const Root pair(w.heap, w.new_pair(1));
    w.mutator.store(pair, w.first, w.new_pair(2));
    const auto result = w.call<Value>(main, pair.value());
    EXPECT_EQ(result, w.mutator.load(pair.ref(), w.first));
  }
}

// LLVM would relocate %pair in the pad too, which is not valid IR.
TEST(LlvmInvoke, ATypedPadServesIfReferencesLiveOnlyOnTheOtherSide) {
  for (const World::O2 o2 : kEveryO2) {
    World w;
    w.jit().define("work", Address::of(+[](Thread thread, std::uint64_t throws) {
                     Heap& heap = Mutator::of(thread).heap();
                     throws != 0 ? collect_and_throw(heap) : heap.collect();
                   }));
    const Address main = w.compile(R"(
      declare i32 @__gxx_personality_v0(...)
      declare ptr @__cxa_begin_catch(ptr) "gc-leaf-function"
      declare void @__cxa_end_catch() "gc-leaf-function"
      declare void @work(ptr, i64) "weir-runtime"
      define REF @main(ptr %thread, REF %pair, i64 %throws) personality ptr @__gxx_personality_v0 {
        BEGIN
        invoke void @work(ptr %thread, i64 %throws) to label %done unwind label %pad
      done:
        ret REF %pair
      pad:
        %caught = landingpad {ptr, i32} catch ptr null
        %exception = extractvalue {ptr, i32} %caught, 0
        call ptr @__cxa_begin_catch(ptr %exception)
        call void @__cxa_end_catch()
        ret REF null
      })",
                                   o2);
    const Root pair(w.heap, w.new_pair(1));
    const auto result = w.call<Value>(main, pair.value(), 0L);
    EXPECT_EQ(result, pair.value());
    EXPECT_EQ(w.call<Value>(main, pair.value(), 1L), Value());
  }
}

// Left to itself, LLVM would move the comparison into the pad, and %pair with it.
TEST(LlvmInvoke, ATypedPadMayBranchOnAnEarlierComparisonOfReferences) {
  const std::string text = R"(
    declare i32 @__gxx_personality_v0(...)
    declare void @work(ptr) "weir-runtime"
    define i64 @main(ptr %thread, REF %pair) personality ptr @__gxx_personality_v0 {
      BEGIN
      %is.null = icmp eq REF %pair, null
      invoke void @work(ptr %thread) to label %none unwind label %pad
    pad:
      PHI
      landingpad {ptr, i32} catch ptr null
      br i1 CONDITION, label %none, label %some
    none:
      ret i64 0
    some:
      ret i64 1
    })";
  for (const bool has_phi : {false, true}) {
    World w;
    w.jit().define(
        "work", Address::of(+[](Thread thread) { collect_and_throw(Mutator::of(thread).heap()); }));
    const std::string phi = has_phi ? "%was.null = phi i1 [%is.null, %0]" : "";
    const Address main = w.compile(
        replaced(replaced(text, "PHI", phi), "CONDITION", has_phi ? "%was.null" : "%is.null"),
        World::O2::kNever);
    EXPECT_EQ(w.call(main, w.new_pair(1)), 1);
    EXPECT_EQ(w.call(main, Value()), 0);
  }
}

// As a statepoint, such a call would be invalid IR. As a plain call, it would overflow the stack.
TEST(LlvmCalls, MustTailCallsAreJumpsBetweenFunctionsThatCollect) {
  for (const char* convention : {"ccc", "tailcc"}) {
    for (const World::O2 o2 : kEveryO2) {
      World w({.max_bytes = 4 << 20, .workers = 1, .huge_pages = false});
      const auto function = [](const char* name, const char* next) {
        return detail::concat("define CC REF @", name,
                              R"((ptr %thread, REF %pair, i64 %n) noinline {
            BEGIN
            %is.done = icmp eq i64 %n, 0
            br i1 %is.done, label %done, label %more
          done:
            call void @collect(ptr %thread)
            ret REF %pair
          more:
            %copy = call REF @weir.clone(REF %pair)
            %less = sub i64 %n, 1
            %result = musttail call CC REF @)",
                              next, R"((ptr %thread, REF %copy, i64 %less)
            ret REF %result
          }
        )");
      };
      const std::string text = function("even", "odd") + function("odd", "even") + R"(
        define REF @main(ptr %thread, REF %pair) {
          BEGIN
          %copy = call CC REF @even(ptr %thread, REF %pair, i64 1000000)
          %slot = getelementptr i8, REF %pair, i64 FIRST
          store REF %copy, REF %slot
          ret REF %pair
        })";
      const Address main = w.compile(replaced(text, "CC", convention), o2);
      const Ref pair = w.call<Ref>(main, w.new_pair(7));
      EXPECT_EQ(w.id_of(pair), 7);
      EXPECT_EQ(w.id_of(w.mutator.load_ref(pair, w.first)), 7);
    }
  }
}

TEST(LlvmCalls, TheLatestNamingGivesTheThread) {
  for (const World::O2 o2 : kEveryO2) {
    World w;
    const Address main = w.compile(R"(
      define REF @main(ptr %true.thread, ptr %thread, i1 %renames) {
        BEGIN
        br i1 %renames, label %rename, label %allocate
      rename:
        call void @weir.use_thread(ptr %true.thread)
        br label %allocate
      allocate:
        %pair = call REF @weir.allocate(ptr @Pair)
        ret REF %pair
      })",
                                   o2);
    EXPECT_EQ(&w.heap.type_of(w.call<Ref>(main, Thread(), 1L)), &w.pair);
    EXPECT_EQ(&w.heap.type_of(w.mutator.call<Ref>(main, Thread(), w.mutator.thread(), 0L)),
              &w.pair);
  }
}

TEST(LlvmCalls, ARuntimeFunctionGivesARefUnderTags) {
  for (const World::O2 o2 : kEveryO2) {
    World w(moving_heap(RefEncoding::kNanBox));
    w.jit().define("copy", Address::of(+[](Thread thread, Ref object) {
                     return Mutator::of(thread).clone(object);
                   }));
    const Address main = w.compile(R"(
      declare "weir-ref" REF @copy(ptr, REF "weir-ref") "weir-runtime"
      define i64 @main(ptr %thread, REF "weir-ref" %pair) {
        BEGIN
        %copy = call REF @copy(ptr %thread, REF %pair)
        call void @collect(ptr %thread)
        %place = getelementptr i8, REF %copy, i64 ID
        %id = load i64, REF %place
        ret i64 %id
      })",
                                   o2);
    EXPECT_EQ(w.call(main, w.new_pair(7)), 7);
  }
}

}  // namespace
}  // namespace weir::test
