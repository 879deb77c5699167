// Frames that another back end has laid out, and weir_call_runtime.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <link.h>
#include <sys/mman.h>

#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "tests/capi/fixture.h"
#include "tests/capi/own_frames.h"
#include "tests/frames/stepper.h"

namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using weir::test::Unwound;

template <class T>
std::uint64_t word_of(T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

using Callee = std::function<std::uint64_t()>;
std::uint64_t run_callee(weir_thread* /*thread*/, const Callee* callee) { return (*callee)(); }

struct Escape {};

// The parameter is the index of the frame under test.
class OwnFrame : public CApi, public testing::WithParamInterface<std::size_t> {
 protected:
  static constexpr std::size_t kMemoryBytes = 16384;
  // What the frame under test and its caller, whose cells hold 1 and 10, add to a result.
  static constexpr std::uint64_t kInner = 2, kOuter = 20;

  void SetUp() override {
    open({.struct_size = sizeof(weir_heap_options), .flags = WEIR_HEAP_STRESS});
    describe_own_frame(&frame(), weir_heap_config(heap), &described);
    bytes.assign(frame().code, frame().code + frame().offsets->end);

    ASSERT_OK(weir_code_space_new(heap, 1 << 20, &space));
    own_description caller;
    describe_own_frame(&caller_frame(), weir_heap_config(heap), &caller);
    ASSERT_OK(weir_load_code(space, &caller.code, nullptr, &outer));
  }
  void TearDown() override {
    weir_registration_free(inner);
    munmap(memory, kMemoryBytes);
    weir_loaded_code_free(outer);
    weir_code_space_free(space);
    CApi::TearDown();
  }

  static const own_frame& frame() { return own_frames[GetParam()]; }
  static const own_frame& caller_frame() { return own_frames[(GetParam() + 1) % OWN_FRAME_COUNT]; }

  weir_status register_inner() {
    mprotect(memory, kMemoryBytes, PROT_READ | PROT_WRITE);
    std::ranges::copy(bytes, memory);
    mprotect(memory, kMemoryBytes, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(reinterpret_cast<char*>(memory),
                            reinterpret_cast<char*>(memory) + kMemoryBytes);
    described.code.start = memory;
    return weir_register_code(heap, &described.code, &inner);
  }

  void make_cells() {
    roots[0] = make_pair(1);
    roots[1] = make_pair(10);
  }

  // outer calls inner, which calls weir_call_runtime(function, thread, first, second).
  weir_status try_call(std::uint64_t function, std::uint64_t first, std::uint64_t second = 0) {
    if (roots[0] == nullptr) make_cells();
    const plain_call leave = {
        word_of(weir_call_runtime), {function, word_of(thread), first, second}, 48};
    const plain_call enter = {
        word_of(memory),
        {word_of(thread), word_of(std::exchange(roots[0], {})), word_of(&leave)},
        160};
    const std::uint64_t arguments[] = {word_of(thread), word_of(std::exchange(roots[1], {})),
                                       word_of(&enter)};
    return weir_call(thread, weir_loaded_code_start(outer), arguments, 3, &result);
  }
  std::uint64_t call(const Callee& callee) {
    EXPECT_EQ(try_call(word_of(run_callee), word_of(&callee)), WEIR_OK) << weir_last_error();
    return result;
  }
  std::uint64_t collect_and_give(std::uint64_t word) {
    EXPECT_EQ(weir_collect(heap), WEIR_OK);
    EXPECT_EQ(weir_collect(heap), WEIR_OK);
    return word;
  }
  void expect_an_exception_to_pass() {
    const Callee callee = [&]() -> std::uint64_t {
      collect_and_give(0);
      throw Escape{};
    };
    EXPECT_EQ(try_call(word_of(run_callee), word_of(&callee)), WEIR_EXCEPTION);
    EXPECT_EQ(call([&] { return collect_and_give(300); }), 300 + kInner + kOuter);
  }

  // Runs `visit` for each frame.
  void walk(std::function<void(const weir_stack_frame&)> visit) {
    const auto each = [](void* context, const weir_stack_frame* shown) {
      (*static_cast<decltype(visit)*>(context))(*shown);
      return true;
    };
    ASSERT_OK(weir_walk(thread, nullptr, each, &visit));
  }

  weir::test::Steps unwind_at_each_step(std::span<const std::uint8_t> code) {
    make_cells();  // which would take minutes in steps
    return weir::test::unwind_at_each_step(
        code, [&] { EXPECT_EQ(call([] { return 5; }), 5 + kInner + kOuter); });
  }

  own_description described{};
  std::vector<std::uint8_t> bytes;
  std::uint8_t* const memory = static_cast<std::uint8_t*>(
      mmap(nullptr, kMemoryBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  weir_registration* inner = nullptr;
  weir_code_space* space = nullptr;
  weir_loaded_code* outer = nullptr;
  std::uint64_t result = 0;
};

INSTANTIATE_TEST_SUITE_P(Each, OwnFrame, testing::Range<std::size_t>(0, OWN_FRAME_COUNT),
                         [](const auto& info) { return own_frames[info.param].name; });

TEST_P(OwnFrame, ACollectionUpdatesItsRegistersAndItsSlots) {
  ASSERT_OK(register_inner());
  EXPECT_EQ(call([&] { return collect_and_give(300); }), 300 + kInner + kOuter);
}

TEST_P(OwnFrame, AllocatesThroughAnEntryOrAStub) {
  ASSERT_OK(register_inner());
  const auto allocated = [&] { return reinterpret_cast<weir_ref>(result - kInner - kOuter); };
  std::uint64_t entry = 0;
  ASSERT_OK(weir_config_get(weir_heap_config(heap), "entries.allocate_array.address", &entry));
  const weir_type* array = nullptr;
  ASSERT_OK(weir_array_of(heap, pair, &array));
  ASSERT_OK(try_call(entry, word_of(weir_type_descriptor(array)), 7));
  EXPECT_EQ(weir_type_of(thread, allocated()), array);
  EXPECT_EQ(weir_array_length(thread, allocated()), 7U);

  const weir_recipe recipe = {sizeof recipe, "alloc", pair};
  weir_stub* stub = nullptr;
  ASSERT_OK(weir_stub_new(heap, &recipe, &stub));
  ASSERT_OK(try_call(word_of(weir_stub_function(stub)), 0));
  EXPECT_EQ(weir_type_of(thread, allocated()), pair);
  weir_stub_free(stub);
}

TEST_P(OwnFrame, Polls) {
  ASSERT_OK(register_inner());
  // The fixture's own allocations do not poll.
  std::uint64_t numbers = 0;
  Callee interrupt = [&] {
    collect_and_give(0);
    walk([&](const weir_stack_frame& shown) {
      std::uint64_t kept = 0;
      EXPECT_EQ(weir_frame_get(&shown, WEIR_LIVE_REF, 0, &kept), WEIR_OK);
      numbers += number_of(reinterpret_cast<weir_ref>(kept));
    });
    return 0;
  };
  const auto run = [](void* context, weir_thread*) { (*static_cast<Callee*>(context))(); };
  ASSERT_OK(weir_interrupt(thread, run, &interrupt));
  ASSERT_OK(try_call(word_of(weir_poll), 0));
  EXPECT_EQ(numbers, 11U);
}

TEST_P(OwnFrame, IsWalkedReadAndWritten) {
  ASSERT_OK(register_inner());
  std::vector<std::string> names;
  const auto visit = [&](const weir_stack_frame& shown) {
    names.emplace_back(shown.name, shown.name_bytes);
    if (shown.is_entered_from_c) return;
    const weir_location slot = described.live[1].location;
    const std::uint64_t other = word_of(make_pair(500));
    std::uint64_t word = 0;
    ASSERT_OK(weir_frame_read(&shown, slot, &word));
    EXPECT_EQ(number_of(reinterpret_cast<weir_ref>(word)), 1U);
    ASSERT_OK(weir_frame_write(&shown, slot, other));
    expect_invalid(weir_frame_read(&shown, {WEIR_ON_STACK, -4096}, &word), "has no word at");
  };
  const std::uint64_t sum = call([&] {
    walk(visit);
    return collect_and_give(0);
  });
  EXPECT_EQ(sum, 501 + kOuter);
  EXPECT_THAT(names, ElementsAre(frame().name, caller_frame().name));
}

TEST_P(OwnFrame, IsLandedIn) {
  // The pad is a place of its own, the return address, or its caller's.
  const std::pair<std::uint32_t, std::uint64_t> cases[] = {
      {frame().offsets->pad, 1000 + kInner}, {frame().offsets->returned, kInner}, {0, 1000}};
  for (const auto& [pad, added] : cases) {
    described.landing_offset = pad;
    ASSERT_OK(register_inner());
    EXPECT_EQ(call([&] { return weir_land_at_nearest_pad(thread, collect_and_give(300)); }),
              300 + added + kOuter);
    weir_registration_free(std::exchange(inner, nullptr));
  }
}

weir_call_result add_kept(void* context, weir_thread* thread, const weir_stack_frame* frame,
                          weir_call_result result, bool /*is_landing*/) {
  std::uint64_t kept = 0;
  EXPECT_EQ(weir_collect(weir_thread_heap(thread)), WEIR_OK);
  EXPECT_EQ(weir_frame_get(frame, WEIR_LIVE_REF, 1, &kept), WEIR_OK);
  const weir_slot number =
      weir_field(reinterpret_cast<weir_ref>(kept), *static_cast<int*>(context));
  return {result.word + 7000 * *static_cast<std::uint64_t*>(number.address)};
}

TEST_P(OwnFrame, IsDeoptimisedAndThenReturnsOrPassesAnException) {
  ASSERT_OK(register_inner());
  const Callee returns = [&] {
    EXPECT_EQ(weir_deoptimize(heap, memory, add_kept, &number, nullptr), WEIR_OK);
    return collect_and_give(300);
  };
  EXPECT_EQ(call(returns), 300 + 7000 + kOuter);

  const Callee throws = [&]() -> std::uint64_t {
    returns();
    throw Escape{};
  };
  EXPECT_EQ(try_call(word_of(run_callee), word_of(&throws)), WEIR_EXCEPTION);
  EXPECT_EQ(call(returns), 300 + 7000 + kOuter);
}

TEST_P(OwnFrame, PassesAnExceptionWithRowsOrWithout) {
  for (const std::size_t row_count : {frame().state_count, std::size_t{0}}) {
    described.layout.row_count = row_count;
    ASSERT_OK(register_inner());
    expect_an_exception_to_pass();
    weir_registration_free(std::exchange(inner, nullptr));
  }
}

TEST_P(OwnFrame, UnwindsFromEveryInstruction) {
  ASSERT_OK(register_inner());
  const weir::test::Steps steps = unwind_at_each_step({memory, bytes.size()});
  EXPECT_TRUE(steps.visited(0, 1) &&
              steps.visited(described.rows[frame().state_count - 2].offset, frame().offsets->pad));
  EXPECT_EQ(steps.offsets(Unwound::kToMain).size(), steps.at.size());
}

TEST_P(OwnFrame, TheTrampolineUnwindsFromEveryInstruction) {
  ASSERT_OK(register_inner());
  Dl_info library{};
  ElfW(Sym)* symbol = nullptr;
  void* const start = dlsym(RTLD_DEFAULT, "weir_call_runtime");
  ASSERT_NE(dladdr1(start, &library, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT), 0);
  const weir::test::Steps steps =
      unwind_at_each_step({static_cast<const std::uint8_t*>(start), symbol->st_size});
  EXPECT_GT(steps.at.size(), 40U);
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), IsEmpty());
}

TEST_P(OwnFrame, IsSuspendedAndGoesOnInAnotherThread) {
  // The function keeps no thread, but must say so by naming a register that it leaves alone.
  const weir_live live[] = {
      described.live[0], described.live[1], {WEIR_LIVE_THREAD, {SP == 4 ? 15 : 28}}};
  described.map = {described.map.return_offset, 3, live};
  ASSERT_OK(register_inner());
  std::vector<std::byte> native(512 << 10);
  const weir_stack_options options = {sizeof options, "fiber", native.data(), native.size()};
  weir_stack* fiber = nullptr;
  ASSERT_OK(weir_stack_new(thread, &options, &fiber));

  // inner calls weir_transfer, whose status is 0, and the fiber ends in the stack that resumed it.
  const auto entry = [](void* code, weir_thread* first, std::uint64_t cell) {
    std::uint64_t resumer = 0, sum = 0;
    const Callee callee = [&] { return weir_transfer(first, weir_own_stack(first), 0, &resumer); };
    const plain_call leave = {word_of(weir_call_runtime),
                              {word_of(run_callee), word_of(first), word_of(&callee)}};
    const std::uint64_t arguments[] = {word_of(first), cell, word_of(&leave)};
    EXPECT_EQ(weir_call(first, code, arguments, 3, &sum), WEIR_OK);
    return weir_exit{reinterpret_cast<weir_stack*>(resumer), sum};
  };
  ASSERT_OK(weir_stack_restart(thread, fiber, entry, memory));
  ASSERT_OK(weir_transfer(thread, fiber, word_of(make_pair(21)), nullptr));
  collect_and_give(0);

  weir_park(thread);
  std::thread([&] {
    weir_thread* other = nullptr;
    ASSERT_OK(weir_attach(heap, "other", &other));
    EXPECT_EQ(weir_transfer(other, fiber, word_of(weir_own_stack(other)), &result), WEIR_OK);
    collect_and_give(0);
    weir_detach(other);
  }).join();
  weir_unpark(thread);
  EXPECT_EQ(result, 42U);
  collect_and_give(0);
  weir_stack_free(fiber);
}

// An allocation goes in after the prologue, and its cold part at the end.
TEST_P(OwnFrame, HoldsAFragmentThatCollectsAndUnwinds) {
  constexpr std::uint32_t kFirstArgument = SP == 4 ? 7 : 0;
  const weir_recipe recipe = {sizeof recipe, "alloc", pair};
  const weir_registers registers = {sizeof registers, kFirstArgument, 8, {}, 3U << 10};
  weir_fragment* fragment = nullptr;
  ASSERT_OK(weir_fragment_recipe(weir_heap_config(heap), &recipe, &registers, &fragment));
  const std::uint32_t hot = frame().offsets->ready;
  const auto hot_bytes = static_cast<std::uint32_t>(fragment->size_bytes[WEIR_HOT]);
  const std::uint32_t cold = frame().offsets->end + hot_bytes;
  bytes.insert(bytes.begin() + hot, hot_bytes, 0);
  bytes.resize(cold + fragment->size_bytes[WEIR_COLD]);
  ASSERT_OK(weir_fragment_place(fragment, &bytes[hot], &bytes[cold]));

  for (weir_unwind_row& row : described.rows) row.offset += row.offset > hot ? hot_bytes : 0;
  const weir_placement placement = {fragment, {hot, cold}};
  const weir_stack_map maps[] = {{described.map.return_offset + hot_bytes, 2, described.live},
                                 {cold + fragment->safepoint_offset, 2, described.live}};
  described.code.size_bytes = described.range.end = static_cast<std::uint32_t>(bytes.size());
  described.code.stack_maps = maps;
  described.code.stack_map_count = 2;
  described.code.landing_offsets = nullptr;
  described.code.placements = &placement;
  described.code.placement_count = 1;
  ASSERT_OK(register_inner());
  weir_fragment_free(fragment);

  // The call of inner has the only copy of its cell, which the allocation moves.
  const weir::test::Steps steps = unwind_at_each_step({memory, bytes.size()});
  EXPECT_TRUE(steps.visited(cold, bytes.size()));
  EXPECT_THAT(steps.offsets(Unwound::kWrongly), IsEmpty());
  EXPECT_THAT(steps.offsets(Unwound::kStopped), IsEmpty());
}

// A section as gimli writes it for Cranelift: one CIE, and one FDE with an absolute address.
std::vector<std::uint8_t> eh_frame_of(const weir_frame_state& state, const void* start,
                                      std::uint64_t size_bytes) {
  const auto column = [](std::uint32_t reg) -> std::uint32_t {
    return SP != 4 ? reg : reg == SP ? 7 : reg == FP ? 6 : reg;
  };
  constexpr std::uint8_t kReturnColumn = SP == 4 ? 16 : 30;
  std::vector<std::uint8_t> section = {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, kReturnColumn,
                                       0,  0, 0};
  const auto put = [&](std::uint64_t number, int count = 1) {
    for (int i = 0; i < count; i++) section.push_back(static_cast<std::uint8_t>(number >> 8 * i));
  };
  const auto save = [&](std::uint32_t where, std::int32_t offset) {
    put(0x05 | where << 8 | static_cast<std::uint32_t>(offset / -8) << 16, 3);  // offset_extended
  };
  put(36, 4);
  put(section.size(), 4);
  put(word_of(start), 8);
  put(size_bytes, 8);
  put(0x0c | column(state.cfa_register) << 8 | static_cast<std::uint32_t>(state.cfa_offset) << 16,
      3);
  save(kReturnColumn, state.return_address_offset);
  for (const auto [reg, offset] : std::span(state.saved, state.saved_count))
    save(column(reg), offset);
  section.resize(16 + 40 + 4);
  return section;
}

TEST_P(OwnFrame, PassesAnExceptionByItsOwnEhFrame) {
  std::vector<std::uint8_t> section = eh_frame_of(described.layout.at_calls, memory, bytes.size());
  // These rows would make an unwinder fail, if it got them.
  described.layout.row_count = 1;
  described.code.eh_frame = section.data();
  described.code.eh_frame_bytes = section.size() - 4;
  expect_invalid(register_inner(), "does not end with four bytes of 0");
  described.code.eh_frame_bytes = section.size();
  section[20] += 4;
  expect_invalid(register_inner(), "points to no CIE");
  section[20] -= 4;
  weir_loaded_code* loaded = nullptr;
  expect_invalid(weir_load_code(space, &described.code, nullptr, &loaded), "give the layouts rows");

  ASSERT_OK(register_inner());
  expect_an_exception_to_pass();
  weir_registration_free(std::exchange(inner, nullptr));
}

TEST_P(OwnFrame, IsRefusedWhenItCannotBeRight) {
  const auto expect_refused = [&](const char* cause, const auto& spoil) {
    describe_own_frame(&frame(), weir_heap_config(heap), &described);
    spoil(described.layout.at_calls);
    expect_invalid(register_inner(), cause);
    EXPECT_EQ(inner, nullptr);
  };
  const auto saving = [](const std::vector<weir_saved_register>& saved) {
    return [&saved](weir_frame_state& state) {
      state = {SP, 32, -8, static_cast<std::uint32_t>(saved.size()), saved.data()};
    };
  };
  expect_refused("neither sp nor callee-saved", [](auto& state) { state.cfa_register = 1; });
  expect_refused("does not exist", [](auto& state) { state.cfa_register = 99; });
  expect_refused("does not save it", [](auto& state) { state = {FP, 16, -8}; });
  expect_refused("cfa_offset -16", [](auto& state) { state.cfa_offset = -16; });
  expect_refused(SP == 4 ? "CFA + 0" : "return address",
                 [](auto& state) { state.return_address_offset = 0; });
  expect_refused("saved is NULL", [](auto& state) { state.saved = nullptr; });
  expect_refused("none at all", saving({{SP, -16}}));
  expect_refused("none at all", saving({{WEIR_VECTOR + 32, -16}}));
  expect_refused("CFA + -12", saving({{FP, -12}}));
  expect_refused("twice", saving({{FP, -16}, {FP, -24}}));
  expect_refused("two words at CFA + -8", saving({{FP, -8}}));
  expect_refused("out of order", [&](auto&) { described.rows[1].offset = 0; });
  expect_refused("neither sp nor", [&](auto&) { described.layout.locals_register = 1; });
  expect_refused("both a frame and a layout",
                 [&](auto&) { described.range.frame.size_bytes = 16; });
  expect_refused("struct_size", [&](auto&) { described.layout.struct_size = 0; });
}

TEST_P(OwnFrame, ListsOnlyItsLocalsAndItsArguments) {
  const weir_frame_state& state = described.layout.at_calls;
  weir_location& slot = described.live[1].location;
  if (frame().locals_register != state.cfa_register) {
    slot = {WEIR_INCOMING, 0};
    expect_invalid(register_inner(), "must count from the cfa_register");
    slot = {WEIR_ON_STACK, -8};
    return expect_invalid(register_inner(), "not an aligned word of the frame's locals");
  }
  slot.stack_offset = state.cfa_offset + state.saved[0].offset;
  expect_invalid(register_inner(), "not an aligned word of the frame's locals");

  // The word at the caller's sp, which that does not list.
  const weir_live live[] = {described.live[0],
                            {WEIR_LIVE_REF, {WEIR_ON_STACK, frame().slot_offset}},
                            {WEIR_LIVE_DATA, {WEIR_INCOMING, 0}}};
  described.map = {described.map.return_offset, 3, live};
  ASSERT_OK(register_inner());
  std::vector<std::uint64_t> words;
  const auto visit = [&](const weir_stack_frame& shown) {
    if (shown.is_entered_from_c) return words.push_back(*static_cast<std::uint64_t*>(shown.sp));
    ASSERT_OK(weir_frame_get(&shown, WEIR_LIVE_DATA, 0, &words.emplace_back()));
  };
  call([&] { return walk(visit), 0; });
  ASSERT_EQ(words.size(), 2U);
  EXPECT_EQ(words[0], words[1]);
}

struct TwoWords {
  std::uint64_t first, second;
};

// The callee uses nothing of the heap, so C++ may stand in for emitted code.
TEST_F(CApi, TheTrampolinePassesWordsAndDoublesBothWays) {
  open();
  const auto trampoline = reinterpret_cast<weir_function>(weir_call_runtime);
  const auto mix = +[](weir_thread*, int a, double x, int b, int c, float y, int d) {
    return a + 10 * b + 100 * c + 1000 * d + x + y;
  };
  using Mix = double (*)(decltype(mix), weir_thread*, int, double, int, int, float, int);
  EXPECT_EQ(reinterpret_cast<Mix>(trampoline)(mix, thread, 1, 0.5, 2, 3, 0.25F, 4), 4321.75);

  const auto both = +[](weir_thread* given) { return TwoWords{word_of(given), 9}; };
  const auto [first, second] =
      reinterpret_cast<TwoWords (*)(decltype(both), weir_thread*)>(trampoline)(both, thread);
  EXPECT_EQ(first, word_of(thread));
  EXPECT_EQ(second, 9U);
  ASSERT_OK(weir_collect(heap));
}

}  // namespace
