#include "src/gc/parts/remembered_cards.h"

#include <algorithm>
#include <bit>

#include "src/base/check.h"
#include "src/gc/policy/collection_set.h"

namespace weir::detail {
namespace {

// These loops have fixed lengths and plain numbers, so that a compiler makes vector code of them.
using GroupRanks = std::span<Rank, kGroupCards>;

Rank highest_of(GroupRanks ranks) {
  std::uint16_t highest = 0;
  for (const Rank rank : ranks) highest = std::max(highest, static_cast<std::uint16_t>(rank));
  return Rank{highest};
}

// A bit for each rank that is at least `lowest`.
std::uint32_t mask_from(Rank lowest, GroupRanks ranks) {
  GroupBytes flags{};
  for (std::size_t i = 0; i < kGroupCards; ++i) flags[i] = ranks[i] >= lowest ? 0xff : 0;
  return top_bits_of(flags);
}

// Calls `visit(Address)` for each group that has some of the region's objects.
template <class Visit>
void for_each_group(Span used, Visit&& visit) {
  constexpr std::uint64_t kStep = kCardGroupBytes;
  for (Address group = align_down(used.begin, kStep); group < used.end; group += kStep)
    visit(group);
}

}  // namespace

RememberedCards::RememberedCards(Space& space, const ObjectModel& model)
    : space_(space),
      model_(model),
      region_ranks_(space.range(), space.region_shift()),
      highest_ranks_(space.range(), space.region_shift()),
      unranked_(space.region_count()),
      suspects_(space.region_count()) {}

void RememberedCards::map_tables() {
  Reservation& heap = space_.reservation();
  biased_cards_ = heap.add_table(std::countr_zero(kCardBytes / sizeof(Rank)), "the cards' ranks");
  biased_groups_ =
      heap.add_table(std::countr_zero(kCardGroupBytes / sizeof(Rank)), "the cards' ranks");
  candidates_.reserve(space_.region_count());
}

// ---- Candidates

void RememberedCards::begin(std::span<Region* const> candidates) {
  WEIR_CHECK(!is_active() && candidates.size() <= number_of(Rank::kHighest),
             "each candidate has a rank of its own");
  for (const Region* region : candidates) {
    candidates_.push_back({region});
    region_ranks_[region->bottom] = top_ = rank_numbered(candidates_.size());
  }
  if (is_active()) space_.for_each(Generation::kOld, [&](Region& region) { unrank(region); });
}

void RememberedCards::pop() {
  region_ranks_[candidates_.back().region->bottom] = Rank::kNone;
  candidates_.pop_back();
  top_ = rank_numbered(candidates_.size());
  if (is_active()) return;
  unranked_.clear();
  suspects_.clear();
  suspect_count_ = unranked_count_ = 0;
}

// ---- Cards

bool RememberedCards::is_remembered(Address place, Ref target) const {
  const Rank rank = rank_of_region(target.address());
  if (rank == Rank::kNone || !leaves_region(place, target, space_.region_shift())) return true;
  return unranked_.contains(space_.region_of(place).index) ||
         std::min({card_ranks(place).front(), group_rank(place), highest_ranks_[place]}) >= rank;
}

void RememberedCards::unrank(const Region& region) {
  if (region.holds_large_data(model_)) return;
  if (!unranked_.contains(region.index)) ++unranked_count_;
  unranked_.add(region.index);
  raise(highest_ranks_[region.bottom], Rank::kUnknown);
  suspect(region);
}

void RememberedCards::unrank(Address group, std::uint32_t mask) {
  const Region& region = space_.region_of(group);
  if (unranked_.contains(region.index)) return;
  for (Rank* const highest : {&group_rank(group), &highest_ranks_[group]})
    *highest = std::max(*highest, Rank::kUnknown);
  for (const std::span<Rank> ranks = card_ranks(group); mask != 0; mask &= mask - 1)
    ranks[static_cast<std::size_t>(std::countr_zero(mask))] = Rank::kUnknown;
  suspect(region);
}

// Calls `visit(const Region&)` for each old one that may have a card whose rank is at least
// `lowest`, which may rise meanwhile.
template <class Visit>
void RememberedCards::for_each_region_from(const Rank& lowest, Visit&& visit) {
  const std::span<const Rank> highest = highest_ranks_.entries().first(space_.open_region_count());
  for (std::uint32_t index = 0; index < highest.size(); ++index) {
    if (highest[index] < lowest) continue;
    const Region& region = space_.region(index);
    if (space_.state(region) == RegionState::kOld) visit(region);
  }
}

// The same with `visit(Address)` for the groups of a region. Few are, so it looks at many at a
// time.
template <class Visit>
void RememberedCards::for_each_group_from(const Rank& lowest, const Region& region,
                                          Visit&& visit) const {
  constexpr std::uint64_t kStretchBytes = kGroupCards * kCardGroupBytes;
  for (Address at = align_down(region.first, kStretchBytes); at < region.top; at += kStretchBytes) {
    const bool is_whole = space_.region_bytes() >= kStretchBytes;
    if (is_whole && highest_of(GroupRanks(&group_rank(at), kGroupCards)) < lowest) continue;
    for_each_group(Span{at, at + kStretchBytes}.within(region.used()), [&](Address group) {
      if (group_rank(group) >= lowest) visit(group);
    });
  }
}

std::span<std::uint64_t> RememberedCards::count(std::span<std::uint64_t> counts,
                                                std::uint64_t pending_limit, std::uint64_t limit) {
  std::ranges::fill(counts, 0);
  const std::size_t pending = number_of(top_) + 1;
  std::uint64_t total = 0;
  Rank lowest = rank_numbered(pending + 1 - counts.size());
  const auto add = [&](std::size_t place, std::uint64_t cards) {
    counts[place] += cards;
    for (total += cards; total > limit && counts.size() > 1;
         counts = counts.first(counts.size() - 1))
      total -= counts.back();
    lowest = rank_numbered(pending + 1 - counts.size());
  };
  for_each_region_from(lowest, [&](const Region& region) {
    if (counts[0] > pending_limit) return;
    if (unranked_.contains(region.index)) return add(0, card_count(region.used()));
    for_each_group_from(lowest, region, [&](Address group) {
      const GroupRanks ranks(card_ranks(group));
      std::uint32_t due = mask_from(lowest, ranks) & ~space_.cards().dirty_mask(group);
      for (; due != 0; due &= due - 1) {
        const Rank rank = ranks[static_cast<std::size_t>(std::countr_zero(due))];
        if (rank >= lowest) add(pending - std::min(number_of(rank), pending), 1);
      }
    });
  });
  return counts;
}

std::uint64_t RememberedCards::take(Rank lowest, std::uint64_t limit) {
  std::uint64_t taken = 0;
  CardTable& cards = space_.cards();
  for_each_region_from(lowest, [&](const Region& region) {
    if (taken >= limit) return;
    spell_out(region);
    for_each_group_from(lowest, region, [&](Address group) {
      if (taken >= limit) return;
      const GroupRanks ranks(card_ranks(group));
      for (std::uint32_t due = mask_from(lowest, ranks); due != 0; due &= due - 1) {
        const auto number = static_cast<std::size_t>(std::countr_zero(due));
        ranks[number] = Rank::kNone;
        const Address card = group + number * kCardBytes;
        if (!region.used().contains(card) || cards.is_dirty(card)) continue;
        cards.dirty(card);
        ++taken;
      }
      settle_group(group);
    });
    settle_region(region);
  });
  return taken;
}

// If the region is unranked, makes each card that holds an object kUnknown instead, and gives true.
bool RememberedCards::spell_out(const Region& region) {
  if (!unranked_.contains(region.index)) return false;
  unranked_.remove(region.index);
  --unranked_count_;
  if (space_.state(region) != RegionState::kOld) return true;
  for_each_group(space_.extent(region), [&](Address group) {
    const std::span<Rank> ranks = card_ranks(group);
    const Span used = Span{group, group + kCardGroupBytes}.within(region.used());
    std::ranges::fill(ranks, Rank::kNone);
    if (!used.is_empty())
      std::ranges::fill(card_ranks(used.begin).first(card_count(used)), Rank::kUnknown);
    group_rank(group) = used.is_empty() ? Rank::kNone : Rank::kUnknown;
  });
  return true;
}

void RememberedCards::settle_group(Address group) {
  group_rank(group) = highest_of(GroupRanks(card_ranks(group)));
}

void RememberedCards::settle_region(const Region& region) {
  const std::span<Rank> groups(&group_rank(region.bottom), space_.region_bytes() / kCardGroupBytes);
  Rank highest = groups.size() < kGroupCards ? std::ranges::max(groups) : Rank::kNone;
  for (std::size_t i = 0; i + kGroupCards <= groups.size(); i += kGroupCards)
    highest = std::max(highest, highest_of(groups.subspan(i).first<kGroupCards>()));
  highest_ranks_[region.bottom] = highest;
}

// ---- Pending cards

void RememberedCards::suspect(const Region& region) {
  if (!suspects_.contains(region.index)) ++suspect_count_;
  suspects_.add(region.index);
}

void RememberedCards::suspect_all() {
  if (is_active()) space_.for_each(Generation::kOld, [&](Region& region) { suspect(region); });
}

// They go round in turn, so that a card that is dirtied again and again is ranked once a round.
RememberedCards::Suspect RememberedCards::take_suspect() {
  while (suspect_count_ != 0) {
    std::uint32_t index = suspects_.next(next_suspect_);
    if (index == RegionSet::kNone) index = suspects_.next(0);
    next_suspect_ = index + 1;
    Region& region = space_.region(index);
    suspects_.remove(index);
    --suspect_count_;
    const bool was_unranked = spell_out(region);
    if (space_.state(region) == RegionState::kOld) return {&region, was_unranked};
  }
  return {};
}

// Its live size is not known here, so it is taken to be full.
void RememberedCards::count_referrer(Rank rank) {
  Candidate& candidate = candidates_[number_of(rank) - 1];
  const Address referrers = Address::of(&candidate.referrers);
  const std::uint32_t count = atomic_read<std::uint32_t>(referrers) + 1;
  atomic_write(referrers, count);
  if (count > popular_cards(space_.region_bytes()))
    atomic_write(Address::of(&region_ranks_[candidate.region->bottom]), std::uint16_t{0});
}

void RememberedCards::check() const {
  for (std::uint32_t index = 0; index < space_.open_region_count(); ++index) {
    const Region& region = space_.region(index);
    const Rank rank = rank_of_region(region.bottom);
    WEIR_CHECK(rank == Rank::kNone ||
                   (rank <= top_ && candidates_[number_of(rank) - 1].region == &region &&
                    space_.state(region) == RegionState::kOld && !region.is_large()),
               "only a candidate has a rank, and it is an old region of small objects");
  }
}

}  // namespace weir::detail
