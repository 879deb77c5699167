#include "src/gc/low_pause/pacer.h"

#include <mutex>
#include <thread>

namespace weir::detail {
namespace {

// A stall is short beside any target, since a sleep may last longer than was asked for.
constexpr std::chrono::microseconds kMaxStall(200);
constexpr int kStallDivisor = 8;
// In reserves: the room that a cycle has to make for a wait to have been worth while, and the room
// from which waiting is tried again.
constexpr std::uint64_t kWorthwhileRoom = 2;
constexpr std::uint64_t kPromisingRoom = 4;
// The one under way, one that begins during the wait, and one for what other threads took of that.
constexpr std::uint64_t kMostCyclesAwaited = 3;
// The most that a thread assists in ranking at a time, and the least that it then runs.
constexpr std::chrono::milliseconds kMostCatchingUp(10);

}  // namespace

void Pacer::pace(ThreadRecord& thread, const AllocationRequest& request) {
  std::unique_lock guard(heap_.lock);
  if (is_waiting_futile_) is_waiting_futile_ = lacks_room(request, kPromisingRoom);
  if (!is_waiting_futile_ && lacks_room(request, 1)) {
    guard.unlock();
    return wait_for_room(thread, request);
  }

  if (is_outrun() &&
      std::max(next_catching_up_, policy_.share_beside_mixed.paid_at) <= Clock::now()) {
    guard.unlock();
    catch_up(thread);
    guard.lock();
  }

  // Mixed pauses follow each other as closely as the mutators' share allows, since each has to scan
  // all the cards that were dirtied since the last.
  const bool has_cards_to_rank =
      !chooser_.is_empty() && (refiner_.has_work() || cycle_.is_active());
  if (!chooser_.is_empty() && !has_cards_to_rank) {
    if (heap_.options.young_bytes == 0 && !policy_.share_beside_mixed.is_overdrawn(Clock::now()))
      heap_.allocator.spend_budget();
    return;
  }
  if (!cycle_.is_active() && !has_cards_to_rank) return;
  const CycleProgress progress{
      .marked_bytes = cycle_.marked_bytes(),
      .swept = cycle_.swept_part(),
      .ranked = has_cards_to_rank ? std::optional(refiner_.ranked_part()) : std::nullopt,
      .young_bytes = heap_.allocator.spent_bytes(),
      .external_bytes = heap_.weak_tables.external_bytes()};
  const Lag lag = lag_of(progress, policy_.cycles, policy_.history, heap_.space.occupancy());
  if (lag == Lag::kNone || (lag == Lag::kSlight && !policy_.share.is_paid(Clock::now()))) return;
  policy_.cycles.has_lagged = true;
  guard.unlock();
  help_cycle(thread);
}

bool Pacer::is_outrun() const {
  WEIR_CHECK(heap_.lock.is_held(), "the policy is read under the heap's lock");
  return policy_.mixed.is_outrun() && !chooser_.is_empty() && !cycle_.is_active() &&
         refiner_.has_work();
}

// The program dirties cards about as fast as they are ranked, so no pause would ever find few
// enough. This leaves the mixed pauses their credit, or they could make no use of it.
void Pacer::catch_up(ThreadRecord& thread) {
  if (heap_.options.young_bytes == 0) collect(thread, false);
  const Clock::time_point deadline = Clock::now() + kMostCatchingUp;
  std::unique_lock guard(heap_.lock);
  while (is_outrun() && Clock::now() < deadline) {
    guard.unlock();
    help_cycle(thread);
    guard.lock();
  }
  next_catching_up_ = Clock::now() + kMostCatchingUp;
}

bool Pacer::collect(ThreadRecord& thread, bool needs_cycle) {
  return heap_.try_pause(thread, "allocation", [&](TimedPause& pause) {
    collections_.collect_for_room(pause, needs_cycle);
  });
}

bool Pacer::lacks_room(const AllocationRequest& request, std::uint64_t reserves) const {
  const std::scoped_lock guard(heap_.lock);
  const Occupancy& heap = heap_.space.occupancy();
  return heap.max_bytes - heap.occupied_bytes <
         heap_.space.charge_for(request.size_bytes) + reserves * reserve_bytes(heap);
}

// All that a long pause would do is done in short ones. Only if that fails does the thread go on
// into the reserve, and come to a full collection.
void Pacer::wait_for_room(ThreadRecord& thread, const AllocationRequest& request) {
  std::unique_lock guard(heap_.lock);
  const std::uint64_t& cycles = heap_.observer.statistics.concurrent_cycles;
  const std::uint64_t first_cycle = cycles;
  bool has_begun_cycle = false;
  for (bool is_first = true; lacks_room(request, has_begun_cycle ? kWorthwhileRoom : 1);
       is_first = false) {
    const bool has_candidates = !chooser_.is_empty() && !cycle_.is_active();
    const bool is_idle = !has_candidates && !cycle_.is_active();
    if (is_waiting_futile_ || (is_idle && has_begun_cycle) ||
        cycles > first_cycle + kMostCyclesAwaited) {
      is_waiting_futile_ = true;
      return;
    }
    const bool has_young = is_first && heap_.allocator.spent_bytes() != 0;
    guard.unlock();
    if (has_young || (has_candidates && !refiner_.has_work())) {
      collect(thread, false);
    } else if (is_idle) {
      has_begun_cycle = collect(thread, true);
    } else {
      help_cycle(thread);
    }
    guard.lock();
  }
}

// All workers mark, or rank cards, in a short pause. Where that is no quicker, the thread leaves
// its core to the marking thread instead, and no other thread has to stop.
void Pacer::help_cycle(ThreadRecord& thread) {
  const bool is_parallel =
      heap_.options.workers > 1 && (cycle_.is_marking() || !cycle_.is_active());
  if (!is_parallel && marking_thread_.is_running()) return stall(thread);
  heap_.try_pause(thread, "marking", [this](TimedPause& pause) {
    cycle_.assist(pause);
    const Clock::time_point end = Clock::now();
    policy_.learn_pause(end, end - pause.start());
  });
}

void Pacer::stall(ThreadRecord& thread) {
  PauseInfo info{.kind = Phase::kPacing, .cause = "marking"};
  std::unique_lock guard(heap_.lock);
  if (heap_.observer.is_watched()) info.used_before_bytes = heap_.space.used_bytes();
  info.used_after_bytes = info.used_before_bytes;
  info.capacity_bytes = heap_.space.capacity_bytes();
  guard.unlock();

  info.start = Clock::now();
  {
    const PhaseScope phase(heap_.observer, Phase::kPacing);
    heap_.safepoints.park(thread);
    std::this_thread::sleep_for(std::min(kMaxStall, heap_.options.pause_target / kStallDivisor));
    heap_.safepoints.unpark(thread);
  }
  info.duration = Clock::now() - info.start;
  guard.lock();
  heap_.observer.report(info);
  policy_.learn_pause(info.start + info.duration, info.duration);
}

}  // namespace weir::detail
