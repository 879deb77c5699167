// The old regions that a cycle leaves for mixed pauses to evacuate.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "src/gc/parts/remembered_cards.h"
#include "src/gc/policy/pause_model.h"

namespace weir::detail {

// These *candidates* go in a fixed order, the emptiest first, which their ranks give.
class CollectionSetChooser {
 public:
  CollectionSetChooser(const HeapOptions& options, Space& space, RememberedCards& remembered);

  // ---- In a sweep

  void offer(Region& region, std::uint64_t live_bytes);
  // Under the heap's lock. `live_bytes` is the whole heap's, which has filled by `filled_bytes`
  // since marking began.
  void choose(std::uint64_t live_bytes, std::uint64_t filled_bytes);

  // ---- In a pause

  bool is_empty() const { return chosen_.empty(); }
  // Whether the program dirties cards faster than they can be ranked, so that no batch will ever
  // fit.
  bool is_stuck() const { return !is_empty() && fruitless_tries_ >= kMaxFruitlessTries; }

  struct Batch {
    std::span<Region* const> regions{};  // until the next batch is taken
    std::uint64_t cards = 0;             // that were dirtied, for the pause to scan
    std::uint64_t live_bytes = 0;
    std::uint64_t freed_bytes = 0;
  };
  // For a pause that has `overhead` to do besides. Takes as many regions as fit, and dirties their
  // cards. If too many cards are pending for that, it may dirty some of those instead.
  Batch take_batch(const PauseCosts& costs, const PauseBudget& budget, Nanoseconds overhead,
                   bool takes_pending);
  // The same with at least one region, however long that takes, and with as much time for regions
  // as for the overhead.
  Batch force_batch(const PauseCosts& costs, const PauseBudget& budget, Nanoseconds overhead);
  // For a pause that has evacuated a batch, and has `time` left. It may take none.
  Batch take_further_batch(const PauseCosts& costs, Nanoseconds time);
  // Gives up those that are left.
  void clear();

 private:
  // Otherwise each leaves fewer cards to the next, and a few are enough.
  static constexpr std::uint32_t kMaxFruitlessTries = 8;

  struct Candidate {
    Region* region;
    std::uint64_t live_bytes;
  };

  bool is_worthwhile(std::uint64_t live_bytes, bool is_short) const;
  const Candidate& nth(std::size_t place) const { return chosen_[chosen_.size() - 1 - place]; }
  std::uint64_t freed_bytes(const Candidate& candidate) const;
  bool can_evacuate(const Candidate& candidate) const;
  void pop();
  void drop_unmovable();
  std::size_t count_copyable(const PauseCosts& costs, Nanoseconds time) const;
  std::span<const std::uint64_t> count_cards(std::size_t regions, std::uint64_t pending_limit,
                                             std::uint64_t limit);
  Batch take(const PauseCosts& costs, Nanoseconds time, std::span<const std::uint64_t> cards);

  const HeapOptions& options_;
  Space& space_;
  RememberedCards& remembered_;
  std::vector<Candidate> offered_;
  std::vector<Candidate> chosen_;  // the next one last
  std::vector<Region*> taken_;
  std::vector<std::uint64_t> card_counts_;
  std::uint32_t refusals_ = 0;
  std::uint32_t fruitless_tries_ = 0;  // in a row, though the refiner had caught up
};

}  // namespace weir::detail
