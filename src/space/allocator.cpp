#include "src/space/allocator.h"

#include <algorithm>

#include "src/base/native_memory.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kMinTlabBytes = 2 * kKiB;
constexpr std::uint64_t kMaxTlabBytes = 128 * kKiB;
// A buffer is replaced only once at most this fraction of it is left, which bounds the waste.
constexpr std::uint64_t kTlabWasteDivisor = 32;
// Each thread leaves half a buffer unused, on average, when the budget runs out. With this many
// buffers a thread, that is about 3% of it.
constexpr std::uint64_t kTlabsPerThread = 16;

}  // namespace

Block Allocator::allocate(TlabOwner& thread, const AllocationRequest& request) {
  check_locked();
  const Block block = find_block(thread, request);
  if (block) thread.uninitialised = {block.address, block.address + request.size_bytes};
  return block;
}

Block Allocator::find_block(TlabOwner& thread, const AllocationRequest& request) {
  const std::uint64_t size_bytes = request.size_bytes;
  if (size_bytes > space_.max_small_bytes()) return allocate_large(size_bytes);
  if (request.non_moving) return allocate_non_moving(size_bytes);
  if (const Block block = allocate_small(thread, size_bytes)) return block;
  return holes_take_all_ && space_.free_bytes() == 0 ? take_hole(size_bytes) : Block();
}

Block Allocator::allocate_small(TlabOwner& thread, std::uint64_t size_bytes) {
  if (!is_within_budget(size_bytes)) return {};

  // Keep a buffer that still has a fair amount of room, and go round it.
  const std::uint64_t buffer_bytes = thread.hides_tlab ? kMinTlabBytes : tlab_bytes_;
  if (thread.tlab.end - thread.tlab_top > buffer_bytes / kTlabWasteDivisor ||
      size_bytes > buffer_bytes) {
    return {take_eden(size_bytes, size_bytes).begin};
  }
  const Span buffer = take_eden(size_bytes, buffer_bytes);
  if (buffer.is_empty()) return {};
  retire_tlab(thread);
  thread.tlab = buffer;
  thread.tlab_top = buffer.begin;
  thread.show_tlab();
  return {thread.take_from_tlab(size_bytes)};
}

Span Allocator::take_eden(std::uint64_t min_bytes, std::uint64_t wanted_bytes) {
  const auto room = [this] { return space_.extent(*eden_).end - eden_->top; };
  if (eden_ == nullptr || room() < min_bytes) {
    if (space_.free_bytes() == 0) return {};
    eden_ = space_.acquire(Generation::kYoung);
  }
  const Span taken{eden_->top, eden_->top + std::min(wanted_bytes, room())};
  eden_->top = taken.end;
  spent_bytes_ += taken.size_bytes();
  allocated_bytes_ += taken.size_bytes();
  return taken;
}

Block Allocator::allocate_large(std::uint64_t size_bytes) {
  const std::uint64_t whole_bytes = align_up(size_bytes, space_.region_bytes());
  if (!is_within_budget(whole_bytes) || whole_bytes > space_.free_bytes()) return {};
  Block block;
  const Region* const head = space_.acquire_large(size_bytes, block.is_zero);
  if (head == nullptr) return {};
  block.address = head->bottom;
  spent_bytes_ += whole_bytes;
  allocated_bytes_ += size_bytes;
  return block;
}

Block Allocator::allocate_non_moving(std::uint64_t size_bytes) {
  Block block = take_hole(size_bytes);
  if (!block) {
    if (!is_within_budget(size_bytes) || space_.free_bytes() == 0) return {};
    Region& region = *space_.acquire(Generation::kOld);
    region.top = space_.extent(region).end;
    spent_bytes_ += space_.region_bytes();
    block = take_end_of(region.used(), size_bytes);
  }
  space_.region_of(block.address).is_non_moving = true;
  return block;
}

Block Allocator::take_hole(std::uint64_t size_bytes) {
  const auto tightest = holes_.lower_bound(size_bytes);
  if (tightest == holes_.end()) return {};
  const Span hole{tightest->second, tightest->second + tightest->first};
  holes_.erase(tightest);
  return take_end_of(hole, size_bytes);
}

// From the end, so that what the start table says of the rest stays true.
Block Allocator::take_end_of(Span hole, std::uint64_t size_bytes) {
  const Span object{hole.end - size_bytes, hole.end};
  write_filler({hole.begin, object.begin});
  add_hole({hole.begin, object.begin});
  space_.starts().record(object);
  space_.region_of(object.begin).may_hold_traced = true;

  // The caller may treat the object as fresh, and store into it with no barrier.
  space_.cards().dirty(object);
  allocated_bytes_ += size_bytes;
  return {object.begin};
}

void Allocator::add_hole(Span hole) {
  check_locked();
  if (hole.is_empty()) return;
  // A hole that cannot be listed is found again by the next collection of its region.
  std::ignore = try_allocating([&] { holes_.emplace(hole.size_bytes(), hole.begin); });
}

// The room above each region's top becomes a hole too.
void Allocator::open_holes_to_all() {
  holes_take_all_ = true;
  space_.for_each(Generation::kOld, [&](Region& region) {
    if (region.is_large()) return;
    const Span tail{region.top, space_.extent(region).end};
    write_filler(tail);
    add_hole(tail);
    region.top = tail.end;
  });
}

void Allocator::forget_holes() {
  holes_.clear();
  holes_take_all_ = false;
}

void Allocator::retire_tlab(TlabOwner& thread) {
  check_locked();
  thread.make_tlab_walkable();
  allocated_bytes_ -= thread.tlab.end - thread.tlab_top;
  thread.tlab = thread.last_outside_tlab = {};
  thread.tlab_top = thread.tlab_end = {};
}

void Allocator::restart(std::uint64_t budget_bytes, std::size_t thread_count) {
  eden_ = nullptr;
  budget_bytes_ = budget_bytes;
  spent_bytes_ = 0;

  const std::uint64_t share =
      budget_bytes / (kTlabsPerThread * std::max<std::uint64_t>(thread_count, 1));
  tlab_bytes_ = std::bit_floor(
      std::clamp(share, kMinTlabBytes, std::min(kMaxTlabBytes, space_.max_small_bytes())));
}

void Allocator::check() const {
  WEIR_CHECK(eden_ == nullptr || space_.state(*eden_) == RegionState::kYoung, "eden is young");
  for (const auto& [size_bytes, begin] : holes_) {
    const Region& region = space_.region_of(begin);
    WEIR_CHECK(space_.state(region) == RegionState::kOld && begin + size_bytes <= region.top &&
                   is_filler(Header::of(Ref(begin))),
               "a hole is a filler in an old region");
  }
}

}  // namespace weir::detail
