// One thread's share of ranking pending cards.
#pragma once

#include "src/gc/parts/card_sieve.h"
#include "src/gc/parts/remembered_cards.h"

namespace weir::detail {

// Mutators may be writing what it reads. It never cleans a card, so whatever it misses of a store
// is on a dirty one.
class CardRanker {
 public:
  CardRanker(Space& space, const ObjectModel& model, RememberedCards& remembered);

  bool is_idle() const { return rest_.is_empty(); }
  // Takes on the next suspect region; false if there is none. One ranker at a time may call these
  // two, under the heap's lock.
  bool take_region();
  void give_back();
  // Some tens of microseconds at most.
  void step();

 private:
  Rank rank_of(Address card) const;
  bool holds_traced(Address card) const;

  Space& space_;
  const ObjectModel& model_;
  RememberedCards& remembered_;
  CardSieve sieve_;

  const Region* region_ = nullptr;
  Span rest_;  // of that region, from the start of a group
  bool counts_referrers_ = false;
  bool is_opaque_ = false;  // its objects cannot be walked outside a pause
};

}  // namespace weir::detail
