// What lowering leaves out, and what it must not.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/llvm/seeds.h"
#include "tests/llvm/world.h"
#include "weir/testing/listing.h"

namespace weir::test {
namespace {

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) count++;
  return count;
}

// `body` follows the allocation of %new, whose slots are %first and %second.
std::string after_allocation(const std::string& body) {
  return R"(
    declare void @leaf() "gc-leaf-function"
    define REF @main(ptr %thread, REF %v, ptr %root, i1 %c) {
    entry:
      BEGIN
      %new = call REF @weir.try_allocate(ptr @Pair)
      %first = getelementptr i8, REF %new, i64 FIRST
      %second = getelementptr i8, REF %new, i64 SECOND
      %boxed = call REF @weir.box(REF %new, i64 0)
      )" +
         replaced(body, "STORE", "call void @weir.store(REF %first, REF %v)\n") + R"(
      ret REF %boxed
    })";
}

struct Counts {
  std::size_t cards;         // that are dirtied
  std::size_t zeroed_words;  // of the four fields

  bool operator==(const Counts&) const = default;
  friend void PrintTo(const Counts& counts, std::ostream* out) {
    *out << counts.cards << " cards, " << counts.zeroed_words << " zeroed words";
  }
};

class LlvmShape : public ::testing::Test {
 protected:
  Counts counts(const std::string& body) {
    const std::string text = w_.lower(after_allocation(body), World::O2::kNever)->text_of("main");
    return {count_of(text, "store volatile i8"), count_of(text, "store i64 0, ptr %")};
  }

  World w_{moving_heap(RefEncoding::kTagged)};
};

TEST_F(LlvmShape, AStoreThatFollowsTheAllocationHasNoBarrierAndNoZero) {
  EXPECT_EQ(counts(""), (Counts{0, 4}));
  EXPECT_EQ(counts("STORE"), (Counts{0, 3}));
  EXPECT_EQ(counts("STORE store REF %v, REF %second"), (Counts{0, 2}));
  EXPECT_EQ(counts("%id = getelementptr i8, REF %new, i64 ID\nstore double 1.0, REF %id"),
            (Counts{0, 3}));
  EXPECT_EQ(counts(R"(%failed = icmp eq REF %new, null
                      br i1 %failed, label %no, label %yes
                      no: ret REF null
                      yes: STORE)"),
            (Counts{0, 3}));
}

TEST_F(LlvmShape, AWordIsZeroedUnlessAllOfItIsSurelyWrittenBeforeItCanBeRead) {
  const Counts zeroed{0, 4};
  EXPECT_EQ(counts("%id = getelementptr i8, REF %new, i64 ID\nstore i32 1, REF %id"), zeroed);
  EXPECT_EQ(counts("%id = getelementptr i8, REF %new, i64 ID\nstore i64 undef, REF %id"), zeroed);
  EXPECT_EQ(counts("load REF, REF %first\nSTORE"), zeroed);
  EXPECT_EQ(counts("call void @weir.copy_slots(REF %second, REF %first, i64 1)\nSTORE"), zeroed);
  EXPECT_EQ(counts("call void @leaf()\nSTORE"), zeroed);
  EXPECT_EQ(counts("br i1 %c, label %yes, label %no\nyes: STORE br label %no\nno:"), zeroed);
}

TEST_F(LlvmShape, AnObjectIsNotFreshAfterASafepointAnEscapeOrAMerge) {
  const Counts barrier{1, 4};
  EXPECT_EQ(counts("call void @weir.poll()\nSTORE"), barrier);
  EXPECT_EQ(counts("call REF @weir.clone(REF %new)\nSTORE"), barrier);
  EXPECT_EQ(counts("call void @collect(ptr %thread)\nSTORE"), barrier);
  EXPECT_EQ(counts("call void @weir.store_root(ptr %root, REF %boxed)\nSTORE"), barrier);
  EXPECT_EQ(counts("ptrtoint REF %new to i64\nSTORE"), barrier);
  EXPECT_EQ(counts("br label %loop\nloop: STORE call void @weir.poll()\n"
                   "br i1 %c, label %loop, label %done\ndone:"),
            barrier);
  // The first store publishes the object.
  EXPECT_EQ(
      counts("%old = call REF @weir.unbox(REF %v)\n%slot = getelementptr i8, REF %old, i64 8\n"
             "store REF %boxed, REF %slot\nSTORE"),
      (Counts{2, 4}));
}

TEST_F(LlvmShape, ANullOrANumberDirtiesNoCard) {
  const auto cards = [&](const char* store) {
    return counts(detail::concat("call void @weir.poll()\n", store, ", REF %first")).cards;
  };
  EXPECT_EQ(cards("store REF %v"), 1);
  EXPECT_EQ(cards("store REF null"), 0);
  EXPECT_EQ(cards("store REF inttoptr (i64 2 to REF)"), 0);
  EXPECT_EQ(cards("store REF inttoptr (i64 4097 to REF)"), 1);
  EXPECT_EQ(cards("%n = call REF @weir.number(i64 2)\nstore REF %n"), 0);
}

