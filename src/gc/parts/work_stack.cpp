#include "src/gc/parts/work_stack.h"

#include <algorithm>
#include <bit>

#include "src/base/machine.h"

namespace weir::detail {
namespace {

constexpr std::uint32_t kLocalTasks = 4096;
constexpr std::string_view kPoolPurpose = "the collector's work stack";

// Room for a task for each 256 bytes of heap. It is address space until it is needed.
std::uint64_t pool_capacity(const HeapOptions& options) {
  const std::optional<std::uint32_t> limit = options.stress.work_stack_entries;
  return limit ? *limit : std::max<std::uint64_t>(options.max_bytes / 256, 1 << 16);
}

}  // namespace

WorkPool::WorkPool(Span heap, const HeapOptions& options)
    : capacity_(pool_capacity(options)),
      memory_(Mapping::anywhere(capacity_ * sizeof(Task), kPoolPurpose)),
      heap_base_(heap.begin),
      region_shift_(std::countr_zero(options.region_bytes)),
      overflowed_(heap.size_bytes() >> region_shift_) {
  memory_.open(memory_.size_bytes(), kPoolPurpose);
  memory_.use_huge_pages(false);
}

void WorkPool::open() {
  active_ = 1;
  is_done_ = false;
}

bool WorkPool::join() {
  const Lock lock(mutex_);
  if (is_done_) return false;
  ++active_;
  return true;
}

bool WorkPool::wait_for_work(WorkStack& stack) {
  Lock lock(mutex_);
  if (is_done_) return false;
  if (take(stack)) return true;
  if (--active_ == 0) {
    end_drain();
    return false;
  }

  const auto has_news = [this] { return size_ != 0 || is_done_; };
  ++waiting_;
  is_hungry_ = true;
  lock.unlock();
  spin_until(has_news);
  lock.lock();
  changed_.wait(lock, has_news);
  --waiting_;
  if (is_done_) return false;
  ++active_;
  return take(stack);
}

void WorkPool::close() {
  const Lock lock(mutex_);
  end_drain();
}

void WorkPool::end_drain() {
  is_done_ = true;
  is_hungry_ = false;
  changed_.notify_all();
}

bool WorkPool::refill(WorkStack& stack) {
  if (size_ == 0) return false;
  const Lock lock(mutex_);
  return take(stack);
}

bool WorkPool::take(WorkStack& stack) {
  const std::uint64_t fair_share = (size_ + waiting_) / (waiting_ + 1);
  const std::uint64_t count = std::min<std::uint64_t>(fair_share, stack.memory_.size() / 2);
  if (count == 0) return false;
  size_ -= count;
  stack.top_ = std::copy_n(memory_.begin().as<Task>() + size_, count, stack.top_);
  is_hungry_ = size_ == 0 && waiting_ != 0;
  return true;
}

bool WorkPool::put(std::span<const Task> tasks) {
  const Lock lock(mutex_);
  if (tasks.size() > capacity_ - size_) return false;
  std::ranges::copy(tasks, memory_.begin().as<Task>() + size_);
  size_ += tasks.size();
  is_hungry_ = false;
  if (waiting_ != 0) changed_.notify_all();
  return true;
}

void WorkPool::note_overflow(Address place) {
  const Lock lock(mutex_);
  overflowed_.add(static_cast<std::uint32_t>((place - heap_base_) >> region_shift_));
  has_overflowed_ = true;
}

std::optional<std::uint32_t> WorkPool::take_overflow() {
  const std::uint32_t index = has_overflowed_ ? overflowed_.next(0) : RegionSet::kNone;
  has_overflowed_ = index != RegionSet::kNone;
  if (!has_overflowed_) return std::nullopt;
  overflowed_.remove(index);
  ++overflow_count_;
  return index;
}

void WorkPool::clear() {
  size_ = 0;
  while (take_overflow()) continue;
}

void WorkPool::check() const {
  WEIR_CHECK(size_ == 0 && waiting_ == 0 && overflowed_.next(0) == RegionSet::kNone,
             "a trace leaves no work behind");
}

WorkStack::WorkStack(WorkPool& pool, const HeapOptions& options)
    : pool_(pool),
      memory_(std::min(options.stress.work_stack_entries.value_or(kLocalTasks), kLocalTasks)) {
  top_ = bottom_ = memory_.data();
  end_ = bottom_ + memory_.size();
}

bool WorkStack::spill() {
  const std::size_t half = size() / 2;
  if (!pool_.put({bottom_, half})) return false;
  top_ = std::copy(bottom_ + half, top_, bottom_);
  return true;
}

}  // namespace weir::detail
