// Dumps that emitted code asks for, or causes by filling the heap.
#include "src/dump/reader/analysis.h"
#include "stubs/builder.h"
#include "tests/dump/list_heap.h"
#include "weir/asmjit.h"

namespace weir::dump::test {
namespace {

constexpr bool kOnX64 = kHostIsa == Isa::kX64;
constexpr Reg host_register(std::uint32_t x64, std::uint32_t a64) {
  return Reg(kOnX64 ? x64 : a64);
}
constexpr Reg kArgument0 = host_register(7, 0);
constexpr Reg kArgument1 = host_register(6, 1);
constexpr Reg kResult = host_register(0, 0);
constexpr Reg kThread = host_register(15, 28);
constexpr Reg kList = host_register(3, 19);
constexpr Reg kCount = host_register(12, 20);
constexpr Reg kStackPointer = host_register(4, 31);

using Setting = std::tuple<DumpFormat, RefEncoding, Collector>;

class DumpFromEmittedCode : public testing::TestWithParam<Setting>, public ListHeap {
 public:
  DumpFromEmittedCode()
      : ListHeap({.max_bytes = 2 << 20,
                  .collector = std::get<Collector>(GetParam()),
                  .refs = std::get<RefEncoding>(GetParam()),
                  .workers = 1}) {
    holder.init(asmjit::Environment::host());
    holder.attach(&assembler);
    gc.emplace(
        assembler, heap.config(),
        EmitterOptions{.thread = kThread, .temps = {host_register(10, 9), host_register(11, 10)}});
    gc->begin_function("test", FrameInfo::with(16, {kThread, kList, kCount}));
    gc->builder().move(kThread, kArgument0);
  }

  std::uint64_t finish_and_run() {
    gc->leave();
    gc->end_function();
    Code code = gc->finish();
    code.attach(heap);
    return mutator.call(code.start(), mutator.thread());
  }

  const DumpOptions options{.format = std::get<DumpFormat>(GetParam())};
  asmjit::CodeHolder holder;
  std::conditional_t<kOnX64, asmjit::x86::Assembler, asmjit::a64::Assembler> assembler;
  std::optional<AsmjitEmitter> gc;
};

INSTANTIATE_TEST_SUITE_P(
    , DumpFromEmittedCode,
    testing::Values(Setting{DumpFormat::kRawHeap2, RefEncoding::kRaw, Collector::kThroughput},
                    Setting{DumpFormat::kRawHeap2, RefEncoding::kNanBox, Collector::kLowPause},
                    Setting{DumpFormat::kRawHeap1, RefEncoding::kCompressed, Collector::kLowPause},
                    Setting{DumpFormat::kHeapSnapshot, RefEncoding::kTagged,
                            Collector::kThroughput}),
    [](const auto& instance) {
      return concat(name_of(std::get<0>(instance.param)), "_",
                    name_of(std::get<1>(instance.param)));
    });

TEST_P(DumpFromEmittedCode, HasTheRegistersAndStackWordsOfItsCaller) {
  DumpRequest request{file, options};
  detail::Builder& ops = gc->builder();
  gc->allocate(kList, pair);
  ops.store({kStackPointer, 8}, kList);
  gc->allocate(kList, pair, {.live_refs = {Location::stack(8)}});
  gc->allocate(kCount, pair, {.live_refs = {kList, Location::stack(8)}});  // not listed below
  ops.move(kArgument0, kThread);
  ops.move(kArgument1, Address::of(&request).bits());
  gc->call_runtime(Address::of(&dump_from_code), {.live_refs = {kList, Location::stack(8)}});

  EXPECT_EQ(finish_and_run(), 1);
  ASSERT_TRUE(request.stats);
  EXPECT_EQ(request.stats->objects, 2);
  EXPECT_THAT(heap_lines(load_dump(file)),
              testing::IsSupersetOf({"stack of main: 3", "stack of main: 5"}));
}

TEST_P(DumpFromEmittedCode, AnAllocationThatFailsDumpsAllAndTheProgramGoesOn) {
  std::vector<DumpRequest> outcomes;
  const DumpOnExhaustion automatic(
      heap, file, options, [&](const DumpRequest& request) { outcomes.push_back(request); });

  // for (list = null, count = 0; fresh = allocate(); ++count) { fresh.cdr = list; list = fresh; }
  detail::Builder& ops = gc->builder();
  const Label again = gc->new_label();
  const Label is_full = gc->new_label();
  ops.move(kList, std::uint64_t{0});
  ops.move(kCount, std::uint64_t{0});
  gc->bind(again);
  gc->allocate(kResult, pair, {.live_values = {kList}, .on_failure = is_full});
  gc->store(kResult, cdr, kList, kFresh);
  gc->box(kList, kResult);
  ops.add(kCount, kCount, 1);
  ops.jump(again);

  // The list is dropped, which makes room.
  gc->bind(is_full);
  gc->allocate(kResult, pair);
  ops.move(kResult, kCount);

  const std::uint64_t count = finish_and_run();
  EXPECT_GT(count * pair.size_bytes(), heap.options().max_bytes / 2);
  ASSERT_EQ(outcomes.size(), 1);
  ASSERT_TRUE(outcomes[0].stats) << outcomes[0].error->what();
  EXPECT_EQ(outcomes[0].stats->objects, count);

  // Its one root was a register, and it is all one list.
  const Graph graph = load_dump(file);
  const DominatorTree tree = find_dominators(graph);
  const NodeIndex head = largest_retainers(graph, tree, 1).at(0);
  EXPECT_EQ(count_of_type(graph, "Pair"), count);
  EXPECT_EQ(tree.retained_bytes[head], count * graph.nodes[head].self_bytes);
  EXPECT_EQ(shortest_path(graph, head).at(0).group, "stack of main");
  EXPECT_EQ(heap.verify(), std::nullopt);
}

TEST(DumpAtExhaustion, HappensOnceUntilItIsRearmed) {
  ListHeap test({.max_bytes = 2 << 20, .workers = 1});
  std::optional<DumpOnExhaustion> automatic(std::in_place, test.heap, test.file);
  const auto fail_and_listen = [&] {
    testing::internal::CaptureStderr();
    while (test.push()) {
    }
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(fail_and_listen(), testing::StartsWith("weir: the heap is exhausted; dumped "));
  EXPECT_EQ(fail_and_listen(), "");

  std::filesystem::remove(test.file);
  std::filesystem::create_directory(test.file);
  automatic->rearm();
  EXPECT_THAT(fail_and_listen(), testing::HasSubstr("the dump failed: cannot write"));

  automatic->rearm();
  automatic.reset();
  EXPECT_EQ(fail_and_listen(), "");
  test.list.set(Ref());
  EXPECT_TRUE(test.push());
}

}  // namespace
}  // namespace weir::dump::test
