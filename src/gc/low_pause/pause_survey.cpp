#include "src/gc/low_pause/pause_survey.h"

#include <atomic>

#include "src/gc/parts/old_regions.h"

namespace weir::detail {

PauseSurvey survey_heap(Pause& /*pause*/, const HeapParts& heap, WorkerGang& gang) {
  CardTable& cards = heap.space.cards();
  cards.begin_survey();
  PauseSurvey survey{.allocated_bytes = heap.allocator.spent_bytes()};
  std::atomic<std::uint64_t> dirty_cards{0};
  for_each_old_region(heap.space, gang, [&](const Region& region) {
    const CardCount dirty = cards.survey(region.used());
    if (dirty.cards != 0) dirty_cards += card_work(dirty.cards, dirty.runs);
  });
  survey.dirty_cards = dirty_cards;
  heap.space.for_each(Generation::kYoung, [&](const Region& region) {
    if (!region.is_large()) {
      survey.small_young_bytes += region.used().size_bytes();
    } else if (!region.holds_large_data(heap.model)) {
      survey.large_young_cards += card_work(card_count(region.used()), 1);
    }
  });
  survey.now = Clock::now();
  return survey;
}

}  // namespace weir::detail
