// A CodeSpace: its shared thunks, its limit, and the reuse of its memory.
#include <thread>

#include "tests/frames/code_fixture.h"
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

class InASpace : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  InASpace() : CellHeap(moving_heap_options(GetParam())) {}

  // (Thread, Ref) gives a new cell that points to the Ref. All its slow paths run.
  std::shared_ptr<Emitter> wrapper(CodeSpace* in, void (*callee)(Thread) = collect_young) {
    auto gc = make_emitter(GetParam().tool, heap.config(), {.force_slow_paths = true, .space = in});
    gc->begin_function("wrap", FrameInfo::with(0, {kThread, kSaved[0]}));
    gc->builder().move(kThread, kArgument[0]);
    gc->builder().move(kSaved[0], kArgument[1]);
    gc->call_runtime(Address::of(callee), {.live_refs = {kSaved[0]}});
    gc->poll({.live_refs = {kSaved[0]}});
    gc->allocate(kResult, cell, {.live_refs = {kSaved[0]}});
    gc->box(kSaved[0], kSaved[0]);
    gc->store(kResult, next, kSaved[0]);
    gc->leave();
    gc->end_function();
    return gc;
  }
  Code compiled_wrapper(void (*callee)(Thread) = collect_young) {
    Compiling<> c(heap.config(), {.force_slow_paths = true, .space = &space});
    const Reg inner = c.ref(), outer = c.ref(), boxed = c.word();
    c.begin("compiled_wrap", {inner});
    c.gc.call_runtime({}, Address::of(callee), {c.gc.thread()});
    c.gc.poll();
    c.gc.allocate(outer, cell);
    c.gc.box(boxed, inner);
    c.gc.store(outer, next, boxed);
    c.end(outer);
    return load(c.gc);
  }
  void expect_wraps(const Code& code) {
    const Ref outer = mutator.call<Ref>(code.start(), mutator.thread(), make_cell(42));
    EXPECT_EQ(number_of(mutator.load_ref(outer, next)), 42U);
  }

  CodeSpace space;
};
INSTANTIATE_TEST_SUITE_P(, InASpace, testing::ValuesIn(assembler_settings()), setting_name);

TEST_P(InASpace, FunctionsShareOneCopyOfEachThunk) {
  const std::uint32_t alone_bytes = wrapper(nullptr)->finish().info().size_bytes;
  const Code first = load(*wrapper(&space));
  const std::uint64_t used_bytes = space.used_bytes();
  Code second = wrapper(&space)->finish();
  for (const CodeRange& range : second.info().ranges)
    EXPECT_THAT(range.name, testing::StartsWith("wrap"));
  EXPECT_LT(second.info().size_bytes, alone_bytes / 2);
  EXPECT_LT(space.used_bytes() - used_bytes, second.info().size_bytes + 72U);
  second.attach(heap);
  expect_wraps(first);
  expect_wraps(second);
}

TEST_P(InASpace, TheCompilerAndAnAssemblerEachGetThunksThatSuitThem) {
  const Code first = compiled_wrapper();
  const Code assembled = load(*wrapper(&space));
  const std::uint64_t used_bytes = space.used_bytes();
  const Code second = compiled_wrapper();
  EXPECT_LT(space.used_bytes() - used_bytes, 600U);
  for (const Code* code : {&first, &assembled, &second}) expect_wraps(*code);
}

TEST_P(InASpace, TwoHeapsEachGetTheirOwnThunks) {
  const Code own = load(*wrapper(&space));
  VmSpec spec = *heap.config();
  static int polls = 0;
  spec.entries.safepoint.address = Address::of(+[] { ++polls; });
  const auto gc =
      make_emitter(GetParam().tool, VmConfig(spec), {.force_slow_paths = true, .space = &space});
  const Label entry = gc->emit_callable({.recipe = Recipe::kPoll});
  const Code other = gc->finish();
  polls = 0;
  other.entry<void(Thread)>(gc->offset_of(entry))(mutator.thread());
  expect_wraps(own);
  EXPECT_EQ(polls, 1);
}

TEST_P(InASpace, ExceptionsUnwindThroughSharedThunks) {
  const Code assembled = load(*wrapper(&space, collect_and_throw));
  const Code compiled = compiled_wrapper(collect_and_throw);
  for (const Code* code : {&assembled, &compiled}) {
    EXPECT_THROW(mutator.call<Ref>(code->start(), mutator.thread(), make_cell(1)), Thrown);
    EXPECT_EQ(mutator.block().frame_link, nullptr);
  }
}

