#include "src/gc/candidates.h"

#include <algorithm>
#include <ranges>

#include "src/gc/policy.h"

namespace weir::detail {
namespace {

// A region that is mostly empty is always worth evacuating, and a fuller one while space is short.
constexpr std::uint64_t kPercentAlways = 40;
constexpr std::uint64_t kPercentWhenShort = 80;

}  // namespace

std::uint64_t Candidates::work_of(const Candidate& candidate) const {
  return candidate.live_bytes + remembered_.size(*candidate.region) * Policy::kCardCost;
}

bool Candidates::is_sparse(std::uint64_t live_bytes, std::uint64_t percent) const {
  return live_bytes * 100 <= space_.region_bytes() * percent || options_.stress.always_move;
}

void Candidates::offer(Region& region, std::uint64_t live_bytes) {
  if (!is_sparse(live_bytes, kPercentWhenShort)) return remembered_.untrack(region.bottom);
  offered_.push_back({&region, live_bytes});
}

void Candidates::choose(std::uint64_t live_bytes) {
  std::ranges::sort(offered_, {},
                    [this](const Candidate& candidate) { return work_of(candidate); });
  const std::uint64_t region_bytes = space_.region_bytes();
  const std::uint64_t comfortable_bytes = (2 * live_bytes + space_.capacity_bytes()) / 3;
  std::uint64_t occupied_bytes = space_.occupied_bytes();
  for (const Candidate& candidate : std::exchange(offered_, {})) {
    const std::uint64_t percent =
        occupied_bytes > comfortable_bytes ? kPercentWhenShort : kPercentAlways;
    if (is_sparse(candidate.live_bytes, percent) &&
        remembered_.is_tracked(candidate.region->bottom)) {
      chosen_.push_back(candidate);
      occupied_bytes -= region_bytes - candidate.live_bytes;
    } else {
      remembered_.untrack(candidate.region->bottom);
    }
  }
  std::ranges::reverse(chosen_);
  if (chosen_.empty()) remembered_.untrack_all();
}

// A candidate may have been pinned, or too much may have come to point into it.
bool Candidates::can_evacuate(const Region& region) const {
  return remembered_.is_tracked(region.bottom) && region.is_movable();
}

Candidates::Batch Candidates::next_batch(std::uint64_t work_budget) const {
  Batch batch;
  const std::uint64_t room_bytes = (options_.max_bytes - space_.occupied_bytes()) / 2;
  for (const Candidate& candidate : std::views::reverse(chosen_)) {
    if (!can_evacuate(*candidate.region)) continue;
    const bool fits = batch.work + work_of(candidate) <= work_budget &&
                      batch.live_bytes + candidate.live_bytes <= room_bytes;
    if (!fits && !batch.regions.empty()) break;
    batch.regions.push_back(candidate.region);
    batch.live_bytes += candidate.live_bytes;
    batch.freed_bytes += space_.region_bytes() - candidate.live_bytes;
    batch.work += work_of(candidate);
  }
  return batch;
}

Candidates::Batch Candidates::take_batch(std::uint64_t work_budget) {
  Batch batch = next_batch(work_budget);
  for (std::size_t taken = 0; !chosen_.empty(); chosen_.pop_back()) {
    const Region& region = *chosen_.back().region;
    if (!can_evacuate(region)) {
      remembered_.untrack(region.bottom);
    } else if (taken++ == batch.regions.size()) {
      break;
    }
  }
  return batch;
}

void Candidates::clear() {
  chosen_.clear();
  remembered_.untrack_all();
}

}  // namespace weir::detail
