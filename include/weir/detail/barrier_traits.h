// What differs between the barrier presets, one row each. The recipes, the config and the heap read
// it. The interpreter path must not: it is the specification that the recipes are checked against.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weir/vm_config.h"

namespace weir::detail {

// When the post-barrier writes to a card that has passed its filters.
enum class CardMark : std::uint8_t { kAlways, kUnlessDirty, kIfClean };

struct BarrierTraits {
  Barrier barrier;
  std::string_view name;  // in JSON, the C API and the command
  // While marking, a store logs the value that it overwrites.
  bool has_satb = false;
  // A store of no reference, or of one into the slot's own region, marks no card.
  bool has_region_filter = false;
  // The runtime keeps the cards of young regions at VmSpec::young_card, and no store changes them.
  bool has_young_cards = false;
  // Another thread may clean cards at any time, so a StoreLoad fence comes before the mark. A test
  // for a young card comes first, and skips both.
  bool has_fence = false;
  CardMark card_mark = CardMark::kAlways;
  // The address of each card that a store dirties goes on the thread's card queue.
  bool has_card_queue = false;
};

// In the order of Barrier.
inline constexpr std::array kBarrierTraits = {
    BarrierTraits{.barrier = Barrier::kCard, .name = "card"},
    BarrierTraits{
        .barrier = Barrier::kCardCond, .name = "card-cond", .card_mark = CardMark::kUnlessDirty},
    BarrierTraits{.barrier = Barrier::kG1,
                  .name = "g1",
                  .has_satb = true,
                  .has_region_filter = true,
                  .has_young_cards = true,
                  .has_fence = true,
                  .card_mark = CardMark::kUnlessDirty,
                  .has_card_queue = true},
    BarrierTraits{.barrier = Barrier::kG1Lean,
                  .name = "g1-lean",
                  .has_satb = true,
                  .has_region_filter = true,
                  .has_young_cards = true,
                  .card_mark = CardMark::kIfClean},
};

constexpr bool is_preset(Barrier barrier) {
  return static_cast<std::size_t>(barrier) < kBarrierTraits.size();
}

// Throws std::out_of_range unless is_preset(barrier), which holds for the barrier of any VmConfig.
constexpr const BarrierTraits& traits_of(Barrier barrier) {
  return kBarrierTraits.at(static_cast<std::size_t>(barrier));
}

constexpr bool every_preset(auto holds) {
  for (const BarrierTraits& row : kBarrierTraits) {
    if (!holds(row)) return false;
  }
  return true;
}

static_assert(every_preset([](const BarrierTraits& row) {
                return &traits_of(row.barrier) == &row;
              }),
              "the rows must be in the order of Barrier");
static_assert(every_preset([](const BarrierTraits& row) {
                return row.has_satb == has_satb(row.barrier);
              }),
              "has_satb() in weir/vm_config.h must agree with the table");
static_assert(every_preset([](const BarrierTraits& row) {
                return row.has_fence ? row.has_young_cards
                                     : !row.has_young_cards || row.card_mark == CardMark::kIfClean;
              }),
              "young cards need the test before a fence, or CardMark::kIfClean, to stay young");

}  // namespace weir::detail
