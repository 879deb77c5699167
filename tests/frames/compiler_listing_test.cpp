// What the Compiler's hot paths contain, judged on the disassembly for both ISAs.
#include "tests/frames/compiler_fixture.h"
#include "weir/testing/listing.h"

namespace weir::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::Not;

std::vector<std::string> disassemble(Isa isa, std::span<const std::uint8_t> bytes) {
  std::vector<std::string> lines;
  for (const auto& instruction : weir::testing::disassemble(bytes, isa)) {
    lines.push_back(instruction.mnemonic + " " + instruction.operands);
  }
  return lines;
}

auto uses_the_stack() { return ContainsRegex("sp|push|pop|call|bl "); }

struct Listing {
  std::vector<std::string> loop;
  std::vector<std::string> cold;
};

// A loop around `body(compiling, object, value)`, with `bystanders` more references live across it.
template <Isa kIsa>
Listing list_loop(const CellHeap& cells, std::size_t bystanders, const auto& body) {
  Compiling<kIsa> c(cells.heap.config());
  const Reg object = c.ref();
  const Reg value = c.value();
  const Reg count = c.word();
  c.begin("loop", {object, value, count});
  std::vector<Reg> held(bystanders);
  for (Reg& reg : held) c.gc.load(reg = c.value(), object, cells.next);

  const Label top = c.gc.new_label();
  const Label bottom = c.gc.new_label();
  c.gc.bind(top);
  body(c, object, value);
  c.ops.sub(count, count, 1);
  c.ops.branch(count, Cond::kNotEqual, 0, top);
  c.gc.bind(bottom);
  for (const Reg reg : held) c.ops.store({object}, reg);
  c.end(value);

  const std::vector<std::uint8_t> bytes = c.gc.bytes();
  const auto lines = [&](std::uint32_t begin, std::uint32_t end) {
    return disassemble(kIsa, std::span(bytes).subspan(begin, end - begin));
  };
  Listing listing{lines(c.gc.offset_of(top), c.gc.offset_of(bottom)), {}};
  for (const CodeRange& range : c.gc.info().ranges) {
    if (range.name == "loop.cold") listing.cold = lines(range.begin, range.end);
  }
  return listing;
}

class HotPaths : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  HotPaths() : CellHeap(moving_heap_options(GetParam())) {}

  template <Isa kIsa>
  void expect_no_stack_traffic(std::size_t bystanders) {
    SCOPED_TRACE(detail::concat(bystanders, " bystanders"));
    const Listing listing = list_loop<kIsa>(*this, bystanders, [&](auto& c, Reg object, Reg value) {
      const Reg fresh = c.ref();
      c.gc.allocate(fresh, cell);
      c.gc.store(fresh, next, value, kFresh);
      c.gc.box(value, fresh);
      c.gc.store(object, next, value);
      c.gc.poll();
    });
    EXPECT_THAT(listing.loop, Each(Not(uses_the_stack())));
    EXPECT_THAT(listing.cold, Contains(uses_the_stack()));
  }
};
INSTANTIATE_TEST_SUITE_P(, HotPaths, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

// With no pressure, with nearly every register taken, and with more references than registers.
TEST_P(HotPaths, OfABarrierAnAllocationAndAPollLeaveTheStackAlone) {
  for (const std::size_t bystanders : {0U, 7U, 40U}) expect_no_stack_traffic<Isa::kX64>(bystanders);
  for (const std::size_t bystanders : {0U, 20U, 60U})
    expect_no_stack_traffic<Isa::kA64>(bystanders);
}

TEST_P(HotPaths, OfAPollIsOneTestAndOneBranch) {
  const Listing listing = list_loop<Isa::kX64>(*this, 3, [](auto& c, Reg, Reg) { c.gc.poll(); });
  using testing::StartsWith;
  EXPECT_THAT(listing.loop,
              testing::ElementsAre(StartsWith("test byte"), StartsWith("jne"), StartsWith("sub"),
                                   StartsWith("test"), StartsWith("jne")));
}

// A store between ldaxr and stlxr may make the stlxr fail for ever.
TEST_P(HotPaths, OfAnExclusiveAccessHaveNoSpill) {
  const Listing listing = list_loop<Isa::kA64>(*this, 40, [&](auto& c, Reg object, Reg value) {
    std::vector<Reg> old(40);
    for (Reg& reg : old) {
      c.gc.compare_and_swap(reg = c.value(), Emitter::field(object, next), value, c.word(0),
                            kNotRef);
    }
    for (const Reg reg : old) c.ops.store({object}, reg);
  });
  int loops = 0;
  for (std::size_t i = 0; i < listing.loop.size(); ++i) {
    if (!listing.loop[i].starts_with("ldaxr")) continue;
    EXPECT_THAT(listing.loop.at(i + 3), testing::StartsWith("stlxr"));
    ++loops;
  }
  EXPECT_EQ(loops, 40);
  EXPECT_THAT(listing.loop, Contains(uses_the_stack()));
}

}  // namespace
}  // namespace weir::test
