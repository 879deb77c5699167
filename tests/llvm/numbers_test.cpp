// Under tags, the bits of a number may live across a safepoint. Those of a reference must not be
// used whole afterwards, and where lowering cannot tell which they are, the code does.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <csignal>

#include "tests/llvm/world.h"

namespace weir::test {
namespace {

constexpr const char* kFalseNumber = "weir: fatal: .*claimed kNotRef of a reference";

// `body` has the %bits of %value, and gives a %result.
std::string with_bits(std::string_view body) {
  return detail::concat(R"(
    declare i64 @echo(ptr, i64) "weir-runtime"
    define i64 @main(ptr %thread, REF %value, REF "weir-ref" %holder) {
    entry:
      BEGIN
      %first = getelementptr i8, REF %holder, i64 FIRST
      %id = getelementptr i8, REF %holder, i64 ID
      %bits = ptrtoint REF %value to i64
      )",
                        replaced(std::string(body), "COLLECT", "call void @collect(ptr %thread)"),
                        R"(
      ret i64 %result
    })");
}

// The program gives `result` for `number`, and aborts for a reference.
void expect_only_a_number_passes(World& w, const std::string& text, World::O2 o2, Value number,
                                 std::uint64_t result) {
  w.jit().define("echo", Address::of(+[](Thread, std::uint64_t word) { return word; }));
  const Address main = w.compile(text, o2);
  const Root holder(w.heap, w.new_pair(0));
  EXPECT_EQ(w.call(main, number, holder.ref()), result);
  EXPECT_DEATH(w.call(main, holder.value(), holder.ref()), kFalseNumber);
}

TEST(LlvmNumbersDeathTest, ArithmeticCrossesASafepointAndAReferenceDoesNot) {
  const std::string text = with_bits(R"(
      COLLECT
      %sum = add i64 %bits, 2
      %number = call REF @weir.number(i64 %sum)
      call void @weir.store(REF %first, REF %number)
      %stored = call REF @weir.load(REF %first)
      %result = ptrtoint REF %stored to i64)");
  for (const RefEncoding refs :
       {RefEncoding::kTagged, RefEncoding::kNanBox, RefEncoding::kTagged32}) {
    World w(moving_heap(refs));
    expect_only_a_number_passes(w, text, World::O2::kBefore, Value(40), 42);
  }
}

// At O2 the two casts become a mask.
TEST(LlvmNumbersDeathTest, ANarrowReferenceIsWholeIn32Bits) {
  for (const char* const between : {"COLLECT", ""}) {
    World w(moving_heap(RefEncoding::kTagged32));
    const std::string text =
        with_bits(detail::concat("%narrow = trunc i64 %bits to i32\n", between, R"(
      %result = zext i32 %narrow to i64
      %number = call REF @weir.number(i64 %result)
      call void @weir.store(REF %first, REF %number))"));
    expect_only_a_number_passes(w, text, World::O2::kBefore, Value(40), 40);
  }
}

// With no safepoint it is not stale, but its store would have no barrier.
TEST(LlvmNumbersDeathTest, UnchangedBitsInAVariableMakeNoReference) {
  World w(moving_heap(RefEncoding::kTagged));
  const std::string text = with_bits(R"(
      %variable = alloca i64
      store i64 %bits, ptr %variable
      %result = load i64, ptr %variable
      %number = call REF @weir.number(i64 %result)
      store REF %number, REF %first)");
  expect_only_a_number_passes(w, text, World::O2::kNever, Value(40), 40);
}

TEST(LlvmNumbersDeathTest, OnlyANumberIsStoredAsDataAfterASafepoint) {
  World w(moving_heap(RefEncoding::kNanBox));
  const std::string text = with_bits(R"(
      %double = bitcast i64 %bits to double
      COLLECT
      store double %double, REF %id
      %result = load i64, REF %id)");
  const auto bits = std::bit_cast<std::uint64_t>(-1.5);
  expect_only_a_number_passes(w, text, World::O2::kNever, Value(bits), bits);
}

// As written this is right for a reference too, but LLVM merges the two casts.
TEST(LlvmNumbersDeathTest, OnlyANumberIsPassedToTheRuntimeInBitsFromBeforeASafepoint) {
  World w(moving_heap(RefEncoding::kTagged));
  const std::string text = with_bits(R"(
      call i64 @echo(ptr %thread, i64 %bits)
      %again = ptrtoint REF %value to i64
      %result = call i64 @echo(ptr %thread, i64 %again))");
  expect_only_a_number_passes(w, text, World::O2::kBefore, Value(40), 40);
}

// A Value that is no reference may hold a native pointer.
TEST(LlvmNumbersDeathTest, OnlyANativePointerIsFollowedAcrossASafepoint) {
  World w(moving_heap(RefEncoding::kTagged));
  const std::string text = with_bits(R"(
      %address = and i64 %bits, -8
      %start = inttoptr i64 %address to ptr
      br label %loop
    loop:
      %cursor = phi ptr [%start, %entry], [%next, %loop]
      COLLECT
      %result = load i64, ptr %cursor
      %next = getelementptr i64, ptr %cursor, i64 1
      %is.zero = icmp eq i64 %result, 0
      br i1 %is.zero, label %loop, label %done
    done:)");
  const std::array<std::uint64_t, 2> words{0, 7};
  expect_only_a_number_passes(w, text, World::O2::kBefore, Value(Address::of(&words).bits() | 2),
                              7);
}

TEST(LlvmNumbersDeathTest, CheckFactsTestsEveryNumber) {
  World w(moving_heap(RefEncoding::kTagged));
  w.lower_options.check_facts = true;
  const std::string text = with_bits(R"(
      %result = mul i64 %bits, 3
      call REF @weir.number(i64 %result))");
  expect_only_a_number_passes(w, text, World::O2::kNever, Value(4), 12);
}

TEST(LlvmNumbersDeathTest, AFunctionWithNoThreadTraps) {
  World w(moving_heap(RefEncoding::kTagged));
  const Address main = w.compile(R"(
    define REF @main(ptr %unnamed.thread, REF %value) {
      %bits = ptrtoint REF %value to i64
      %number = call REF @weir.number(i64 %bits)
      ret REF %number
    })",
                                 World::O2::kNever);
  EXPECT_EQ(w.call<Value>(main, Value(40)), Value(40));
  EXPECT_EXIT(w.call(main, w.mutator.box(w.new_pair(0))),
              ::testing::KilledBySignal(kHostIsa == Isa::kX64 ? SIGILL : SIGTRAP), "");
}

TEST(LlvmNumbers, TheTagOfAReferenceOutlivesASafepoint) {
  World w(moving_heap(RefEncoding::kNanBox));
  const Address main = w.compile(with_bits(R"(
      COLLECT
      %result = lshr i64 %bits, 48
      store i64 %result, REF %id)"),
                                 World::O2::kBefore);
  const Root holder(w.heap, w.new_pair(0));
  EXPECT_EQ(w.call(main, holder.value(), holder.ref()), 0xfffc);
  EXPECT_EQ(w.id_of(holder.ref()), 0xfffc);
}

TEST(LlvmNumbers, ArithmeticWithNoSafepointHasNoTest) {
  World w(moving_heap(RefEncoding::kTagged));
  const auto module = w.lower(with_bits(R"(
      %result = add i64 %bits, 2
      %number = call REF @weir.number(i64 %result)
      store REF %number, REF %first
      store i64 %bits, REF %id)"),
                              World::O2::kNever);
  EXPECT_THAT(module->text_of("main"), ::testing::Not(::testing::HasSubstr("llvm.trap")));
}

}  // namespace
}  // namespace weir::test
