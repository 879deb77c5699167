// The memory of coroutines' native stacks.
//
// Linux gives a process about 65,000 mappings, and counts neighbours that are alike as one. So the
// pool leaves no holes: it keeps each mapping for the next stack, and gives back only the pages. It
// has no guard pages either. All code that recurses checks the stack's limit instead.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace scheme {

// Beyond each stack's limit: room for the collector, the JIT and the unwinder.
inline constexpr std::uint64_t kStackReserveBytes = 2 << 20;

// It must outlive the heap, whose end releases the last stacks.
class StackPool {
 public:
  using Memory = std::span<std::byte>;

  // Each stack has `limit_bytes` and the reserve. Only the pages that it touches take memory.
  StackPool(std::uint64_t limit_bytes, std::uint64_t max_count);
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool();

  // Whether `max_count` stacks are in use.
  bool is_exhausted();
  // Empty if the pool is exhausted, or the system refuses.
  Memory take();
  // On any thread.
  void give_back(Memory memory) noexcept;

 private:
  const std::uint64_t size_bytes_;
  const std::uint64_t max_count_;
  std::mutex mutex_;
  std::uint64_t count_ = 0;   // of the mappings
  std::vector<Memory> free_;  // has room for all of them
};

}  // namespace scheme
