// Finds memory for mutators, without collecting.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "src/base/locks.h"
#include "src/space/space.h"
#include "src/space/tlab.h"

namespace weir::detail {

struct AllocationRequest {
  std::uint64_t size_bytes = 0;
  bool non_moving = false;
  bool may_overspend = false;  // the budget of the young generation, since it cannot collect
};

// Memory for one object, with no header yet.
struct Block {
  Address address;
  bool is_zero = false;

  explicit operator bool() const { return static_cast<bool>(address); }
};

// Every function needs the heap's lock.
class Allocator {
 public:
  Allocator(const HeapLock& lock, Space& space) : lock_(lock), space_(space) {}

  // Nothing, if the budget or the capacity is spent. The first request after a collection is not
  // held to the budget.
  Block allocate(TlabOwner& thread, const AllocationRequest& request);

  void retire_tlab(TlabOwner& thread);

  // Before a collection.
  void close_eden() {
    if (eden_ != nullptr) eden_->is_cut_short = true;
    eden_ = nullptr;
    eden_gaps_.clear();
  }
  // A filler in a young region, which new objects take before any new region.
  void add_eden_gap(Span gap);
  // Starts afresh after the young regions have been collected or promoted.
  void restart(std::uint64_t budget_bytes, std::size_t thread_count);
  // Until the next restart.
  void limit_tlabs(std::uint64_t bytes);
  // Makes the next request fail, so that it collects.
  void spend_budget() { budget_bytes_ = spent_bytes_ = std::max<std::uint64_t>(spent_bytes_, 1); }
  bool is_half_spent() const { return spent_bytes_ >= budget_bytes_ / 2; }
  std::uint64_t spent_bytes() const { return spent_bytes_; }
  std::uint64_t allocated_bytes() const { return allocated_bytes_; }
  // Of those, what was old from the start.
  std::uint64_t tenured_bytes() const { return tenured_bytes_; }

  // Holes are fillers in old regions. Non-moving objects go there, and when no region is free
  // after the hardest collection, so does everything else.
  void add_hole(Span hole);
  void open_holes_to_all();
  void forget_holes();

  void check() const;

 private:
  void check_locked() const {
    WEIR_CHECK(lock_.is_held(), "the allocator is used under the heap's lock");
  }
  bool is_within_budget(const AllocationRequest& request, std::uint64_t cost_bytes) const {
    return request.may_overspend || spent_bytes_ == 0 || spent_bytes_ + cost_bytes <= budget_bytes_;
  }
  Block find_block(TlabOwner& thread, const AllocationRequest& request);
  Block allocate_small(TlabOwner& thread, const AllocationRequest& request);
  Block allocate_large(const AllocationRequest& request);
  Block allocate_non_moving(const AllocationRequest& request);
  Span take_eden_gap(std::uint64_t min_bytes, std::uint64_t wanted_bytes);
  void open_as_hole(Span part);
  void keep_ends_of_holes();
  Span take_eden(std::uint64_t min_bytes, std::uint64_t wanted_bytes);
  Block take_hole(std::uint64_t size_bytes);
  Block take_end_of(Span hole, std::uint64_t size_bytes);

  const HeapLock& lock_;
  Space& space_;
  Region* eden_ = nullptr;
  std::vector<Span> eden_gaps_;
  std::uint64_t budget_bytes_ = 0;
  std::uint64_t spent_bytes_ = 0;
  std::uint64_t tlab_bytes_ = 0;
  std::uint64_t allocated_bytes_ = 0;
  std::uint64_t tenured_bytes_ = 0;
  std::multimap<std::uint64_t, Address> holes_;  // by size
  bool holes_take_all_ = false;
};

}  // namespace weir::detail
