// The work that a trace has yet to do: a stack for each worker, and a pool that they share.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "src/base/locks.h"
#include "src/base/mapping.h"
#include "src/space/region_map.h"
#include "weir/heap_options.h"

namespace weir::detail {

// One word: a heap address, a kind in its two spare low bits, and a count above it.
class Task {
 public:
  enum Kind : std::uint8_t {
    kObject,
    kSlice,    // `count` elements of an array
    kSlot,     // of a young object
    kOldSlot,  // of an old object, so its new value may have to be remembered
  };
  static constexpr std::uint64_t kMaxCount = 1 << 14;
  // Added to the count of a slice that is a part of a large object's irregular tail.
  static constexpr std::uint64_t kOfTail = 1 << 15;

  Task() = default;
  Task(Kind kind, Address address, std::uint64_t count = 0)
      : bits_(address.bits() | kind | count << kCountShift) {}

  Kind kind() const { return static_cast<Kind>(bits_ & 3); }
  Address address() const { return Address(bits_ & ((std::uint64_t{1} << kCountShift) - 4)); }
  // Of a task of the kind kObject.
  Ref object() const { return Ref(Address(bits_)); }
  std::uint64_t count() const { return bits_ >> kCountShift & (kOfTail - 1); }
  bool is_of_tail() const { return (bits_ >> kCountShift & kOfTail) != 0; }
  // What is left of a slice without its first `count` slots, which end at `end`.
  Task after(std::uint64_t count, Address end) const {
    return {kSlice, end, (bits_ >> kCountShift) - count};
  }

 private:
  static constexpr int kCountShift = 48;
  std::uint64_t bits_;
};

// Calls `visit(Task)` with slices that cover an array's elements. `flags` is 0 or Task::kOfTail.
template <class Visit>
void for_each_slice(Span elements, const RefCodec& codec, std::uint64_t flags, Visit&& visit) {
  const std::uint64_t most_bytes = Task::kMaxCount << codec.slot_shift();
  for (Address at = elements.begin; at < elements.end; at += most_bytes) {
    const std::uint64_t count = std::min(elements.end - at, most_bytes) >> codec.slot_shift();
    visit(Task(Task::kSlice, at, count + flags));
  }
}

class WorkStack;

// Its size is fixed. When it is full, a task is dropped and its region noted, and the trace later
// scans that region again. So a trace never fails for lack of memory.
class WorkPool {
 public:
  WorkPool(Span heap, const HeapOptions& options);

  // Prepares for a parallel drain, in which worker 0 is already taking part.
  void open();
  // False if the drain has ended without this worker.
  bool join();
  // Refills an empty stack. Gives false, to every worker, once all of them are out of work.
  bool wait_for_work(WorkStack& stack);
  // Ends the drain early. The tasks stay where they are.
  void close();
  // The same as wait_for_work for a lone worker, who has nobody to wait for.
  bool refill(WorkStack& stack);

  // Whether a worker is waiting, and the pool is empty.
  bool is_hungry() const { return is_hungry_.load(std::memory_order_relaxed); }
  // All or nothing.
  bool put(std::span<const Task> tasks);

  void note_overflow(Address place);
  // The index of a region to scan again.
  std::optional<std::uint32_t> take_overflow();
  std::uint64_t overflow_count() const { return overflow_count_; }

  void clear();
  // Between two traces.
  void check() const;

 private:
  bool take(WorkStack& stack);
  void end_drain();

  alignas(64) std::atomic<bool> is_hungry_{false};
  alignas(64) Mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t capacity_;
  Mapping memory_;
  std::atomic<std::uint64_t> size_{0};
  std::atomic<bool> is_done_{false};
  std::uint32_t active_ = 0;
  std::uint32_t waiting_ = 0;

  Address heap_base_;
  int region_shift_;
  RegionSet overflowed_;
  bool has_overflowed_ = false;
  std::atomic<std::uint64_t> overflow_count_{0};
};

class WorkStack {
 public:
  WorkStack(WorkPool& pool, const HeapOptions& options);

  std::size_t size() const { return static_cast<std::size_t>(top_ - bottom_); }
  bool is_empty() const { return top_ == bottom_; }
  Task pop() {
    WEIR_CHECK(!is_empty(), "a task is there to be popped");
    return *--top_;
  }
  // False if neither the stack nor the pool has room.
  [[nodiscard]] bool push(Task task) {
    if (top_ == end_ && !spill()) [[unlikely]]
      return false;
    *top_++ = task;
    return true;
  }

  // Call it often: it feeds workers that have run dry.
  void share() {
    if (pool_.is_hungry() && size() >= 4) [[unlikely]]
      spill();
  }
  void clear() { top_ = bottom_; }

  // Lets a hot loop keep the top in a register. Meanwhile the stack is used only through this.
  class Cursor {
   public:
    // has_room() will ask for room for `room` tasks.
    Cursor(WorkStack& stack, std::ptrdiff_t room)
        : stack_(stack),
          top_(stack.top_),
          bottom_(stack.bottom_),
          crowded_(stack.end_ - std::min(room, stack.end_ - stack.bottom_)) {}
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor() { stack_.top_ = top_; }

    bool is_empty() const { return top_ == bottom_; }
    bool has_room() const { return top_ < crowded_; }
    Task pop() { return *--top_; }
    // Has no branch, and needs room even for null. Gives all ones if it has pushed, and else 0.
    std::uint64_t push_unless_null(Ref object) {
      const std::uint64_t mask = std::uint64_t{!object} - 1;
      *top_ = {Task::kObject, object.address()};
      top_ -= static_cast<std::int64_t>(mask);
      return mask;
    }
    using Place = Task*;
    Place place() const { return top_; }
    void go_back(Place place) { top_ = place; }
    // Runs code that uses the stack itself.
    template <class Function>
    [[gnu::always_inline]] void lend(Function&& run) {
      stack_.top_ = top_;
      run();
      top_ = stack_.top_;
    }

   private:
    WorkStack& stack_;
    Task* top_;
    Task* bottom_;
    Task* crowded_;
  };

 private:
  friend class WorkPool;
  // Gives the pool the older half, which leads to the most work.
  bool spill();

  Task* top_;
  Task* end_;
  Task* bottom_;
  WorkPool& pool_;
  std::vector<Task> memory_;
};

}  // namespace weir::detail
