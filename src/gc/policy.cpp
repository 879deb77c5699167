#include "src/gc/policy.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace weir::detail {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;
// Less work than this is over before another worker has woken up.
constexpr std::uint64_t kParallelBytes = 256 << 10;
constexpr double kHighSurvival = 0.75;
constexpr double kMostOldWorkNs = 8;
// Of recent time, how much mixed pauses may take while space is ample, and while it is not.
constexpr double kUsualHeldShare = 0.38;
constexpr double kMostHeldShare = 0.47;
constexpr std::uint32_t kMaxPromotionStreak = 64;
constexpr std::uint64_t kExternalStepBytes = 32 * kMiB;

// A young generation of this size stays in the last-level cache, beside the program's own data.
std::uint64_t cache_share_bytes() {
  const long size = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE));
  return size > 0 ? std::clamp(static_cast<std::uint64_t>(size) / 8, kMiB, 8 * kMiB) : 4 * kMiB;
}

double real(std::uint64_t number) { return static_cast<double>(number); }
std::uint64_t whole(double number) {
  return static_cast<std::uint64_t>(std::clamp(number, 0.0, 1e18));
}

// Follows a rise faster than a fall, and takes a wild sample for a disturbance.
void follow_cost(double& average, double sample) {
  sample = std::clamp(sample, 0.001, 2 * average);
  average += (sample - average) * (sample > average ? 0.5 : 0.2);
}

}  // namespace

Policy::Policy(const HeapOptions& options, Space& space)
    : options_(options), space_(space), cache_bytes_(cache_share_bytes()) {}

// ---- Young collections

// Pauses vary, so the usual one has to be well below the target.
double Policy::pause_budget_ns() const {
  return 0.4 * std::chrono::duration<double, std::nano>(options_.pause_target).count();
}

std::uint64_t Policy::wanted_young_bytes(bool is_hurried) const {
  // Large enough that copying is a small part of the work, and otherwise within the cache.
  const bool is_small = promotes_next() || (promotion_streak_ != 0 && trusts_small_samples_);
  const std::uint64_t roomy =
      is_small ? cache_bytes_ : std::max(cache_bytes_, whole(32 * average_survived_bytes_));
  if (!is_low_pause()) return roomy;

  // Allow for survival jumping, and leave part of the pause for old regions.
  const double cost_ns = promotes_next() ? promoted_ns_ : std::max(traced_ns_, copied_ns_ / 2);
  const std::uint64_t timely =
      std::max(whole((is_hurried ? 0.35 : 0.7) * pause_budget_ns() / cost_ns), kMiB / 4);
  return std::min({timely, promotes_next() ? timely : roomy, space_.capacity_bytes() / 8});
}

// While space is short, mixed pauses come twice as often, unless the mutators have had too little
// time of late.
std::uint64_t Policy::young_budget_bytes(bool is_mixed) const {
  if (options_.young_bytes != 0) return options_.young_bytes;
  const bool is_hurried = is_mixed && held_share_ < kMostHeldShare && !is_space_ample();
  const std::uint64_t free_bytes = space_.free_bytes();
  const std::uint64_t expected_bytes = whole(1.2 * real(free_bytes) * survival_ / (1 + survival_));
  const std::uint64_t copy_reserve =
      promotes_next() ? 0
                      : std::clamp(std::max(expected_bytes, survived_bytes_ * 5 / 4),
                                   free_bytes / 8, free_bytes / 2);
  return std::max(std::min(wanted_young_bytes(is_hurried), free_bytes - copy_reserve),
                  space_.region_bytes());
}

std::uint64_t Policy::promoted_between_mixed_bytes() const {
  return whole(survival_ * real(young_budget_bytes(true)));
}

EvacuationPlan Policy::plan_young(bool may_skip_trace, std::uint64_t allocated_bytes) const {
  EvacuationPlan plan;
  const StressOptions& stress = options_.stress;
  const bool is_turn = stress.promote_every != 0 && young_count_ % stress.promote_every == 0;
  plan.promotes_in_place = may_skip_trace && (promotes_next() || is_turn);

  // Ageing gives objects time to die, but copies those that do not once more.
  const std::uint32_t adapted_age = survival_ < 0.05                    ? 3
                                    : is_low_pause() && survival_ > 0.5 ? 0
                                                                        : 1;
  plan.tenure_age = options_.tenure_age.value_or(survived_bytes_ == 0 ? 2 : adapted_age);

  const std::uint64_t expected_bytes =
      std::max(whole(survival_ * real(allocated_bytes)), survived_bytes_) +
      cards_scanned_ * kCardBytes / 4 + space_.occupied_bytes() / kCardBytes / 32;
  const bool is_forced = stress.copy_limit_objects || stress.work_stack_entries;
  const std::uint64_t useful = is_forced ? options_.workers : 1 + expected_bytes / kParallelBytes;
  plan.workers = static_cast<std::uint32_t>(std::min<std::uint64_t>(useful, options_.workers));
  if (plan.promotes_in_place && !is_low_pause()) plan.workers = 1;
  return plan;
}

