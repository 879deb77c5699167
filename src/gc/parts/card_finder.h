// Finds the cards that an evacuation has to scan, and fetches them ahead of the scan.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/gc/parts/card_sieve.h"
#include "src/gc/parts/remembered_cards.h"

namespace weir::detail {

// Cards of one old region.
struct CardRun {
  Region* region = nullptr;
  Span span;
};

// Where the dirty cards may be. Each part is claimed by one worker.
struct CardSearch {
  std::vector<CardRun> parts;
  std::atomic<std::size_t> next{0};
  // Set if nothing is young. Most dirty cards then refer to nothing that matters, and are sieved
  // out.
  bool is_sieved = false;

  // The next few parts, or none.
  std::span<const CardRun> claim();
};

// One worker's share of a search.
class CardFinder {
 public:
  CardFinder(CardSearch& search, Space& space, const ObjectModel& model,
             RememberedCards& remembered);

  // Dirty cards, which are now clean and indexed. Nothing once the search is over.
  std::optional<CardRun> next();
  std::uint64_t searched_cards() const { return searched_cards_; }

 private:
  static constexpr std::size_t kFetchedRuns = 8;

  std::optional<CardRun> take_dirty_run();
  std::optional<CardRun> next_fetched();
  bool is_sieved(const Region& region) const;
  bool may_be_dropped(const Region& region, Span card) const;
  bool needs_scan(Address card) const;

  CardSearch& search_;
  Space& space_;
  const ObjectModel& model_;
  RememberedCards& remembered_;
  CardSieve sieve_;

  // The stages, first to last.
  std::span<const CardRun> claimed_;
  CardRun unsearched_;
  std::array<CardRun, kFetchedRuns> fetched_;
  std::size_t entered_ = 0;
  std::size_t left_ = 0;
  CardRun unsieved_;

  std::uint64_t searched_cards_ = 0;
};

}  // namespace weir::detail
