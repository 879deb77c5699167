// The interpreter path is the specification, so its effects are pinned here to numbers worked out
// from the design, with no emitted code involved.

#include "weir/interpreter.h"

#include <array>
#include <vector>

#include "tests/emit/support.h"

namespace weir::testing {
namespace {

// A runtime of two regions of 1 KiB, with cards of 256 bytes. It is its own thread block.
struct ToyRuntime {
  static constexpr std::uint8_t kDirty = 0;
  static constexpr std::uint8_t kYoung = 2;
  static constexpr std::uint8_t kClean = 0xff;

  std::uint64_t tlab_top = 0;
  std::uint64_t tlab_end = 0;
  std::uint64_t poll = 0;
  std::uint64_t marking = 0;
  std::uint64_t satb_index = 16;
  std::uint64_t* satb_buffer = nullptr;
  std::uint64_t card_index = 16;
  std::uint64_t* card_buffer = nullptr;

  std::array<std::uint64_t, 2> satb{};
  std::array<std::uint64_t, 2> queued_cards{};
  std::array<std::uint8_t, 8> cards{kClean, kClean, kClean, kClean, kClean, kClean, kClean, kClean};
  std::vector<std::uint64_t> overflow;
  std::array<std::uint64_t, 256 + 128> memory{};

  ToyRuntime() {
    satb_buffer = satb.data();
    card_buffer = queued_cards.data();
  }

  Address heap() { return Address(align_up(Address::of(memory.data()).bits(), 1024)); }
  Slot slot(int offset) { return {heap() + offset}; }
  std::uint64_t& word(int offset) { return *(heap() + offset).as<std::uint64_t>(); }
  Value object(int offset) { return Value((heap() + offset).bits()); }
  Thread thread() { return Thread(Address::of(this)); }

  VmSpec spec(Barrier barrier) {
    VmSpec spec{.barrier = barrier,
                .card_shift = 8,
                .card_table_base = Address::of(cards.data()) - (heap().bits() >> 8),
                .region_shift = 10};
    spec.entries.satb_queue_full = {Address::of(+[](Thread self, Ref object) {
      self.address().as<ToyRuntime>()->overflow.push_back(object.address().bits());
    })};
    return spec;
  }
};

TEST(InterpreterPath, G1LogsTheOldValueAndEnqueuesACleanCardOnce) {
  ToyRuntime toy;
  const VmConfig config(toy.spec(Barrier::kG1));
  const Interpreter in(config, toy.thread());

  in.store(toy.slot(264), toy.object(8));  // the same region
  toy.marking = 1;
  EXPECT_EQ(toy.cards[1], ToyRuntime::kClean);
  in.store(toy.slot(264), toy.object(1024));
  in.store(toy.slot(264), toy.object(1032));
  in.store_null(toy.slot(264));
  in.store(toy.slot(264), toy.object(1040));  // the old value is null

  EXPECT_EQ(toy.satb, (std::array{toy.object(1024).bits(), toy.object(8).bits()}));
  EXPECT_EQ(toy.overflow, std::vector{toy.object(1032).bits()});
  EXPECT_EQ(toy.cards[1], ToyRuntime::kDirty);
  EXPECT_EQ(toy.card_index, 8U);
  EXPECT_EQ(toy.queued_cards[1], Address::of(&toy.cards[1]).bits());
}

TEST(InterpreterPath, EachPresetTreatsAYoungCardAndNullInItsOwnWay) {
  for (const Barrier barrier : kPresets) {
    ToyRuntime toy;
    const VmConfig config(toy.spec(barrier));
    const Interpreter in(config, toy.thread());
    toy.cards[0] = ToyRuntime::kYoung;
    in.store(toy.slot(0), toy.object(1024));
    in.store(toy.slot(256), Value());
    in.store(toy.slot(512), Value(), kNull);
    in.store(toy.slot(768), toy.object(1024));
    EXPECT_EQ(toy.cards[0], has_satb(barrier) ? ToyRuntime::kYoung : ToyRuntime::kDirty);
    EXPECT_EQ(toy.cards[1], has_satb(barrier) ? ToyRuntime::kClean : ToyRuntime::kDirty);
    EXPECT_EQ(toy.cards[2], ToyRuntime::kClean);
    EXPECT_EQ(toy.cards[3], ToyRuntime::kDirty);
  }
}

TEST(InterpreterPath, AWeakFieldLogsWhenReadAndNotWhenWritten) {
  ToyRuntime toy;
  const VmConfig config(toy.spec(Barrier::kG1Lean));
  const Interpreter in(config, toy.thread());
  const Field weak{.offset = 8, .is_weak = true};
  toy.marking = 1;
  toy.word(8) = toy.object(64).bits();
  in.store(Ref(toy.heap()), weak, toy.object(128));
  EXPECT_EQ(toy.satb_index, 16U);
  EXPECT_EQ(in.load(Ref(toy.heap()), weak), toy.object(128));
  EXPECT_EQ(toy.satb, (std::array{std::uint64_t{0}, toy.object(128).bits()}));
}

TEST(InterpreterPath, ACopyMovesLikeMemmoveAndMarksEachCardOfItsTarget) {
  ToyRuntime toy;
  const VmConfig config(toy.spec(Barrier::kCard));
  toy.word(240) = 8;
  toy.word(248) = 16;
  Interpreter(config, toy.thread()).copy_slots(toy.slot(248), toy.slot(240), 2);
  EXPECT_EQ(std::pair(toy.word(248), toy.word(256)),
            (std::pair<std::uint64_t, std::uint64_t>(8, 16)));
  EXPECT_EQ(toy.cards, (std::array<std::uint8_t, 8>{0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}));
}

TEST(InterpreterPath, AnArrayGetsItsHeaderLengthAndZeroedPadding) {
  ToyRuntime toy;
  VmSpec spec = toy.spec(Barrier::kCard);
  spec.header_prototype = 1;
  spec.type_offset = 4;
  spec.type_shift = 3;
  spec.type_base = Address(0x1000);
  spec.object_alignment = 16;
  const VmConfig config(spec);
  const Interpreter in(config, toy.thread());
  toy.memory.fill(~0ULL);
  toy.tlab_top = toy.heap().bits();
  toy.tlab_end = toy.tlab_top + 32;

  const TypeInfo bytes{Address(0x1028), LayoutHelper::array(false, 16, 0)};
  EXPECT_EQ(in.allocate_array(bytes, 3), Ref(toy.heap()));
  EXPECT_EQ((std::array{toy.word(0), toy.word(8), toy.word(16), toy.word(24), toy.word(32)}),
            (std::array<std::uint64_t, 5>{0x5'0000'0001, 3, 0, 0, ~0ULL}));
  EXPECT_EQ(toy.tlab_top, toy.tlab_end);
  EXPECT_HAS(refusal_of([&] { in.allocate_array(bytes, 3); }), "no entries.allocate_array");
  EXPECT_HAS(refusal_of([&] { in.allocate(bytes); }), "is an array");
}

}  // namespace
}  // namespace weir::testing