std::uint64_t Policy::old_work_budget(const EvacuationPlan& plan,
                                      std::uint64_t allocated_bytes) const {
  const double young_ns =
      real(allocated_bytes) * (plan.promotes_in_place ? promoted_ns_ : traced_ns_);
  return whole(std::max(pause_budget_ns() - young_ns, 0.3 * pause_budget_ns()) / old_work_ns_);
}

// Whether a cycle that began now would end with room to spare.
bool Policy::is_space_ample() const {
  return space_.free_bytes() > marking_needs_bytes_ + space_.capacity_bytes() / 16;
}

bool Policy::old_regions_can_wait() const {
  return !options_.manual_marking && held_share_ > kUsualHeldShare && is_space_ample();
}

void Policy::learn(const YoungOutcome& outcome) {
  ++young_count_;
  cards_scanned_ = outcome.cards_scanned;
  if (is_low_pause()) learn_times(outcome);
  if (outcome.was_traced) return learn_survival(outcome);
  if (promotes_next()) --promotions_left_;
  untraced_bytes_ += outcome.allocated_bytes;
}

// An average that fades over some five pause targets.
void Policy::note_held(Clock::time_point start, Clock::time_point end) {
  if (!is_low_pause()) return;
  const auto fading = [&](Clock::duration time) {
    return std::exp(-std::chrono::duration<double>(time) / (5 * options_.pause_target));
  };
  start = std::max(start, held_until_);
  end = std::max(start, end);
  held_share_ = 1 - (1 - held_share_ * fading(start - held_until_)) * fading(end - start);
  held_until_ = end;
}

// While most of what is allocated survives, tracing it is wasted. Then the young generation is
// promoted untraced, for longer and longer between measurements.
void Policy::learn_survival(const YoungOutcome& outcome) {
  survived_bytes_ = outcome.survived_bytes;
  average_survived_bytes_ += (real(survived_bytes_) - average_survived_bytes_) / 2;
  survival_ = std::min(
      1.0, real(survived_bytes_) / real(std::max<std::uint64_t>(outcome.allocated_bytes, 1)));

  const bool may_promote = !options_.tenure_age && !options_.stress.always_move;
  const bool is_high = survival_ >= kHighSurvival && outcome.allocated_bytes >= kMiB / 4;
  promotion_streak_ =
      may_promote && is_high ? std::clamp(4 * promotion_streak_, 1U, kMaxPromotionStreak) : 0;
  promotions_left_ = promotion_streak_;
}

void Policy::learn_times(const YoungOutcome& outcome) {
  if (outcome.allocated_bytes < kMiB / 8) return;
  // Promoting costs several times as much once a cycle has begun. That can happen at any pause, so
  // the young generation is always sized for it.
  if (!outcome.was_traced && !outcome.fed_remembered_sets) return;
  double& young_ns = outcome.was_traced ? traced_ns_ : promoted_ns_;
  const double total_ns = real(static_cast<std::uint64_t>(outcome.duration.count()));
  const double allocated = real(outcome.allocated_bytes);
  if (outcome.old_work != 0) {
    // The two parts are not timed apart. The old one takes the blame as far as is credible, since a
    // smaller young generation would only bring the pauses closer together.
    const double work = real(outcome.old_work);
    const double old_ns = std::max(total_ns - young_ns * allocated, total_ns / 8);
    follow_cost(old_work_ns_, std::min(old_ns / work, kMostOldWorkNs));
    if (old_ns > kMostOldWorkNs * work)
      follow_cost(young_ns, (total_ns - kMostOldWorkNs * work) / allocated);
    return;
  }
  follow_cost(young_ns, total_ns / allocated);
  if (outcome.was_traced && outcome.survived_bytes >= kMiB / 4) {
    follow_cost(copied_ns_, total_ns / real(outcome.survived_bytes));
  }
}

