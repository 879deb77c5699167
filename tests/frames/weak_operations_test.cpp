// The operations on weak constants, run on every back end. A plain word stands in for the cell.
#include "tests/frames/compiler_fixture.h"

namespace weir::test {
namespace {

class WeakOperationsTest : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  WeakOperationsTest() : CellHeap(moving_heap_options(GetParam())) {}

  // `code` is a function of (Thread, Value) that gives 1 for a hit.
  void expect_hits_only_what_is_cached(const Code& code) {
    const Handle first = scope.hold(make_cell(1));
    const Value other = mutator.box(make_cell(2));
    const Value cached = first.value();
    const auto expect = [&](Value value, bool is_hit) {
      EXPECT_EQ(mutator.call<std::uint64_t>(code.start(), mutator.thread(), value), is_hit);
      EXPECT_EQ(mutator.is_cached(value, constant), is_hit);
    };
    EXPECT_THAT(logged_by([&] {
                  word = cached;
                  expect(cached, true);
                  expect(other, false);
                  expect(Value(cached.bits() ^ 1ULL << 40), false);
                  expect(Value(), false);
                  word = Value();
                  expect(cached, false);
                  expect(Value(), false);
                }),
                testing::IsEmpty());
  }

  // `code` is a function of (Thread) that gives the constant.
  void expect_loads_and_logs(const Code& code) {
    const auto load_both_ways = [&] {
      EXPECT_EQ(mutator.call<Value>(code.start(), mutator.thread()), word);
      EXPECT_EQ(mutator.load_weak_constant(constant), word);
    };
    const Ref object = make_cell(1);
    word = mutator.box(object);
    load_both_ways();
    EXPECT_EQ(logged_by(load_both_ways), std::vector(has_satb(GetParam().barrier) ? 2 : 0, object));
    word = Value();
    EXPECT_THAT(logged_by(load_both_ways), testing::IsEmpty());
  }

  Value word;
  const WeakConstant constant{Address::of(&word)};
  HandleScope scope{mutator};

 private:
  // Shows `action` a thread that is marking, and has an empty queue.
  std::vector<Ref> logged_by(const std::function<void()>& action) {
    const VmSpec& vm = *heap.config();
    std::array<Ref, 8> queue{};
    std::uint8_t is_marking = 1;
    std::uint64_t index = sizeof queue;
    Address buffer = Address::of(queue.data());
    const auto swap_state = [&] {
      if (!has_satb(vm.barrier)) return;
      const Address thread = mutator.thread().address();
      std::swap(is_marking, *(thread + vm.satb_active_offset).as<std::uint8_t>());
      std::swap(index, *(thread + vm.satb_index_offset).as<std::uint64_t>());
      std::swap(buffer, *(thread + vm.satb_buffer_offset).as<Address>());
    };
    swap_state();
    action();
    swap_state();
    return {queue.begin() + index / sizeof(Ref), queue.end()};
  }
};

class AssembledWeakOperations : public WeakOperationsTest {
 public:
  // A function of (Thread, ...).
  Code function(const std::function<void()>& body) {
    gc.begin_function("f", FrameInfo::with(0, {kThread}));
    gc.builder().move(kThread, kArgument[0]);
    body();
    gc.leave();
    gc.end_function();
    return load(gc);
  }

  const std::shared_ptr<Emitter> emitter =
      make_emitter(GetParam().tool, heap.config(), {.trash_temps = true});
  Emitter& gc = *emitter;
};
INSTANTIATE_TEST_SUITE_P(, AssembledWeakOperations, testing::ValuesIn(assembler_settings()),
                         setting_name);

TEST_P(AssembledWeakOperations, HitOnlyWhatIsCached) {
  expect_hits_only_what_is_cached(function([&] {
    const Label miss = gc.new_label();
    gc.builder().move(kResult, 0);
    gc.branch_unless_cached(kArgument[1], constant, miss);
    gc.builder().move(kResult, 1);
    gc.bind(miss);
  }));
}

TEST_P(AssembledWeakOperations, LoadAndLog) {
  expect_loads_and_logs(function([&] { gc.load_weak_constant(kResult, constant); }));
}

TEST_P(AssembledWeakOperations, RefuseBadOperandsAndEmitNothing) {
  const Label miss = gc.new_label();
  const WeakConstant odd(constant.cell() + 4);
  const auto refuses = [](const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); };
  EXPECT_THAT([&] { gc.load_weak_constant(kResult, {}); }, refuses("cell is null"));
  EXPECT_THAT([&] { gc.load_weak_constant(kResult, odd); }, refuses("not aligned"));
  EXPECT_THAT([&] { gc.branch_unless_cached(kResult, {}, miss); }, refuses("cell is null"));
  EXPECT_THAT([&] { gc.branch_unless_cached(kResult, odd, miss); }, refuses("not aligned"));
  EXPECT_THAT([&] { gc.branch_unless_cached({}, constant, miss); }, refuses("the value"));
  EXPECT_THAT([&] { gc.branch_unless_cached(kResult, constant, {}); }, refuses("no label"));
  gc.flush_cold_paths();
  EXPECT_THAT(gc.bytes(), testing::IsEmpty());
}

using CompiledWeakOperations = WeakOperationsTest;
INSTANTIATE_TEST_SUITE_P(, CompiledWeakOperations, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

TEST_P(CompiledWeakOperations, HitOnlyWhatIsCached) {
  Compiling<> c(heap.config());
  const Reg value = c.value();
  c.begin("f", {value});
  const Label miss = c.gc.new_label();
  const Reg is_hit = c.word(0);
  c.gc.branch_unless_cached(value, constant, miss);
  c.ops.move(is_hit, 1);
  c.gc.bind(miss);
  c.end(is_hit);
  expect_hits_only_what_is_cached(load(c.gc));
}

TEST_P(CompiledWeakOperations, LoadAndLog) {
  Compiling<> c(heap.config());
  c.begin("f");
  const Reg result = c.value();
  c.gc.load_weak_constant(result, constant);
  c.end(result);
  expect_loads_and_logs(load(c.gc));
}

}  // namespace
}  // namespace weir::test
