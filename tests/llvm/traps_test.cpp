// Programs that a lowering in another order, or with other attributes, would corrupt in silence.
// The heap checks its cards and its snapshot at every pause.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/llvm/seeds.h"
#include "tests/llvm/world.h"

namespace weir::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// A barrier that is there before LICM keeps dirtying the card of the holder's first address.
TEST(LlvmTraps, TheCardFollowsAHolderThatMoves) {
  for (const Barrier barrier : kEveryBarrier) {
    for_each_pipeline(moving_heap(RefEncoding::kRaw, barrier), [](World& w, World::O2 o2) {
      const Address main = w.compile(R"(
        define void @main(ptr %thread, REF %holder, i64 %n) {
        entry:
          BEGIN
          %slot = getelementptr i8, REF %holder, i64 FIRST
          br label %loop
        loop:
          %i = phi i64 [0, %entry], [%next, %loop]
          call void @collect(ptr %thread)
          %young = call REF @weir.allocate(ptr @Pair)
          %id = getelementptr i8, REF %young, i64 ID
          store i64 %i, REF %id
          store REF %young, REF %slot
          call void @collect_young(ptr %thread)
          %next = add i64 %i, 1
          %more = icmp ult i64 %next, %n
          br i1 %more, label %loop, label %done
        done:
          ret void
        })",
                                     o2);
      const Root holder(w.heap, w.new_pair(0));
      w.call<void>(main, holder.value(), 4L);
      EXPECT_EQ(w.id_of(w.mutator.load_ref(holder.ref(), w.first)), 3);
    });
  }
}

// LICM sinks this store out of the loop. A barrier that was a call of its own would stay behind.
TEST(LlvmTraps, ABarrierGoesWhereItsStoreHasSunk) {
  HeapOptions options = moving_heap();
  options.stress.collect_every = 1;
  options.stress.always_move = false;
  World w(options);
  const Address main = w.compile(R"(
    define void @main(ptr %thread, REF %holder, i64 %n) {
    entry:
      BEGIN
      %slot = getelementptr i8, REF %holder, i64 FIRST
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %before = phi REF [null, %entry], [%young, %loop]
      %young = call REF @weir.allocate(ptr @Pair) nounwind
      %link = getelementptr i8, REF %young, i64 SECOND
      store REF %before, REF %link
      store REF %young, REF %slot
      %other = call REF @weir.try_allocate_array(ptr @Bytes, i64 1) nounwind
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret void
    })",
                                 World::O2::kBefore);
  ASSERT_THAT(w.optimized, ContainsRegex("done:.*store ptr addrspace")) << "LICM has not sunk it";
  const Root holder(w.heap, w.new_pair(0));
  w.heap.collect();
  w.call<void>(main, holder.value(), 5L);
  w.heap.collect_young();
  int length = 0;
  for (Ref at = w.mutator.load_ref(holder.ref(), w.first); at;
       at = w.mutator.load_ref(at, w.second))
    length++;
  EXPECT_EQ(length, 5);
}

// LLVM folds any load from an allocation that is declared "zeroed".
TEST(LlvmTraps, TheHeaderAndLengthOfANewObjectAreNotZero) {
  World w;
  const Address main = w.compile(R"(
    define i64 @main(ptr %thread, ptr %out) {
      BEGIN
      %array = call REF @weir.allocate_array(ptr @Array, i64 5)
      %header = load i32, REF %array
      store i32 %header, ptr %out
      %place = getelementptr i8, REF %array, i64 8
      %length = load i64, REF %place
      ret i64 %length
    })",
                                 World::O2::kBefore);
  std::uint32_t header = 0;
  EXPECT_EQ(w.call(main, &header), 5);
  EXPECT_EQ(header, w.mutator.allocate_array(w.array, 1).at<std::uint32_t>(0));
}