// ---- Old collections

bool Policy::wants_full() const {
  const std::uint64_t capacity = space_.capacity_bytes();
  const std::uint64_t room_after_old = capacity - std::min(capacity, occupied_after_old_);
  return space_.free_bytes() <= room_after_old / (promotes_next() ? 32 : 6);
}

bool Policy::wants_marking(std::uint64_t freed_bytes) const {
  const std::uint64_t capacity = space_.capacity_bytes();
  const std::uint64_t occupied = space_.occupied_bytes() - freed_bytes;
  if (marking_needs_bytes_ == 0) return occupied >= capacity / 2;
  // Cycles that follow each other with nothing promoted in between would find nothing.
  return occupied + marking_needs_bytes_ * 3 / 2 + capacity / 8 >= capacity &&
         occupied > occupied_after_old_;
}

// Allocation may use a little of the free space at once, and most of the rest as marking advances.
// So a program that outruns marking is slowed evenly from the start, and not stopped near the end.
std::chrono::microseconds Policy::pacing_hold(std::uint64_t marked_bytes, std::uint64_t young_bytes,
                                              std::uint64_t external_bytes) const {
  // Outside memory has doubled again since it called for a cycle.
  if (external_wants_old(external_bytes / 2)) return options_.pause_target / 8;
  if (space_.capacity_bytes() < options_.max_bytes) return {};
  const double expected = real(live_bytes_ != 0 ? live_bytes_ : occupied_at_marking_);
  const double progress = std::min(1.0, real(marked_bytes) / std::max(expected, 1.0));
  const double free_at_start = real(options_.max_bytes - occupied_at_marking_);
  const std::uint64_t due_bytes = whole(free_at_start * (0.85 - 0.77 * progress));
  const std::uint64_t free_bytes = space_.free_bytes() + whole((1 - survival_) * real(young_bytes));
  if (free_bytes >= due_bytes) return {};
  return options_.pause_target / (2 * free_bytes >= due_bytes ? 50 : 8);
}

void Policy::note_marking_ended() {
  const std::uint64_t occupied = space_.occupied_bytes();
  const std::uint64_t needed = occupied - std::min(occupied, occupied_at_marking_);
  marking_needs_bytes_ = std::max({needed, marking_needs_bytes_ * 7 / 8, space_.region_bytes()});
}

// Survival in a small young generation says little of how long objects live. If most of what was
// promoted has died, and the full collection spent its time on older objects, then a large young
// generation would have been cheaper. Either way survival is measured again.
void Policy::judge_promotion(std::uint64_t live_bytes, std::uint64_t untraced_live_bytes) {
  promotions_left_ = 0;
  if (const std::uint64_t promoted_bytes = std::exchange(untraced_bytes_, 0);
      promoted_bytes > live_bytes / 2) {
    trusts_small_samples_ = 2 * untraced_live_bytes >= std::min(live_bytes, promoted_bytes);
  }
}

void Policy::resize(std::uint64_t live_bytes, std::uint64_t pending_bytes) {
  live_bytes_ = live_bytes;
  occupied_after_old_ =
      is_low_pause() ? std::min(live_bytes, space_.occupied_bytes()) : space_.occupied_bytes();
  const std::uint64_t needed = live_bytes + pending_bytes;
  std::uint64_t capacity = space_.capacity_bytes();
  if (needed > capacity / 2) capacity = 2 * needed;
  if (needed < capacity / 4) capacity = 3 * needed;

  // Regions that pins or large objects hold may be mostly empty.
  const std::uint64_t occupied = space_.occupied_bytes();
  space_.set_capacity(
      std::max(capacity, occupied + occupied / 8 + pending_bytes + space_.region_bytes()));
  space_.uncommit(space_.capacity_bytes());
}

void Policy::grow(std::uint64_t pending_bytes) {
  space_.set_capacity(space_.capacity_bytes() + space_.capacity_bytes() / 4 + pending_bytes);
}

// ---- Memory outside the heap

bool Policy::external_wants_young(std::uint64_t external_bytes) const {
  return external_bytes > external_after_young_ + kExternalStepBytes;
}

bool Policy::external_wants_old(std::uint64_t external_bytes) const {
  return external_bytes > 2 * external_after_old_ + std::max(live_bytes_, 2 * kExternalStepBytes);
}

}  // namespace weir::detail
