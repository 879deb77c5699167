#include "src/gc/low_pause/collection_set_chooser.h"

#include <algorithm>

#include "src/base/native_memory.h"
#include "src/gc/policy/collection_set.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kNoLimit = ~std::uint64_t{0};

std::uint64_t cards_in(Nanoseconds time, const PauseCosts& costs) {
  return as_whole(time / costs.time_for({.cards = scattered_card_work(1)}));
}

}  // namespace

CollectionSetChooser::CollectionSetChooser(const HeapOptions& options, Space& space,
                                           RememberedCards& remembered)
    : options_(options),
      space_(space),
      remembered_(remembered),
      offered_(with_room_for<Candidate>(space.region_count())),
      chosen_(with_room_for<Candidate>(space.region_count())),
      taken_(with_room_for<Region*>(space.region_count())),
      card_counts_(with_room_for<std::uint64_t>(space.region_count() + 1)) {}

// ---- In a sweep

bool CollectionSetChooser::is_worthwhile(std::uint64_t live_bytes, bool is_short) const {
  return is_worth_evacuating(live_bytes, space_.region_bytes(), is_short) ||
         options_.stress.always_move;
}

std::uint64_t CollectionSetChooser::freed_bytes(const Candidate& candidate) const {
  return excess(space_.pages().needed_bytes(space_.extent(*candidate.region)),
                candidate.live_bytes);
}

void CollectionSetChooser::offer(Region& region, std::uint64_t live_bytes) {
  if (is_worthwhile(live_bytes, true)) offered_.push_back({&region, live_bytes});
}

void CollectionSetChooser::choose(std::uint64_t live_bytes, std::uint64_t filled_bytes) {
  std::ranges::sort(offered_, {}, &Candidate::live_bytes);
  Occupancy afterwards = space_.occupancy();
  for (const Candidate& candidate : offered_) {
    if (chosen_.size() == number_of(Rank::kHighest) ||
        !is_worthwhile(candidate.live_bytes, is_space_short(live_bytes, afterwards)))
      break;
    if (!candidate.region->is_movable()) continue;
    chosen_.push_back(candidate);
    afterwards.occupied_bytes = excess(afterwards.occupied_bytes, freed_bytes(candidate));
  }
  offered_.clear();
  const std::uint64_t gain_bytes = space_.occupied_bytes() - afterwards.occupied_bytes;
  if (!is_worth_ranking(gain_bytes, filled_bytes, space_.occupancy()) && !options_.manual_marking &&
      !options_.stress.always_move)
    chosen_.clear();

  std::ranges::reverse(chosen_);
  taken_.clear();
  for (const Candidate& candidate : chosen_) taken_.push_back(candidate.region);
  remembered_.begin(taken_);
  refusals_ = fruitless_tries_ = 0;
}

// ---- In a pause

void CollectionSetChooser::pop() {
  remembered_.pop();
  chosen_.pop_back();
}

void CollectionSetChooser::clear() {
  while (!is_empty()) pop();
}

// It may have been pinned since it was chosen, or have turned out to be popular.
bool CollectionSetChooser::can_evacuate(const Candidate& candidate) const {
  return candidate.region->is_movable() &&
         remembered_.rank_of_region(candidate.region->bottom) != Rank::kNone;
}

// The cards of their ranks are then pending.
void CollectionSetChooser::drop_unmovable() {
  const std::size_t before = chosen_.size();
  while (!is_empty() && !can_evacuate(nth(0))) pop();
  if (chosen_.size() != before) remembered_.suspect_all();
}

// How many there is the time and the room to copy, but at least one.
std::size_t CollectionSetChooser::count_copyable(const PauseCosts& costs, Nanoseconds time) const {
  const std::uint64_t most_bytes =
      std::min(as_whole(time.count() / costs.old_copy_ns), old_copy_room_bytes(space_.occupancy()));
  std::size_t count = 1;
  for (std::uint64_t bytes = nth(0).live_bytes; count < chosen_.size(); ++count) {
    bytes += nth(count).live_bytes + kRegionWork;
    if (bytes > most_bytes) break;
  }
  return count;
}

