// What a preset promises that the bytes left by a run do not show. It is stated here again, so that
// a wrong row of detail::kBarrierTraits cannot switch off the check that would find it.
#pragma once

#include "weir/vm_config.h"

namespace weir::testing {

struct BarrierPromises {
  bool spares_marked_cards = false;  // it writes a card only to change it
  bool orders_card_load = false;     // it reads the card of an old slot after a StoreLoad fence
};

constexpr BarrierPromises promises_of(Barrier barrier) {
  switch (barrier) {
    case Barrier::kCard:
      break;
    case Barrier::kCardCond:
    case Barrier::kG1Lean:
      return {.spares_marked_cards = true};
    case Barrier::kG1:
      return {.spares_marked_cards = true, .orders_card_load = true};
  }
  return {};
}

}  // namespace weir::testing
