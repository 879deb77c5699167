// Programs in which LLVM, left to itself, would let a reference go stale in silence.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/llvm/seeds.h"
#include "tests/llvm/world.h"

namespace weir::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

// A narrow word, or the integer that a recipe computed, must not be what lives across a safepoint.
TEST(LlvmRelocation, ALoadedReferenceIsRelocatedBeforeItIsStoredAgain) {
  for (const RefEncoding refs : kEveryEncoding) {
    for_each_pipeline(moving_heap(refs), [](World& w, World::O2 o2) {
      const Address main = w.compile(R"(
        define internal REF @first(REF %value) alwaysinline {
          %pair = call REF @weir.unbox(REF %value)
          %slot = getelementptr i8, REF %pair, i64 FIRST
          %first = call REF @weir.load(REF %slot)
          ret REF %first
        }
        define void @main(ptr %thread, REF %value) {
          BEGIN
          %pair = call REF @weir.unbox(REF %value)
          %slot = getelementptr i8, REF %pair, i64 SECOND
          %first = call REF @first(REF %value)
          call void @collect(ptr %thread)
          call void @weir.store(REF %slot, REF %first)
          ret void
        })",
                                     o2);
      const Root holder(w.heap, w.new_pair(0));
      w.mutator.store(holder, w.first, w.new_pair(7));
      w.call<void>(main, holder.value());
      EXPECT_EQ(w.mutator.load(holder.ref(), w.second), w.mutator.load(holder.ref(), w.first));
      EXPECT_EQ(w.heap.verify(), std::nullopt);
    });
  }
}

// LLVM relocates nothing inside a struct.
TEST(LlvmRelocation, AStructThatLivesAcrossASafepointIsTakenApart) {
  for_each_pipeline(moving_heap(), [](World& w, World::O2 o2) {
    const Address main = w.compile(R"(
      %Two = type {i64, [1 x {REF}]}
      declare i32 @__gxx_personality_v0(...)
      define %Two @pass(ptr %thread, %Two %two) noinline {
        BEGIN
        call void @collect(ptr %thread)
        ret %Two %two
      }
      define REF @main(ptr %thread, REF %pair) personality ptr @__gxx_personality_v0 {
      entry:
        BEGIN
        %made = insertvalue %Two zeroinitializer, REF %pair, 1, 0, 0
        invoke void @collect(ptr %thread) to label %loop unwind label %pad
      loop:
        %two = phi %Two [%made, %entry], [%next, %counted], [%next, %counted]
        %passed = invoke %Two @pass(ptr %thread, %Two %two) to label %counted unwind label %pad
      counted:
        call void @collect(ptr %thread)
        %count = extractvalue %Two %passed, 0
        %more = add i64 %count, 1
        %next = insertvalue %Two %passed, i64 %more, 0
        call void @collect(ptr %thread)
        switch i64 %more, label %done [i64 1, label %loop
                                       i64 2, label %loop]
      done:
        %result = extractvalue %Two %two, 1, 0, 0
        ret REF %result
      pad:
        landingpad token cleanup
        ret REF null
      })",
                                   o2);
    const Root pair(w.heap, w.new_pair(7));
    const auto result = w.call<Value>(main, pair.value());
    EXPECT_EQ(result, pair.value());
  });
}

// A number, a Value, a Ref and an interior pointer are all live across the same collection.
TEST(LlvmRelocation, UnboxedPointersFollowTheirValue) {
  for (const RefEncoding refs :
       {RefEncoding::kTagged, RefEncoding::kNanBox, RefEncoding::kTagged32}) {
    for_each_pipeline(moving_heap(refs), [](World& w, World::O2 o2) {
      const Address main = w.compile(R"(
        define "weir-ref" REF @pass(ptr %thread, REF "weir-ref" %object) noinline {
          BEGIN
          call void @collect(ptr %thread)
          ret REF %object
        }
        define i64 @main(ptr %thread, REF %value, REF %number) {
          BEGIN
          %object = call REF @weir.unbox(REF %value)
          %id = getelementptr i8, REF %object, i64 ID
          %null = call REF @pass(ptr %thread, REF null)
          %same = call REF @pass(ptr %thread, REF %object)
          call void @collect(ptr %thread)
          %a = load i64, REF %id
          %again = getelementptr i8, REF %same, i64 ID
          %b = load i64, REF %again
          %c = ptrtoint REF %number to i64
          %d = ptrtoint REF %null to i64
          %ab = mul i64 %a, %b
          %cd = add i64 %c, %d
          %sum = add i64 %ab, %cd
          ret i64 %sum
        })",
                                     o2);
      EXPECT_EQ(w.call(main, w.mutator.box(w.new_pair(7)), Value(1000)), 1049);
    });
  }
}