TEST_P(InASpace, BytesLoadAnyNumberOfTimesAndOutliveTheSpace) {
  std::vector<Code> copies;
  {
    CodeSpace brief;
    const auto gc = wrapper(&brief);
    gc->flush_cold_paths();
    for (int i = 0; i < 3; ++i) copies.emplace_back(gc->bytes(), gc->info()).attach(heap);
  }
  for (const Code& code : copies) expect_wraps(code);
}

TEST_P(InASpace, SelfContainedCodeLoadsToo) {
  Code code = wrapper(nullptr, collect_and_throw)->finish({.space = &space});
  EXPECT_GT(space.used_bytes(), code.info().size_bytes);
  code.attach(heap);
  EXPECT_THROW(mutator.call<Ref>(code.start(), mutator.thread(), make_cell(1)), Thrown);
  EXPECT_EQ(mutator.block().frame_link, nullptr);
}

TEST_P(InASpace, AFullSpaceLeavesTheEmitterAbleToTryAgain) {
  CodeSpace small(64 << 10);
  const Code first = load(*wrapper(&small));
  std::vector<Code> fillers;
  EXPECT_THROW(
      for (;;) fillers.emplace_back(returning(1), CodeInfo{}, CodeOptions{.space = &small}), Error);
  const auto gc = wrapper(&small);
  EXPECT_THROW(gc->finish(), Error);
  fillers.clear();
  expect_wraps(load(*gc));
}

TEST_P(InASpace, OnlyFinishFindsTheSpaceTooFullForAThunk) {
  CodeSpace small(64 << 10);
  Code filler(returning(1, small.max_bytes() - 8), {}, {.space = &small});
  Compiling<> c(heap.config(), {.space = &small});
  const Reg result = c.ref();
  c.begin("make");
  c.gc.allocate(result, cell);
  c.end(result);
  EXPECT_THAT([&] { c.gc.finish(); }, ThrowsMessage<Error>(HasSubstr("no room")));
  filler = {};
  const Code code = load(c.gc);
  EXPECT_EQ(&heap.type_of(mutator.call<Ref>(code.start(), mutator.thread())), &cell);
}

TEST_P(InASpace, MisuseIsRefused) {
  const auto refused = [](const auto& action, const char* why) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(why)));
  };
  CodeSpace other;
  const auto gc = wrapper(&space);
  refused([&] { gc->finish({.space = &other}); }, "another CodeSpace");
  refused([&] { Code::adopt(Address(4096), gc->info()); }, "cannot be adopted");
  CodeInfo edited = gc->info();
  edited.ranges.front().frame->cfa_offset += 16;
  refused([&] { Code(gc->bytes(), edited); }, "'wrap' was edited");
  refused([&] { Code(returning(1), {.links = edited.links}); }, "outside the code");
  Code code = load(*gc);
  EXPECT_TRUE(code.info().ranges.empty());
  refused([&] { code.attach(heap); }, "only once");
  const Isa foreign = kIsX64 ? Isa::kA64 : Isa::kX64;
  refused([&] { detail::make_asmjit_emitter(foreign, heap.config(), {.space = &space}); },
          "cannot hold");
  refused([] { CodeSpace(0); }, "max_bytes is 0");
  refused([] { CodeSpace(detail::kHostTraits.call_reach_bytes + 1); }, "as far as a call reaches");
}

TEST_P(InASpace, ThreadsThatNeedAThunkAtOnceGetTheSame) {
  CodeSpace alone;
  wrapper(&alone)->finish();
  std::array<Code, 4> codes;
  {
    std::vector<std::jthread> loaders;
    loaders.reserve(codes.size());
    for (Code& code : codes) loaders.emplace_back([&] { code = load(*wrapper(&space)); });
  }
  for (const Code& code : codes) expect_wraps(code);
  codes = {};
  EXPECT_EQ(space.used_bytes(), alone.used_bytes());
}

