// With thousands of blocks coming and going, gdb and the unwinder know just those that are loaded,
// and the unwinder has few registrations to search.
#include <atomic>
#include <random>
#include <thread>

#include "jit/code/frame_groups.h"
#include "jit/code/loader_lock.h"
#include "jit/code/unwinders.h"
#include "tests/frames/code_fixture.h"
#include "tests/frames/compiler_fixture.h"

namespace {
// Weir makes these calls under a lock.
int registrations = 0;
std::size_t sections_registered = 0;
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
void __real___register_frame_info(const void* section, void* record);
void __real___register_frame_info_table(void** sections, void* record);
void* __real___deregister_frame_info(const void* section);

void __wrap___register_frame_info(const void* section, void* record) {
  ++registrations;
  __real___register_frame_info(section, record);
}
void __wrap___register_frame_info_table(void** sections, void* record) {
  ++registrations;
  for (void** section = sections; *section != nullptr; ++section) ++sections_registered;
  __real___register_frame_info_table(sections, record);
}
void* __wrap___deregister_frame_info(const void* section) {
  --registrations;
  return __real___deregister_frame_info(section);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace weir::test {
namespace {

// Two ranges, which the unwinder takes at their word.
CodeInfo halves(const std::string& name, std::uint32_t size_bytes) {
  const FrameLayout frame{.cfa_register = Reg(3)};
  return {.ranges = {{.name = name, .end = 8, .frame = frame},
                     {.name = name + ".cold", .begin = 8, .end = size_bytes, .frame = frame}}};
}

// Where the unwinder says that the range round `pc` begins.
Address range_start_for(Address pc) {
  std::array<Address, 3> bases{};
  return _Unwind_Find_FDE(pc.as<void>(), &bases) != nullptr ? bases[2] : Address();
}

class ManyBlocks : public testing::TestWithParam<bool> {
 public:
  Code load(std::uint16_t number, std::uint32_t size_bytes) {
    return {returning(number, size_bytes), halves(std::to_string(number), size_bytes), options};
  }

  CodeSpace space;
  const CodeOptions options = {.space = GetParam() ? &space : nullptr};
};
INSTANTIATE_TEST_SUITE_P(, ManyBlocks, testing::Bool(), [](const auto& in_space) {
  return in_space.param ? "in_a_space" : "plain";
});

TEST_P(ManyBlocks, AreKnownForJustAsLongAsTheyAreLoaded) {
  const auto known_before = names_known_to_gdb();
  std::mt19937 random(7);
  std::vector<Code> codes(1200);
  const auto check = [&](std::size_t i) {
    const Address start = codes[i].start();
    ASSERT_EQ(result_of(codes[i]), i);
    ASSERT_EQ(range_start_for(start + 4), start);
    ASSERT_EQ(range_start_for(start + (codes[i].info().size_bytes - 1)), start + 8);
  };
  for (int step = 1; step <= 9000; ++step) {
    const std::size_t i = random() % codes.size();
    const Address old_start = codes[i].start();
    codes[i] = {};
    ASSERT_TRUE(!old_start || !has_unwind_data(old_start + 4));
    // Now and then most of them go.
    if (step % 3000 > 2500) continue;
    const std::uint32_t most_bytes = step % 50 == 0 ? 40'000 : 1500;
    codes[i] =
        load(static_cast<std::uint16_t>(i), 16 + static_cast<std::uint32_t>(random() % most_bytes));
    ASSERT_NO_FATAL_FAILURE(check(i));
    if (step % 500 != 0) continue;

    auto expected = known_before;
    for (std::size_t j = 0; j < codes.size(); ++j) {
      if (!codes[j].start()) continue;
      ASSERT_NO_FATAL_FAILURE(check(j));
      expected[codes[j].start().bits()] = std::to_string(j);
      expected[codes[j].start().bits() + 8] = std::to_string(j) + ".cold";
    }
    ASSERT_EQ(names_known_to_gdb(), expected);
  }
  codes.clear();
  EXPECT_EQ(names_known_to_gdb(), known_before);
}

TEST_P(ManyBlocks, ShareRegistrationsThatAreCheapToReplace) {
  if (const auto lock = detail::lock_loader(); !detail::FrameGroups::suit_libgcc())
    GTEST_SKIP() << "this libgcc keeps its registrations in a tree";
  const int before = registrations;
  std::vector<Code> codes(10'000);  // three chunks
  sections_registered = 0;
  for (Code& code : codes) code = load(1, 200);
  EXPECT_LE(registrations - before, 2 + 3);
  EXPECT_LT(sections_registered / codes.size(), 100U);

  sections_registered = 0;
  codes.clear();
  EXPECT_EQ(registrations, before);
  EXPECT_LT(sections_registered, 2 * 10'000U);
}

[[noreturn]] void throw_thrown() { throw Thrown{}; }

TEST_P(ManyBlocks, LetAThreadUnwindThroughOneWhileItsNeighboursChange) {
  Heap heap({.max_bytes = 8 << 20, .workers = 1});
  const auto gc = make_emitter(Tool::kAsmjit, heap.config(), {.space = options.space});
  gc->begin_function("thrower", {});
  gc->call_leaf(Address::of(throw_thrown));
  gc->leave();
  gc->end_function();
  std::vector<Code> codes(300);
  for (Code& code : codes) code = load(1, 100);
  const Code thrower = gc->finish();

  std::atomic<int> catches = 0;
  const std::jthread catcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      try {
        thrower.entry<void()>()();
      } catch (const Thrown&) {
        ++catches;
      }
    }
  });
  while (catches == 0) std::this_thread::yield();
  // Twice through the chunk, so that the open group passes over the function.
  for (std::size_t i = 0; i < 4000; ++i) codes[i % codes.size()] = load(2, 500);
  EXPECT_EQ(result_of(codes.front()), 2);
}

TEST(ManyBlocksOutsideASpace, CanShareRegistrationsIfTheCompilerMadeThem) {
  CellHeap world({.max_bytes = 8 << 20, .workers = 1});
  Compiling<> c(world.heap.config());
  for (const char* name : {"first", "second"}) {
    const Reg result = c.ref();
    c.begin(name);
    c.gc.call_leaf({}, c.gc.new_call_site(Address::of(throw_thrown)), {});
    c.gc.allocate(result, world.cell);
    c.end(result);
  }
  EXPECT_TRUE(detail::UnwindTable::covers_all_of(c.gc.info()));
}

// libgcc looks only in the last registration that starts at or below the pc.
TEST(ManyBlocksAndOtherUnwindData, DoNotHideEachOther) {
  const Code below(returning(1, 16), halves("below", 16));
  const Code described(returning(2, 16), halves("described", 16));
  const Code bare(returning(3, 16), {});
  const Code above(returning(4, 16), halves("above", 16));
  const Code again = Code::adopt(described.start(), described.info());
  const Code by_the_program = Code::adopt(bare.start(), described.info());
  for (int round = 0; round < 2; ++round) {
    for (const Code* code : {&below, &described, &bare, &above})
      EXPECT_EQ(range_start_for(code->start() + 4), code->start());
  }
}

}  // namespace
}  // namespace weir::test