// An old array gets young elements from `text`, and keeps those that `is_copied` names.
void expect_barriers_in_copy(const std::string& text, const char* form, bool (*is_copied)(int)) {
  constexpr int kLength = 256;  // several cards
  World w;
  const Address main = w.compile(text, World::O2::kBefore);
  ASSERT_THAT(w.optimized, HasSubstr(form));
  const Root old(w.heap, w.mutator.allocate_array(w.array, kLength));
  w.heap.collect();
  Root young(w.heap, w.mutator.allocate_array(w.array, kLength));
  for (int i = 0; i < kLength; i++)
    w.mutator.store_element(young, unsigned(i), w.new_pair(unsigned(i)));
  w.call<void>(main, old.value(), young.value(), std::int64_t{kLength});
  young.set(Value());
  w.heap.collect_young();
  for (int i = 0; i < kLength; i++) {
    const Ref element = w.mutator.load_ref(w.mutator.element(old.ref(), unsigned(i)));
    ASSERT_EQ(static_cast<bool>(element), is_copied(i)) << i;
    if (element) {
      EXPECT_EQ(w.id_of(element), i);
    }
  }
}

std::string copy_loop(const char* body, int step) {
  return detail::concat(R"(
    define void @main(ptr %thread, REF noalias %to, REF noalias %from, i64 %n) {
    entry:
      BEGIN
      %targets = getelementptr inbounds i8, REF %to, i64 16
      %sources = getelementptr inbounds i8, REF %from, i64 16
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %source = getelementptr inbounds REF, REF %sources, i64 %i
      %target = getelementptr inbounds REF, REF %targets, i64 %i
      )",
                        body, R"(
      %next = add nuw nsw i64 %i, )",
                        step, R"(
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret void
    })");
}

// Without ni:1 this is a memcpy, and with it a loop of vector stores.
TEST(LlvmTraps, EachLaneOfAVectorisedCopyHasItsBarrier) {
  expect_barriers_in_copy(copy_loop("%v = load REF, REF %source\nstore REF %v, REF %target", 1),
                          "store <2 x ptr addrspace(1)>", [](int) { return true; });
}

TEST(LlvmTraps, EachLaneOfAMaskedStoreHasItsBarrier) {
  const std::string text = copy_loop(R"(
      %v = load <4 x REF>, REF %source, align 8
      call void @llvm.masked.store.v4p1.p1(<4 x REF> %v, REF %target, i32 8,
                                           <4 x i1> <i1 0, i1 1, i1 0, i1 1>))",
                                     4);
  expect_barriers_in_copy(
      text + "\ndeclare void @llvm.masked.store.v4p1.p1(<4 x REF>, REF, i32, <4 x i1>)",
      "@llvm.masked.store", [](int i) { return i % 2 == 1; });
}

TEST(LlvmTraps, EachMemberOfAStoredStructHasItsBarrier) {
  for (const World::O2 o2 : {World::O2::kNever, World::O2::kBefore}) {
    World w;
    const Address main = w.compile(R"(
      define void @main(ptr %thread, REF %old, REF %young) {
        BEGIN
        %slots = insertvalue {[3 x REF], i64} {[3 x REF] zeroinitializer, i64 9}, REF %young, 0, 1
        %place = getelementptr i8, REF %old, i64 FIRST
        store {[3 x REF], i64} %slots, REF %place
        ret void
      })",
                                   o2);
    const Root old(w.heap, w.new_pair(0));
    w.heap.collect();
    const Ref young = w.new_pair(7);
    w.call<void>(main, old.value(), young);
    w.heap.collect_young();
    EXPECT_EQ(w.id_of(w.mutator.load_ref(old.ref(), w.second)), 7);
    EXPECT_EQ(w.id_of(old.ref()), 9);
  }
}