TEST(CodeSpaces, FillUpToTheLimitAndSaySo) {
  for (const std::uint64_t max_bytes : {64U << 10, 5U << 19}) {
    CodeSpace space(max_bytes);
    const auto load = [&](std::size_t size_bytes) {
      return Code(returning(7, size_bytes), {}, {.space = &space});
    };
    std::vector<Code> codes;
    try {
      for (;;) codes.push_back(load(1016));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::kExhausted);
      EXPECT_THAT(error.what(),
                  HasSubstr(detail::concat("no room for 1016 bytes: ", max_bytes, " of its")));
    }
    EXPECT_EQ(codes.size(), max_bytes / 1024);

    // One hole is enough, and so are two neighbours for a block of twice the size.
    const Address hole = codes[10].start();
    codes[10] = {};
    EXPECT_EQ((codes[10] = load(1016)).start(), hole);
    codes[10] = {};
    EXPECT_THROW(load(2040), Error);
    codes[11] = {};
    EXPECT_EQ(result_of(load(2040)), 7);

    codes.clear();
    EXPECT_EQ(space.used_bytes(), 0U);
    EXPECT_EQ(result_of(load(max_bytes - 8)), 7);
    EXPECT_THROW(load(max_bytes), Error);
  }
}

TEST(CodeSpaces, AreFilledByLargeBlocksToo) {
  for (const auto& [max_kib, block_kib] :
       {std::pair{2048U, 1028U}, {1536U, 600U}, {16384U, 520U}}) {
    CodeSpace space(max_kib << 10);
    const Code small(returning(1), {}, {.space = &space});
    std::vector<Code> codes(max_kib / 8 * 7 / (block_kib + 4));
    ASSERT_FALSE(codes.empty());
    for (Code& code : codes) code = Code(returning(2, block_kib << 10), {}, {.space = &space});
    EXPECT_EQ(result_of(codes.back()), 2);
  }
}

TEST(CodeSpaces, KeepTheChunkThatShortLivedCodeUses) {
  CodeSpace space(512 << 10);
  const auto load = [&](std::size_t size_bytes) {
    return Code(returning(1, size_bytes), {}, {.space = &space});
  };
  std::vector<Code> codes(512);  // two chunks
  for (Code& code : codes) code = load(200);
  for (std::size_t i = 0; i < codes.size(); i += 2) codes[i] = {};
  // A chunk that was dropped and made again would give the same address.
  const Address first = load(400).start();
  EXPECT_EQ(load(400).start(), first + 448);
}

TEST(CodeSpaces, AlignCodeForItsVectorConstants) {
  CodeSpace space;
  std::vector<Code> codes;
  for (std::size_t size_bytes = 8; size_bytes < 100; size_bytes += 8) {
    codes.emplace_back(returning(1, size_bytes), CodeInfo{}, CodeOptions{.space = &space});
    EXPECT_EQ(codes.back().start().bits() % 64, 0U);
  }
}

TEST(CodeSpaces, NeverIgnoreAFrameThatIsDescribedLater) {
  CodeSpace space;
  const Code bare(returning(1), {}, {.space = &space});
  try {
    const Code described = Code::adopt(bare.start(), with_frame("late"));
    EXPECT_TRUE(has_unwind_data(bare.start()));  // with a libgcc that needs no groups
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("'late' lies in a CodeSpace"));
  }
}

TEST(CodeSpaces, ReuseTheirMemoryForEver) {
  CodeSpace space(64 << 10);
  const Code kept(returning(1), {}, {.space = &space});
  std::array<Code, 8> recent;
  for (std::uint16_t i = 0; i < 3000; ++i) {
    Code& code = recent[i % recent.size()];
    code = Code(returning(i, 8 + i % 700), {}, {.space = &space});
    ASSERT_EQ(result_of(code), i);
  }
  EXPECT_EQ(result_of(kept), 1);
}

TEST(CodeSpaces, LoadNothingWithoutMemoryAndGiveAllBack) {
  StrictMapper mapper;
  {
    CodeSpace space(1 << 20, {.mapper = &mapper});
    const std::vector<std::uint8_t> bytes = returning(2);
    const CodeInfo info = with_frame("f");
    std::array<Code, 3> codes;
    for (Code& code : codes) {
      const std::uint64_t used_bytes = space.used_bytes();
      const auto known = names_known_to_gdb();
      const auto check = [&] {
        EXPECT_EQ(space.used_bytes(), used_bytes);
        EXPECT_EQ(names_known_to_gdb(), known);
        for (const Code& other : codes)
          EXPECT_TRUE(!other.start() || has_unwind_data(other.start()));
      };
      EXPECT_GT(fail_each_new([&] { code = Code(bytes, info, {.space = &space}); }, check), 5U);
      EXPECT_EQ(result_of(code), 2);
    }
  }
  EXPECT_EQ(mapper.mapped_bytes, 0U);
}

}  // namespace
}  // namespace weir::test
