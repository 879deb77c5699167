#include "src/runtime/slow_allocation.h"

#include "src/gc/policy/heap_sizing.h"

namespace weir::detail {
namespace {

// Stress collects old regions after so many young collections, and one more for each so many live
// bytes. That keeps the cost of an allocation constant.
constexpr std::uint64_t kMinStressInterval = 16;
constexpr std::uint64_t kLiveBytesPerStressStep = 64;

}  // namespace

Block SlowAllocation::allocate(ThreadRecord& thread, const AllocationRequest& request) {
  heap_.safepoints.forbid_in_pause(thread, "allocated");
  const bool may_collect = thread.scopes().no_collect_depth == 0;
  if (may_collect) {
    heap_.safepoints.yield(thread);
    repair_after_fork();
    if (heap_.options.stress.collect_every != 0) stress(thread);
  }
  if (!request.non_moving) {
    if (const Address address = thread.take_from_tlab(request.size_bytes)) return {address};
  }
  if (request.size_bytes > heap_.options.max_bytes) return {};
  if (!may_collect) return allocate_by_growing(thread, request);
  collector_.pace(thread, request);

  for (Block block;;) {
    {
      const std::scoped_lock guard(heap_.lock);
      block = heap_.allocator.allocate(thread, request);
    }
    // The request is served before the pause ends, so no other thread can take the room first.
    const auto collect = [&](TimedPause& pause) { block = make_room(pause, thread, request); };
    if (block || heap_.try_pause(thread, "allocation", collect)) return block;
  }
}

Block SlowAllocation::allocate_by_growing(ThreadRecord& thread, AllocationRequest request) {
  request.may_overspend = true;
  Space& space = heap_.space;
  const std::scoped_lock guard(heap_.lock);
  if (const Block block = heap_.allocator.allocate(thread, request)) return block;
  space.set_capacity(grown_capacity(request.size_bytes, space.occupancy()));
  if (const Block block = heap_.allocator.allocate(thread, request)) return block;
  space.set_accounting(Accounting::kByPage);
  return heap_.allocator.allocate(thread, request);
}

Block SlowAllocation::make_room(TimedPause& pause, ThreadRecord& thread,
                                const AllocationRequest& request) {
  if (collector_.has_external_pressure()) pause.set_cause("external memory");
  if (const Block block = collector_.make_room(pause, thread, request)) return block;

  const std::uint64_t pending_bytes = align_up(request.size_bytes, heap_.space.region_bytes());
  const auto retry = [&] { return heap_.allocator.allocate(thread, request); };
  collector_.collect_fully(pause, Compaction::kUsual, pending_bytes);
  if (is_over_overhead_limit()) return {};
  if (const Block block = retry()) return block;

  // If the live objects leave the room, then it is lost to fragmentation.
  const std::uint64_t least_bytes = heap_.observer.statistics.live_bytes + request.size_bytes;
  if (least_bytes + heap_.space.sliding_bytes() <= heap_.options.max_bytes) {
    heap_.space.set_accounting(Accounting::kByPage);
    if (const Block block = retry()) return block;
  }
  collector_.collect_fully(pause, Compaction::kMaximal, pending_bytes);
  if (const Block block = retry()) return block;
  if (request.size_bytes <= heap_.space.max_small_bytes()) heap_.allocator.open_holes_to_all();
  return retry();
}

// After one failure the program gets as long again, to free something.
bool SlowAllocation::is_over_overhead_limit() {
  overhead_ = after_forced_collection(overhead_, heap_.observer.statistics.live_bytes,
                                      heap_.allocator.allocated_bytes(),
                                      heap_.options.overhead_limit, heap_.space.occupancy());
  if (!overhead_.is_thrashing()) return false;
  overhead_.streak = 0;
  return true;
}

// It moves nothing, so that the child goes on sharing its parent's pages.
void SlowAllocation::repair_after_fork() {
  if (!heap_.threads.needs_repair() || heap_.safepoints.is_stopper()) return;
  TimedPause pause = heap_.pause("fork");
  if (heap_.threads.needs_repair()) collector_.collect_fully(pause, Compaction::kNone, 0);
}

void SlowAllocation::stress(ThreadRecord& thread) {
  if (++thread.allocation_count % heap_.options.stress.collect_every != 0) return;
  TimedPause pause = heap_.pause("stress");
  const std::uint64_t live_bytes = heap_.observer.statistics.live_bytes;
  if (++stress_count_ < kMinStressInterval + live_bytes / kLiveBytesPerStressStep) {
    return collector_.collect_young(pause);
  }
  stress_count_ = 0;
  collector_.stress_old_generation(pause);
}

void SlowAllocation::note_external_growth(ThreadRecord& thread) {
  if (!collector_.has_external_pressure()) return;
  thread.cut_tlab_short();
  heap_.allocator.spend_budget();
}

}  // namespace weir::detail