// `text` takes a pair's first reference and clears its slot, while marking runs.
void expect_old_value_is_logged(const std::string& text) {
  for_each_pipeline(moving_heap(RefEncoding::kRaw, Barrier::kG1), [&](World& w, World::O2 o2) {
    const Address main = w.compile(text, o2);
    const Root holder(w.heap, w.new_pair(0));
    w.mutator.store(holder, w.first, w.new_pair(7));
    const Root weak(w.heap, w.mutator.make_weak(w.mutator.load(holder.ref(), w.first)));
    w.heap.start_marking();
    const Root taken(w.heap, w.call<Value>(main, holder.value()));
    w.heap.finish_marking();
    EXPECT_EQ(w.mutator.weak_get(weak.ref()), taken.value());
  });
}

// Before lowering nothing reads the thread, so LLVM would drop the parameter.
TEST(LlvmTraps, AFunctionThatOnlyStoresKeepsItsThreadAndLogs) {
  expect_old_value_is_logged(R"(
    define internal void @clear(ptr %thread, REF %pair) noinline {
      BEGIN
      %slot = getelementptr i8, REF %pair, i64 FIRST
      store REF null, REF %slot
      ret void
    }
    define REF @main(ptr %thread, REF %pair) {
      %slot = getelementptr i8, REF %pair, i64 FIRST
      %taken = load REF, REF %slot
      call void @clear(ptr %thread, REF %pair)
      ret REF %taken
    })");
}

// LLVM makes a memset of this store, in spite of ni:1, since the struct has padding.
TEST(LlvmTraps, AClearedStructKeepsItsBarriers) {
  expect_old_value_is_logged(R"(
    define REF @main(ptr %thread, REF %pair) {
      BEGIN
      %slot = getelementptr i8, REF %pair, i64 FIRST
      %taken = load REF, REF %slot
      store {REF, REF, REF, i32} zeroinitializer, REF %slot
      ret REF %taken
    })");
}

// Neither the poll nor the load of what its interrupt writes may leave the loop.
TEST(LlvmTraps, APollStaysInItsLoop) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define REF @main(ptr %thread, REF %pair, ptr noalias %started, ptr %stop) {
      entry:
        BEGIN
        store atomic i8 1, ptr %started release, align 1
        br label %loop
      loop:
        call void @weir.poll()
        %is.done = load i1, ptr %stop
        br i1 %is.done, label %done, label %loop
      done:
        ret REF %pair
      })",
                                   o2);
    std::atomic<bool> has_started = false;
    bool stop = false;
    const Root pair(w.heap, w.new_pair(7));
    const std::jthread other([&] {
      while (!has_started) std::this_thread::yield();
      w.heap.collect();
      w.mutator.interrupt([&](Mutator&) { stop = true; });
    });
    const auto result = w.call<Value>(main, pair.value(), &has_started, &stop);
    EXPECT_EQ(result, pair.value());
  });
}

// A weak load that was merged with an earlier one would keep the object, and never see it cleared.
TEST(LlvmTraps, AWeakLoadIsNotMergedAcrossAnAllocation) {
  HeapOptions options = moving_heap();
  options.stress.collect_every = 1;
  for_each_pipeline(options, [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define i64 @main(ptr %thread, REF %holder, REF %dying) {
        BEGIN
        %slot = getelementptr i8, REF %holder, i64 WEAK
        call void @weir.store.weak(REF %slot, REF %dying)
        call REF @weir.try_allocate_array(ptr @Bytes, i64 1)
        %before = call REF @weir.load.weak(REF %slot)
        %was = icmp ne REF %before, null
        br i1 %was, label %drop, label %too.early
      too.early:
        ret i64 2
      drop:
        call void @weir.keep_alive(REF %dying)
        call REF @weir.try_allocate_array(ptr @Bytes, i64 1)
        %after = call REF @weir.load.weak(REF %slot)
        %is = icmp ne REF %after, null
        %result = zext i1 %is to i64
        ret i64 %result
      })",
                                   o2);
    const Root holder(w.heap, w.new_pair(0));
    const Ref dying = w.new_pair(7);
    EXPECT_EQ(w.call(main, holder.value(), dying), 0);
  });
}

}  // namespace
}  // namespace weir::test
