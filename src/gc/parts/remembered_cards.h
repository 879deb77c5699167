// Which cards point into the old regions that are about to be evacuated.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "src/space/space.h"

namespace weir::detail {

// The candidates for evacuation are numbered from 1, and the highest goes first. A card has the
// highest rank of any other region that it refers to, and so is due when that region's turn comes.
enum class Rank : std::uint16_t {
  kNone = 0,
  kHighest = 0xfffd,
  // Of cards only.
  kUnknown = 0xfffe,
  kOpaque = 0xffff,  // unknown too, and only a pause can tell: trace callbacks report its slots
};

constexpr Rank rank_numbered(std::size_t number) { return static_cast<Rank>(number); }
constexpr std::size_t number_of(Rank rank) { return static_cast<std::size_t>(rank); }

// The rank invariant: if a slot of an old object points into another region, then its card is
// dirty, or has at least that region's rank, or lies in an *unranked* region. A rank that is too
// high costs a needless scan and no more. A card is *pending* while its rank is above that of every
// candidate that is left, since nothing is known of it then.
//
// It takes two bytes a card however many references there are, and scanning a card twice adds
// nothing. Mutators never touch it: pauses do, and the background thread between two polls.
class RememberedCards {
 public:
  RememberedCards(Space& space, const ObjectModel& model);
  // Before the first candidate. A collector that has none pays for no table.
  void map_tables();

  // ---- Candidates

  bool is_active() const { return top_ != Rank::kNone; }
  // That of the next candidate.
  Rank top() const { return top_; }
  Rank rank_of_region(Address place) const {
    return Rank{atomic_read<std::uint16_t>(Address::of(&region_ranks_[place]))};
  }
  // For a hot loop.
  RegionMap<Rank>::View region_ranks() const { return region_ranks_.view(); }

  // Ranks them in order, and leaves every old region unranked. Under the heap's lock.
  void begin(std::span<Region* const> candidates);
  // The next candidate is being evacuated, after take(), or is given up.
  void pop();

  // ---- Cards

  // Upholds the invariant for a slot at `place`. Any worker may call these two.
  void remember(Address place, Ref target) {
    const Rank rank = region_ranks_[target.address()];
    if (rank != Rank::kNone && leaves_region(place, target, space_.region_shift()))
      raise(place, rank);
  }
  void raise(Address place, Rank rank) {
    if (raise(card_ranks(place).front(), rank) && raise(group_rank(place), rank))
      raise(highest_ranks_[place], rank);
  }
  // Whether the invariant holds for such a slot, though its card is clean.
  bool is_remembered(Address place, Ref target) const;

  // These two are for cards that a pause cleans without a scan. Workers may call the second, if
  // those of one word of a RegionSet are all one worker's.
  void unrank(const Region& region);
  void unrank(Address group, std::uint32_t mask);

  // Counts the clean cards of each rank: `counts[0]` the pending ones, `counts[1]` those of the
  // top, and so on down. While there are more than `limit` it gives up the lowest ranks, and
  // returns the part of `counts` that is left. It stops once more than `pending_limit` are pending.
  std::span<std::uint64_t> count(std::span<std::uint64_t> counts, std::uint64_t pending_limit,
                                 std::uint64_t limit);
  // Dirties the cards of rank `lowest` and above, until it has taken about `limit`. Each loses its
  // rank, for the scan to find it again. Gives their number.
  std::uint64_t take(Rank lowest, std::uint64_t limit);

  // ---- For whoever ranks pending cards outside a pause

  // The regions that may have some.
  std::uint32_t suspect_count() const { return suspect_count_; }
  std::uint32_t unranked_count() const { return unranked_count_; }
  void suspect(const Region& region);
  // After pop() has given up a candidate.
  void suspect_all();
  struct Suspect {
    const Region* region = nullptr;  // null if there is none
    bool was_unranked = false;       // its cards are then kUnknown
  };
  // A region that may have some, and then no longer counts as such. Under the heap's lock.
  Suspect take_suspect();
  // Counts a card of an unranked region. A candidate that has too many is given up at once, which
  // leaves it kNone, so that its rank does not hide the others on all those cards.
  void count_referrer(Rank rank);
  // The ranks from the card of `place` to the end of its group.
  std::span<Rank> card_ranks(Address place) const {
    const std::uint64_t card = place.bits() >> kCardShift;
    return {biased_cards_.as<Rank>() + card, kGroupCards - card % kGroupCards};
  }
  Rank& group_rank(Address place) const {
    return biased_groups_.as<Rank>()[place.bits() / kCardGroupBytes];
  }
  // After ranks of the group at `group` have been changed, and then for its region.
  void settle_group(Address group);
  void settle_region(const Region& region);

  void check() const;

 private:
  static bool raise(Rank& rank, Rank to) {
    Rank seen = Rank::kNone;
    __atomic_load(&rank, &seen, __ATOMIC_RELAXED);
    while (seen < to) {
      if (__atomic_compare_exchange(&rank, &seen, &to, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return true;
    }
    return false;
  }
  template <class Visit>
  void for_each_region_from(const Rank& lowest, Visit&& visit);
  template <class Visit>
  void for_each_group_from(const Rank& lowest, const Region& region, Visit&& visit) const;
  bool spell_out(const Region& region);

  Space& space_;
  const ObjectModel& model_;
  RegionMap<Rank> region_ranks_;
  Rank top_ = Rank::kNone;
  Address biased_cards_;
  Address biased_groups_;          // at least the rank of each card of the group
  RegionMap<Rank> highest_ranks_;  // likewise of each group of the region; kUnknown if unranked
  struct Candidate {
    const Region* region;
    std::uint32_t referrers = 0;  // roughly: workers that count at once may miss some
  };
  std::vector<Candidate> candidates_;  // by rank, from 1
  RegionSet unranked_;
  RegionSet suspects_;
  std::atomic<std::uint32_t> suspect_count_{0};
  std::uint32_t unranked_count_ = 0;
  std::uint32_t next_suspect_ = 0;
};

}  // namespace weir::detail
