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
  if (request.size_bytes > space_.max_small_bytes()) return allocate_large(request);
  if (request.non_moving) return allocate_non_moving(request);
  if (const Block block = allocate_small(thread, request)) return block;
  const bool is_full =
      space_.free_bytes() < space_.charge_for(request.size_bytes) || !space_.has_free_region();
  return holes_take_all_ && is_full ? take_hole(request.size_bytes) : Block();
}

Block Allocator::allocate_small(TlabOwner& thread, const AllocationRequest& request) {
  const std::uint64_t size_bytes = request.size_bytes;
  if (!is_within_budget(request, size_bytes)) return {};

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
  Span taken = take_eden_gap(min_bytes, wanted_bytes);
  if (taken.is_empty())
    taken = space_.take(eden_, Generation::kYoung, min_bytes, wanted_bytes, Limit::kCapacity);
  spent_bytes_ += taken.size_bytes();
  allocated_bytes_ += taken.size_bytes();
  return taken;
}

// A gap that is too small for a small object is given up.
Span Allocator::take_eden_gap(std::uint64_t min_bytes, std::uint64_t wanted_bytes) {
  while (!eden_gaps_.empty() && eden_gaps_.back().size_bytes() < std::min(min_bytes, kMinTlabBytes))
    eden_gaps_.pop_back();
  if (eden_gaps_.empty() || eden_gaps_.back().size_bytes() < min_bytes) return {};
  Span& gap = eden_gaps_.back();
  const Span taken = Span{gap.begin, gap.begin + wanted_bytes}.within(gap);
  gap.begin = taken.end;
  write_filler(gap);
  if (space_.region_of(taken.begin).has_anchors) space_.starts().anchor(taken);
  return taken;
}

void Allocator::add_eden_gap(Span gap) {
  if (gap.size_bytes() >= kMinTlabBytes) std::ignore = try_append(eden_gaps_, gap);
}

Block Allocator::allocate_large(const AllocationRequest& request) {
  const std::uint64_t cost_bytes = space_.charge_for(request.size_bytes);
  if (!is_within_budget(request, cost_bytes)) return {};
  Block block;
  Region* const head = space_.acquire_large(request.size_bytes, block.is_zero);
  if (head == nullptr) return {};
  block.address = head->bottom;
  head->is_non_moving = request.non_moving;
  spent_bytes_ += cost_bytes;
  allocated_bytes_ += request.size_bytes;
  return block;
}

// A new region begins with the object, and the rest of it is a hole.
Block Allocator::allocate_non_moving(const AllocationRequest& request) {
  Block block = take_hole(request.size_bytes);
  if (!block) {
    if (!is_within_budget(request, request.size_bytes)) return {};
    Region* region = nullptr;
    const std::uint64_t min_bytes = request.size_bytes + kFillerHeaderBytes;
    const Span taken =
        space_.take(region, Generation::kOld, min_bytes, min_bytes, Limit::kCapacity);
    if (taken.is_empty()) return {};
    spent_bytes_ += space_.region_bytes();
    region->top = space_.extent(*region).end;
    block = take_end_of({taken.begin, taken.begin + request.size_bytes}, request.size_bytes);
    open_as_hole({taken.begin + request.size_bytes, region->top});
  }
  space_.region_of(block.address).is_non_moving = true;
  return block;
}

Block Allocator::take_hole(std::uint64_t size_bytes) {
  const auto tightest = holes_.lower_bound(size_bytes);
  if (tightest == holes_.end()) return {};
  const Span hole{tightest->second, tightest->second + tightest->first};
  if (!space_.try_claim({hole.end - size_bytes, hole.end})) return {};
  holes_.erase(tightest);
  return take_end_of(hole, size_bytes);
}

// In a heap that is full by page, all that can be had of a hole is on the pages at its two ends.
// The filler between them keeps its header on the first.
void Allocator::keep_ends_of_holes() {
  const std::uint64_t unit_bytes = space_.pages().unit_bytes();
  for (const auto& [size_bytes, begin] : std::exchange(holes_, {})) {
    const Span hole{begin, begin + size_bytes};
    if (space_.pages().cost_bytes(hole) == 0) {
      add_hole(hole);
      continue;
    }
    const Span dropped{align_up(begin + kFillerHeaderBytes, unit_bytes) - kFillerHeaderBytes,
                       align_down(hole.end, unit_bytes)};
    const Span upper{dropped.end, hole.end};
    const bool has_upper = !dropped.is_empty() && space_.pages().cost_bytes(upper) == 0;
    open_as_hole({begin, dropped.begin});
    write_filler({dropped.begin, has_upper ? dropped.end : hole.end});
    if (has_upper) open_as_hole(upper);
  }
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
  tenured_bytes_ += size_bytes;
  return {object.begin};
}

void Allocator::add_hole(Span hole) {
  check_locked();
  if (hole.is_empty()) return;
  // A hole that cannot be listed is found again by the next collection of its region.
  std::ignore = try_allocating([&] { holes_.emplace(hole.size_bytes(), hole.begin); });
}

void Allocator::open_as_hole(Span part) {
  write_filler(part);
  add_hole(part);
}

// The room beyond each region's objects becomes holes too.
void Allocator::open_holes_to_all() {
  holes_take_all_ = true;
  const auto try_open = [this](Span part) {
    if (part.is_empty() ||
        !space_.try_claim(Span{part.begin, part.begin + kFillerHeaderBytes}.within(part)))
      return false;
    open_as_hole(part);
    return true;
  };
  space_.for_each(Generation::kOld, [&](Region& region) {
    if (region.is_large()) return;
    const Span extent = space_.extent(region);
    if (try_open({region.top, extent.end})) region.top = extent.end;
    if (try_open({extent.begin, region.first})) region.first = region.indexed_top = extent.begin;
    space_.note_growth(region);
  });
  if (space_.is_by_page() && space_.has_free_region()) keep_ends_of_holes();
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
  budget_bytes_ = budget_bytes;
  spent_bytes_ = 0;

  const std::uint64_t share =
      budget_bytes / (kTlabsPerThread * std::max<std::uint64_t>(thread_count, 1));
  tlab_bytes_ = std::bit_floor(
      std::clamp(share, kMinTlabBytes, std::min(kMaxTlabBytes, space_.max_small_bytes())));
}

void Allocator::limit_tlabs(std::uint64_t bytes) {
  tlab_bytes_ =
      std::bit_floor(std::clamp(bytes, std::min(kMinTlabBytes, tlab_bytes_), tlab_bytes_));
}

void Allocator::check() const {
  WEIR_CHECK(eden_ == nullptr || space_.state(*eden_) == RegionState::kYoung, "eden is young");
  for (const Span gap : eden_gaps_) {
    WEIR_CHECK(gap.is_empty() || space_.state(gap.begin) == RegionState::kYoung,
               "eden's gaps are young");
  }
  for (const auto& [size_bytes, begin] : holes_) {
    const Region& region = space_.region_of(begin);
    WEIR_CHECK(space_.state(region) == RegionState::kOld && begin + size_bytes <= region.top &&
                   is_filler(Header::of(Ref(begin))),
               "a hole is a filler in an old region");
  }
}

}  // namespace weir::detail