// The pending cards, and then those of each region that are no earlier one's.
std::span<const std::uint64_t> CollectionSetChooser::count_cards(std::size_t regions,
                                                                 std::uint64_t pending_limit,
                                                                 std::uint64_t limit) {
  card_counts_.resize(regions + 1);
  return remembered_.count(card_counts_, pending_limit, limit);
}

CollectionSetChooser::Batch CollectionSetChooser::take_batch(const PauseCosts& costs,
                                                             const PauseBudget& budget,
                                                             Nanoseconds overhead,
                                                             bool takes_pending) {
  drop_unmovable();
  if (is_empty()) return {};
  const Nanoseconds spare = budget.mixed_overhead(refusals_) - overhead;
  if (spare.count() < 0) {
    ++refusals_;
    fruitless_tries_ += takes_pending ? 1 : 0;
    return {};
  }

  const std::uint64_t most_pending = cards_in(spare, costs);
  const std::uint64_t most_cards =
      most_pending + std::max(cards_in(budget.whole, costs), popular_cards(nth(0).live_bytes));
  const std::span<const std::uint64_t> cards =
      count_cards(count_copyable(costs, budget.old_regions(overhead)), most_pending, most_cards);
  if (cards[0] > most_pending) {
    if (!takes_pending) return {};
    const Rank pending = rank_numbered(chosen_.size() + 1);
    return {.cards = remembered_.take(pending, cards_in(budget.old_regions(overhead), costs) + 1)};
  }
  // So much points into the first region that it would take too long.
  if (cards.size() == 1) {
    pop();
    remembered_.suspect_all();
    return {};
  }
  fruitless_tries_ = 0;
  return take(
      costs,
      budget.old_regions(overhead + costs.time_for({.cards = scattered_card_work(cards[0])})),
      cards);
}

CollectionSetChooser::Batch CollectionSetChooser::force_batch(const PauseCosts& costs,
                                                              const PauseBudget& budget,
                                                              Nanoseconds overhead) {
  drop_unmovable();
  if (is_empty()) return {};
  const Nanoseconds time = std::max(budget.old_regions(overhead), overhead);
  return take(costs, time, count_cards(count_copyable(costs, time), kNoLimit, kNoLimit));
}

CollectionSetChooser::Batch CollectionSetChooser::take_further_batch(const PauseCosts& costs,
                                                                     Nanoseconds time) {
  if (is_empty() || !can_evacuate(nth(0))) return {};
  const std::span<const std::uint64_t> cards =
      count_cards(count_copyable(costs, time), 0, cards_in(time, costs));
  return cards[0] == 0 && cards.size() > 1 ? take(costs, time, cards) : Batch();
}

CollectionSetChooser::Batch CollectionSetChooser::take(const PauseCosts& costs, Nanoseconds time,
                                                       std::span<const std::uint64_t> cards) {
  PauseWork work;
  std::size_t count = 0;
  for (; count + 1 < cards.size(); ++count) {
    work.old_copy += nth(count).live_bytes + kRegionWork;
    work.cards += scattered_card_work(cards[count + 1]);
    if (count != 0 && costs.time_for(work) > time) break;
  }

  // One that cannot be evacuated is passed over. Its cards are scanned, and so are not left
  // pending.
  const Rank lowest = rank_numbered(chosen_.size() + 1 - count);
  Batch batch{.cards = remembered_.take(lowest, kNoLimit)};
  for (taken_.clear(); count != 0; --count, pop()) {
    const Candidate& next = nth(0);
    if (!can_evacuate(next)) continue;
    taken_.push_back(next.region);
    batch.live_bytes += next.live_bytes;
    batch.freed_bytes += freed_bytes(next);
  }
  batch.regions = taken_;
  return batch;
}

}  // namespace weir::detail
