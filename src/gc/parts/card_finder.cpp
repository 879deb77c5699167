#include "src/gc/parts/card_finder.h"

#include "src/base/machine.h"

namespace weir::detail {
namespace {

// It is still in the cache when it has been indexed, and is no great loss to an idle worker.
constexpr std::uint64_t kMaxRunBytes = 16 << 10;
// In a large heap most parts are clean, and neighbours are searched faster together.
constexpr std::size_t kMaxClaims = 512;

}  // namespace

std::span<const CardRun> CardSearch::claim() {
  if (next.load(std::memory_order_relaxed) >= parts.size()) return {};
  const std::size_t count = 1 + parts.size() / kMaxClaims;
  const std::size_t first = std::min(next.fetch_add(count), parts.size());
  return std::span(parts).subspan(first, std::min(count, parts.size() - first));
}

CardFinder::CardFinder(CardSearch& search, Space& space, const ObjectModel& model,
                       RememberedCards& remembered)
    : search_(search),
      space_(space),
      model_(model),
      remembered_(remembered),
      sieve_(space.range(), space.region_shift(), model.codec()) {}

std::optional<CardRun> CardFinder::next() {
  for (;;) {
    for (Span& rest = unsieved_.span; !rest.is_empty();) {
      const Span card = Span{rest.begin, rest.begin + kCardBytes}.within(rest);
      rest.begin = card.end;
      if (may_be_dropped(*unsieved_.region, card)) continue;
      if (needs_scan(card.begin)) return CardRun{unsieved_.region, card};
    }
    const std::optional<CardRun> run = next_fetched();
    if (!run) return std::nullopt;
    space_.starts().index(*run->region, run->span.end, model_);
    if (!is_sieved(*run->region)) return run;
    unsieved_ = *run;
  }
}

std::optional<CardRun> CardFinder::next_fetched() {
  while (entered_ - left_ < kFetchedRuns) {
    const std::optional<CardRun> run = take_dirty_run();
    if (!run) break;
    const Address card = run->span.begin;
    if (!search_.is_sieved) {
      // The card's first object may start in the line before it.
      space_.starts().prefetch(card);
      __builtin_prefetch((card - kCacheLineBytes).as<void>());
    }
#pragma GCC unroll 8
    for (std::uint64_t offset = 0; offset < kCardBytes; offset += kCacheLineBytes) {
      __builtin_prefetch((card + offset).as<void>());
    }
    fetched_[entered_++ % kFetchedRuns] = *run;
  }
  if (entered_ == left_) return std::nullopt;
  return fetched_[left_++ % kFetchedRuns];
}

std::optional<CardRun> CardFinder::take_dirty_run() {
  for (;;) {
    const Span run = space_.cards().take_dirty_run(unsearched_.span, kMaxRunBytes);
    if (!run.is_empty()) {
      unsearched_.span.begin = run.end;
      return CardRun{unsearched_.region, run};
    }
    unsearched_ = {};
    if (claimed_.empty()) claimed_ = search_.claim();
    if (claimed_.empty()) return std::nullopt;
    unsearched_ = claimed_.front();
    claimed_ = claimed_.subspan(1);
    searched_cards_ += card_count(unsearched_.span);
  }
}

// Where holes are split, the table of starts does not tell which cards lie on dropped pages.
bool CardFinder::is_sieved(const Region& region) const {
  return search_.is_sieved && !region.is_large() && !region.may_hold_traced &&
         !(region.is_non_moving && space_.is_by_page());
}

// A card stays dirty when its object dies. Reading it then could fault in a page that has gone
// back.
bool CardFinder::may_be_dropped(const Region& region, Span card) const {
  if (!space_.is_by_page()) return false;
  const Ref first(space_.starts().object_at(region, card.begin));
  return is_filler(Header::of(first)) && first.address() + model_.size(first) >= card.end;
}

// A card that needs none is ranked here.
bool CardFinder::needs_scan(Address card) const {
  std::uint8_t states = 0;
  Rank highest = Rank::kNone;
  sieve_.for_each_target(card, [&](Address target) {
    states |= bits_of(space_.racing_state(target));
    highest = std::max(highest, remembered_.rank_of_region(target));
  });
  if (is_from_space(RegionState{states})) return true;
  if (highest != Rank::kNone) remembered_.raise(card, highest);
  return false;
}

}  // namespace weir::detail