// An undefined lane holds whatever its register did, and the collector reads it all the same.
TEST(LlvmRelocation, AVectorOfReferencesIsRelocatedWithNoUndefinedLane) {
  World w;
  const std::string text = R"(
    define void @main(ptr %thread, REF %a, REF %b) {
      BEGIN
      %one = insertelement <2 x REF> poison, REF %a, i64 0
      %two = insertelement <2 x REF> %one, REF %b, i64 1
      %four = shufflevector <2 x REF> %two, <2 x REF> undef, <4 x i32> <i32 1, i32 poison, i32 0, i32 3>
      call void @collect(ptr %thread)
      %new.b = extractelement <4 x REF> %four, i64 0
      %new.a = extractelement <4 x REF> %four, i64 2
      %slot = getelementptr i8, REF %new.a, i64 FIRST
      store REF %new.b, REF %slot
      ret void
    })";
  EXPECT_THAT(w.lower(text, World::O2::kNever)->text_of("main"),
              Not(ContainsRegex("poison|undef")));
  const Root a(w.heap, w.new_pair(1));
  const Ref b = w.new_pair(2);
  w.call<void>(w.compile(text, World::O2::kNever), a.value(), b);
  EXPECT_EQ(w.id_of(w.mutator.load_ref(a.ref(), w.first)), 2);
}

// LLVM takes a call of anything that has the name and type of a function of libc for a leaf.
TEST(LlvmRelocation, AFunctionWithANameOfLibcMayCollect) {
  World w;
  const Address main = w.compile(R"(
    define internal i32 @remove(ptr %thread) {
      BEGIN
      call void @collect(ptr %thread)
      ret i32 0
    }
    define REF @main(ptr %thread, REF %pair) {
      call i32 @remove(ptr %thread)
      ret REF %pair
    })",
                                 World::O2::kNever);
  const Root pair(w.heap, w.new_pair(7));
  const auto result = w.call<Value>(main, pair.value());
  EXPECT_EQ(result, pair.value());
}

// On AArch64, code generation would keep using the argument's register for such a result.
TEST(LlvmRelocation, NoFunctionStillPromisesToReturnItsArgument) {
  World w;
  const auto module = w.lower(R"(
    declare REF @pass(ptr, REF returned) "weir-runtime"
    define REF @main(ptr %thread, REF returned %pair) {
      BEGIN
      %once = call REF @pass(ptr %thread, REF %pair)
      %twice = call REF @main(ptr %thread, REF returned %once)
      ret REF %twice
    })",
                              World::O2::kNever, Isa::kA64);
  EXPECT_THAT(module->text(), Not(::testing::HasSubstr("returned")));
}

// As a front end writes it with no optimisation.
TEST(LlvmRelocation, AVariableWithDebugInformationLeavesItsAlloca) {
  World w;
  const Address main = w.compile(R"(
    define REF @main(ptr %thread, REF %pair) !dbg !3 {
      %variable = alloca REF
        #dbg_declare(ptr %variable, !5, !DIExpression(), !4)
      BEGIN, !dbg !4
      store REF %pair, ptr %variable, !dbg !4
      call void @collect(ptr %thread), !dbg !4
      %new = call REF @weir.allocate(ptr @Pair), !dbg !4
      %old = load REF, ptr %variable, !dbg !4
      %slot = getelementptr i8, REF %new, i64 FIRST, !dbg !4
      store REF %old, REF %slot, !dbg !4
      ret REF %new, !dbg !4
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "main", directory: "")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "main", file: !1, type: !DISubroutineType(types: !{}),
                                unit: !0, spFlags: DISPFlagDefinition)
    !4 = !DILocation(line: 1, scope: !3)
    !5 = !DILocalVariable(name: "variable", scope: !3, type: !DIBasicType(name: "ref", size: 64))
    )",
                                 World::O2::kNever);
  EXPECT_THAT(w.optimized, ::testing::HasSubstr("#dbg_declare"));
  EXPECT_EQ(w.id_of(w.mutator.load_ref(w.call<Ref>(main, w.new_pair(7)), w.first)), 7);
}

}  // namespace
}  // namespace weir::test
