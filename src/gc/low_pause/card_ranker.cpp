#include "src/gc/low_pause/card_ranker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "src/base/machine.h"

namespace weir::detail {
namespace {

constexpr std::size_t kRankStepCards = 256;
// Pending cards are scattered, so several are fetched at a time.
constexpr std::size_t kFetchedCards = 6;

}  // namespace

CardRanker::CardRanker(Space& space, const ObjectModel& model, RememberedCards& remembered)
    : space_(space),
      model_(model),
      remembered_(remembered),
      sieve_(space.range(), space.region_shift(), model.codec()) {}

// Mutators allocate in the holes of a non-moving region.
bool CardRanker::take_region() {
  const RememberedCards::Suspect suspect = remembered_.take_suspect();
  region_ = suspect.region;
  counts_referrers_ = suspect.was_unranked;
  if (region_ == nullptr) return false;
  rest_ = {align_down(region_->first, kCardGroupBytes), region_->top};
  is_opaque_ =
      !region_->is_large() && (region_->is_non_moving || region_->indexed_top < region_->top);
  return true;
}

void CardRanker::give_back() {
  if (!is_idle() && remembered_.is_active()) remembered_.suspect(*region_);
  rest_ = {};
}

void CardRanker::step() {
  // Gather pending cards.
  const Rank top = remembered_.top();
  std::array<Address, kRankStepCards + kGroupCards> pending;
  std::size_t count = 0;
  const Address first_group = rest_.begin;
  for (; !is_idle() && count < kRankStepCards; rest_.begin += kCardGroupBytes) {
    if (remembered_.group_rank(rest_.begin) <= top) continue;
    Address card = rest_.begin;
    for (const Rank rank : remembered_.card_ranks(rest_.begin)) {
      pending[count] = std::exchange(card, card + kCardBytes);
      count += rank > top && rank != Rank::kOpaque ? 1U : 0U;
    }
  }

  // Rank them, and then their groups.
  for (std::size_t fetched = 0; fetched < count + kFetchedCards; ++fetched) {
    if (fetched < count) {
      space_.starts().prefetch(pending[fetched]);
      for (std::uint64_t offset = 0; offset < kCardBytes; offset += kCacheLineBytes)
        __builtin_prefetch((pending[fetched] + offset).as<void>());
    }
    if (fetched < kFetchedCards) continue;
    const Address card = pending[fetched - kFetchedCards];
    const Rank rank = remembered_.card_ranks(card).front() = rank_of(card);
    if (counts_referrers_ && rank != Rank::kNone && rank <= top) remembered_.count_referrer(rank);
  }
  for (Address group = first_group; group < rest_.begin; group += kCardGroupBytes) {
    if (remembered_.group_rank(group) > top) remembered_.settle_group(group);
  }
  remembered_.settle_region(*region_);
}

Rank CardRanker::rank_of(Address card) const {
  if (!region_->used().contains(card)) return Rank::kNone;
  if (is_opaque_ || holds_traced(card)) return Rank::kOpaque;
  // A filler is full of stale references, and plain data may look like some.
  const Ref first(space_.starts().object_at(*region_, card));
  if (!model_.shape(first).has_slots() && first.address() + model_.size(first) >= card + kCardBytes)
    return Rank::kNone;

  Rank highest = Rank::kNone;
  sieve_.for_each_racing_target(card, [&, ranks = remembered_.region_ranks()](Address target) {
    highest = std::max(highest, Rank{atomic_read<std::uint16_t>(Address::of(&ranks[target]))});
  });
  return highest;
}

// Whether an object with a trace callback starts on the card.
bool CardRanker::holds_traced(Address card) const {
  if (region_->is_large())
    return card == region_->head->bottom && model_.shape(Ref(card)).has_trace_callback();
  if (!region_->may_hold_traced) return false;
  bool is_found = false;
  const Span objects{space_.starts().object_at(*region_, card),
                     std::min(card + kCardBytes, region_->top)};
  model_.walk_objects<0>(objects, [&](Ref object, std::uint64_t, const Shape& shape) {
    is_found = is_found || (object.address() >= card && shape.has_trace_callback());
  });
  return is_found;
}

}  // namespace weir::detail
