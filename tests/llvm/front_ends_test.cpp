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

TEST(LlvmFrontEnds, StructsCrossASafepointInMemoryAndInRegisters) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      define weak {REF, i64, i64} @swap(ptr %out, ptr %thread, REF %pair,
                                        ptr byval([4 x i64]) %in) noinline {
        BEGIN
        call void @collect(ptr %thread)
        %words = load [4 x i64], ptr %in
        store [4 x i64] %words, ptr %out
        store [4 x i64] zeroinitializer, ptr %in
        %result = insertvalue {REF, i64, i64} {REF poison, i64 5, i64 6}, REF %pair, 0
        ret {REF, i64, i64} %result
      }
      define REF @main(ptr %thread, REF %pair, ptr %out, ptr %in) {
        %result = call {REF, i64, i64} @swap(ptr %out, ptr %thread, REF %pair, ptr %in)
        %same = extractvalue {REF, i64, i64} %result, 0
        %last = extractvalue {REF, i64, i64} %result, 2
        %id = getelementptr i8, REF %pair, i64 ID
        store i64 %last, REF %id
        ret REF %same
      })",
                                   o2);
    const Root pair(w.heap, w.new_pair(0));
    std::array<std::uint64_t, 4> in{1, 2, 3, 4};
    std::array<std::uint64_t, 4> out{};
    const auto result = w.call<Value>(main, pair.value(), out.data(), in.data());
    EXPECT_EQ(result, pair.value());
    EXPECT_EQ(w.id_of(pair.ref()), 6);
    EXPECT_THAT(in, ::testing::ElementsAre(1, 2, 3, 4));
    EXPECT_EQ(out, in);
  });
}

// As a memcpy, this store would escape the checks.
TEST(LlvmFrontEnds, AStructCopiedToTheStackIsRefusedAfterOptimisationToo) {
  World w;
  const auto lower = [&] {
    w.lower(R"(
      declare void @opaque(ptr)
      define void @main(ptr %thread, REF %from) {
        %copy = alloca {REF, i32}
        BEGIN
        %fields = load {REF, i32}, REF %from
        store {REF, i32} %fields, ptr %copy
        call void @opaque(ptr %copy)
        ret void
      })",
            World::O2::kBefore);
  };
  EXPECT_THAT(lower, ::testing::ThrowsMessage<Error>(::testing::HasSubstr("in an alloca")));
}

// Unoptimised, the variable would give the old thread after the stack had moved to another.
TEST(LlvmFrontEnds, AMovableThreadInAVariableIsRefused) {
  World w;
  const std::string text = R"(
    define void @main(ptr "weir-movable-thread" %parameter) {
      %variable = alloca ptr
      store ptr %parameter, ptr %variable
      %thread = load ptr, ptr %variable
      BEGIN
      call void @collect(ptr %thread)
      call void @weir.poll()
      ret void
    })";
  EXPECT_THAT([&] { w.lower(text, World::O2::kNever); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("run mem2reg")));
  EXPECT_NO_THROW(w.lower(text, World::O2::kBefore));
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
