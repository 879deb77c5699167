// Habits of front ends that LLVM's optimiser, or its statepoints, would turn into corruption.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/llvm/world.h"

namespace weir::test {
namespace {

// LLVM makes a memcpy of the copy of a struct that has padding, in spite of ni:1.
TEST(LlvmFrontEnds, ACopiedStructKeepsItsBarriers) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define void @main(ptr %thread, REF %to, REF %from) {
        BEGIN
        %source = getelementptr i8, REF %from, i64 FIRST
        %target = getelementptr i8, REF %to, i64 FIRST
        %fields = load {REF, REF, REF, i32}, REF %source
        store {REF, REF, REF, i32} %fields, REF %target
        ret void
      })",
                                   o2);
    const Root old(w.heap, w.new_pair(0));
    w.heap.collect();
    Root young(w.heap, w.new_pair(9));
    w.mutator.store(young, w.second, w.new_pair(7));
    w.call<void>(main, old.value(), young.value());
    young.set(Value());
    w.heap.collect_young();
    EXPECT_EQ(w.id_of(w.mutator.load_ref(old.ref(), w.second)), 7);
    EXPECT_EQ(w.id_of(old.ref()), 9);
  });
}

// Likewise a memset, which would hide the old value from the marker.
TEST(LlvmFrontEnds, AClearedStructKeepsItsBarriers) {
  for_each_pipeline(moving_heap(RefEncoding::kRaw, Barrier::kG1), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define REF @main(ptr %thread, REF %pair) {
        BEGIN
        %slot = getelementptr i8, REF %pair, i64 FIRST
        %taken = load REF, REF %slot
        store {REF, REF, REF, i32} zeroinitializer, REF %slot
        ret REF %taken
      })",
                                   o2);
    const Root holder(w.heap, w.new_pair(0));
    w.mutator.store(holder, w.first, w.new_pair(7));
    const Root weak(w.heap, w.mutator.make_weak(w.mutator.load(holder.ref(), w.first)));
    w.heap.start_marking();
    const Root taken(w.heap, w.call<Value>(main, holder.value()));
    w.heap.finish_marking();
    EXPECT_EQ(w.mutator.weak_get(weak.ref()), taken.value());
  });
}

// The reference of an empty optional is whatever the register held, unless it is made null.
TEST(LlvmFrontEnds, AnUnsetMemberOfAStructIsNoGarbageToTheCollector) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define weak {REF, i1} @find(ptr %scratch, REF %pair) noinline {
        %place = getelementptr i8, REF %pair, i64 ID
        %id = load i64, REF %place
        store i64 %id, ptr %scratch
        %none = insertvalue {REF, i1} poison, i1 false, 1
        ret {REF, i1} %none
      }
      define REF @main(ptr %thread, ptr %scratch, REF %pair) {
        BEGIN
        %optional = call {REF, i1} @find(ptr %scratch, REF %pair)
        call void @collect(ptr %thread)
        %found = extractvalue {REF, i1} %optional, 0
        %is.found = extractvalue {REF, i1} %optional, 1
        %result = select i1 %is.found, REF %found, REF %pair
        ret REF %result
      })",
                                   o2);
    const Root pair(w.heap, w.new_pair(0));
    const std::uint64_t inside = pair.value().bits() + 16;
    pair.ref().at<std::uint64_t>(w.id.offset) = inside;
    std::uint64_t scratch = 0;
    const auto result = w.call<Value>(main, &scratch, pair.value());
    EXPECT_EQ(result, pair.value());
    EXPECT_EQ(w.id_of(pair.ref()), inside);
  });
}

// A plain call takes these from its callee, but a statepoint has only its own.
TEST(LlvmFrontEnds, ACallPassesArgumentsAsOnlyItsCalleeSays) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define weak i32 @sum(i8 signext %narrow, ptr swiftself %word) noinline {
        %a = sext i8 %narrow to i32
        %b = load i32, ptr %word
        %sum = add i32 %a, %b
        ret i32 %sum
      }
      define i32 @main(ptr %thread, i64 %wide, ptr %word) {
        %narrow = trunc i64 %wide to i8
        %sum = call i32 @sum(i8 %narrow, ptr %word)
        ret i32 %sum
      })",
                                   o2);
    std::int32_t word = 10;
    EXPECT_EQ(w.call<std::int32_t>(main, 0x12ffL, &word), 9);
  });
}

// If the store sank out of the loop, the buffer's owner could be finalised before it.
TEST(LlvmFrontEnds, NoAccessSinksPastKeepAlive) {
  World w;
  w.lower(R"(
    define void @main(ptr %thread, REF %owner, ptr %buffer, i64 %n) {
    entry:
      BEGIN
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      store i64 %i, ptr %buffer
      call void @weir.keep_alive(REF %owner)
      call REF @weir.try_allocate_array(ptr @Bytes, i64 1) nounwind
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, %n
      br i1 %more, label %loop, label %done
    done:
      ret void
    })",
          World::O2::kBefore);
  EXPECT_LT(w.optimized.find("store i64"), w.optimized.find("call void @weir.keep_alive"));
}

}  // namespace
}  // namespace weir::test
