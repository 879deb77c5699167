#include "src/gc/low_pause/pause_survey.h"

#include <atomic>

namespace weir::detail {
namespace {

// One worker has searched the cards of so much before another has woken up.
constexpr std::uint64_t kSurveyedBytesPerWorker = kGiB;
constexpr std::uint32_t kRegionsPerClaim = 64;

std::uint64_t measure_dirty_cards(Space& space, WorkerGang& gang) {
  CardTable& cards = space.cards();
  cards.begin_survey();
  std::atomic<std::uint64_t> total{0};
  std::atomic<std::uint32_t> next{0};
  const auto workers =
      static_cast<std::uint32_t>(1 + space.occupied_bytes() / kSurveyedBytesPerWorker);
  gang.run(workers, [&](std::uint32_t) {
    std::uint64_t count = 0;
    for (std::uint32_t first = 0;
         (first = next.fetch_add(kRegionsPerClaim)) < space.open_region_count();) {
      space.for_each(Generation::kOld, first, first + kRegionsPerClaim, [&](const Region& region) {
        const CardCount dirty = cards.survey(region.used());
        count += card_work(dirty.cards, dirty.runs);
      });
    }
    total += count;
  });
  return total;
}

}  // namespace

PauseSurvey survey_heap(TimedPause& pause, const HeapParts& heap, WorkerGang& gang) {
  PauseSurvey survey{.allocated_bytes = heap.allocator.spent_bytes(),
                     .dirty_cards = measure_dirty_cards(heap.space, gang)};
  heap.space.for_each(Generation::kYoung, [&](const Region& region) {
    if (!region.is_large()) {
      survey.small_young_bytes += region.used().size_bytes();
    } else if (!region.holds_large_data(heap.model)) {
      survey.large_young_cards += card_work(card_count(region.used()), 1);
    }
  });
  survey.now = Clock::now();
  survey.elapsed = survey.now - pause.start();
  return survey;
}

}  // namespace weir::detail
