#include "stack_pool.h"

#include <sys/mman.h>

#include <bit>

namespace scheme {
namespace {

constexpr std::uint64_t kLargestPageBytes = 64 << 10;

std::uint64_t whole_pages(std::uint64_t size_bytes) {
  return (size_bytes + kLargestPageBytes - 1) / kLargestPageBytes * kLargestPageBytes;
}

}  // namespace

StackPool::StackPool(std::uint64_t limit_bytes, std::uint64_t max_count)
    : size_bytes_(whole_pages(limit_bytes + kStackReserveBytes)), max_count_(max_count) {}

StackPool::~StackPool() {
  for (const Memory memory : free_) munmap(memory.data(), memory.size());
}

bool StackPool::is_exhausted() {
  const std::scoped_lock guard(mutex_);
  return free_.empty() && count_ == max_count_;
}

StackPool::Memory StackPool::take() {
  const std::scoped_lock guard(mutex_);
  if (!free_.empty()) {
    const Memory memory = free_.back();
    free_.pop_back();
    return memory;
  }
  if (count_ == max_count_) return {};
  free_.reserve(std::bit_ceil(count_ + 1));
  void* const start = mmap(nullptr, size_bytes_, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (start == MAP_FAILED) return {};
  madvise(start, size_bytes_, MADV_NOHUGEPAGE);  // or the first frame may take 2 MiB
  ++count_;
  return {static_cast<std::byte*>(start), size_bytes_};
}

void StackPool::give_back(Memory memory) noexcept {
  madvise(memory.data(), memory.size(), MADV_DONTNEED);
  const std::scoped_lock guard(mutex_);
  free_.push_back(memory);
}

}  // namespace scheme