// Neither qemu nor x86-64 would show that the fence came first.
TEST_F(LlvmShape, OnAArch64TheFenceFollowsTheStoresThatReplaceZeros) {
  const std::string text =
      w_.lower(after_allocation("STORE store REF %v, REF %second"), World::O2::kNever, Isa::kA64)
          ->text_of("main");
  EXPECT_EQ(count_of(text, "@llvm.aarch64.dmb(i32 10)"), 1);
  const std::size_t fence = text.find("@llvm.aarch64.dmb");
  // The TLAB's top, the header, two zeros and two fields.
  EXPECT_EQ(count_of(text.substr(0, fence), "store i64"), 6);
  EXPECT_EQ(count_of(text.substr(fence), "store "), 0);
}

// No run on x86-64 shows that LLVM was free to hoist, split or reorder one of these.
TEST(LlvmSharedMemory, IsReachedOnlyByVolatileAccesses) {
  World w(moving_heap(RefEncoding::kCompressed, Barrier::kG1));
  const auto module = w.lower(R"(
    define void @main(ptr %thread, REF %a, REF %b, i64 %n) {
      BEGIN
      call void @weir.poll()
      %weak = call REF @weir.load.weak(REF %a)
      call void @weir.store(REF %b, REF %weak)
      call void @weir.copy_slots(REF %a, REF %b, i64 %n)
      call void @weir.fill_slots(REF %a, i64 %n, REF %b)
      %copy = call REF @weir.clone(REF %a)
      ret void
    })",
                              World::O2::kNever);
  const std::string text = module->text_of("main");
  EXPECT_GT(count_of(text, "load volatile i8"), 5);
  EXPECT_EQ(count_of(text, " load "), count_of(text, " load volatile "));
  EXPECT_EQ(count_of(text, " store "), count_of(text, " store volatile "));
}

TEST(LlvmOptimizer, RemovesObjectsThatNothingReads) {
  for (const RefEncoding refs : kEveryEncoding) {
    World w(moving_heap(refs));
    const auto module = w.lower(R"(
      define i64 @main(ptr %thread, REF %v, i64 %n) {
        BEGIN
        %inner = call REF @weir.try_allocate(ptr @Pair)
        %array = call REF @weir.allocate_array(ptr @Array, i64 %n)
        %copy = call REF @weir.clone(REF %inner)
        %outer = call REF @weir.allocate(ptr @Pair)
        %first = getelementptr i8, REF %outer, i64 FIRST
        %boxed = call REF @weir.box(REF %inner, i64 0)
        call void @weir.store(REF %first, REF %boxed)
        ret i64 %n
      })",
                                World::O2::kBefore);
    EXPECT_THAT(module->text_of("main"), ::testing::Not(::testing::ContainsRegex("call|store")))
        << name_of(refs);
  }
}

TEST(LlvmOptimizer, SeesThroughATemporaryObjectAndAcrossAnAllocation) {
  World w;
  w.lower(R"(
    define REF @main(ptr %thread, REF %old) {
      BEGIN
      %slot = getelementptr i8, REF %old, i64 FIRST
      %before = call REF @weir.load(REF %slot)
      %temporary = call REF @weir.allocate(ptr @Pair)
      %place = getelementptr i8, REF %temporary, i64 FIRST
      call void @weir.store(REF %place, REF %before)
      %new = call REF @weir.allocate(ptr @Pair)
      %after = call REF @weir.load(REF %slot)
      %held = call REF @weir.load(REF %place)
      %first = getelementptr i8, REF %new, i64 FIRST
      %second = getelementptr i8, REF %new, i64 SECOND
      call void @weir.store(REF %first, REF %after)
      call void @weir.store(REF %second, REF %held)
      ret REF %new
    })",
          World::O2::kBefore);
  EXPECT_EQ(count_of(w.optimized, "= load "), 1);
  EXPECT_EQ(count_of(w.optimized, "@weir.allocate(ptr nonnull @Pair)"), 1);
}

TEST(LlvmOptimizer, KeepsTheTypesOfTwoAllocationsConstant) {
  World w;
  const Address main = w.compile(R"(
    define REF @main(ptr %thread, i1 %c) {
      BEGIN
      br i1 %c, label %yes, label %no
    yes:
      %array = call REF @weir.allocate_array(ptr @Array, i64 3)
      br label %done
    no:
      %bytes = call REF @weir.allocate_array(ptr @Bytes, i64 3)
      br label %done
    done:
      %either = phi REF [%array, %yes], [%bytes, %no]
      ret REF %either
    })",
                                 World::O2::kBefore);
  EXPECT_EQ(&w.heap.type_of(w.call<Ref>(main, 1L)), &w.array);
  EXPECT_EQ(&w.heap.type_of(w.call<Ref>(main, 0L)), &w.bytes);
}

// The instructions up to the first return, with a card table that needs no base.
TEST(LlvmCode, AStoreIsAsShortAsTheEmitters) {
  const VmConfig config(VmSpec{});
  for (const auto& [isa, count] : {std::pair{Isa::kX64, 4}, {Isa::kA64, 3}}) {
    TextModule module(R"(
      define void @main(ptr %thread, REF %object, REF %value) {
        call void @weir.use_thread(ptr %thread)
        %slot = getelementptr i8, REF %object, i64 16
        store REF %value, REF %slot
        ret void
      })",
                      isa);
    ir::prepare(*module, config);
    ir::lower(*module, config);
    const std::vector<std::uint8_t> code = module.compile().functions.at("main");
    EXPECT_EQ(testing::disassemble(code, isa).size(), count + 1)
        << testing::listing(code, {.isa = isa});
  }
}

}  // namespace
}  // namespace weir::test
