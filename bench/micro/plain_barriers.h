// The store and the allocation as a runtime written in C++ would have them, for raw references.
// With a constexpr `vm` the compiler folds the constants; with any other it loads them.
#pragma once

#include <atomic>
#include <cstdint>

#include "weir/layout.h"
#include "weir/vm_config.h"

namespace weir::micro::plain {

using std::uint64_t;

template <class T>
T& at(uint64_t address) {
  return *reinterpret_cast<T*>(address);
}
template <class T>
T& of_thread(Thread thread, std::int32_t offset) {
  return *(thread.address() + offset).as<T>();
}

[[gnu::cold, gnu::noinline]] inline uint64_t call(const Entry& entry, Thread thread, uint64_t first,
                                                  uint64_t second = 0) {
  return entry.address.as<uint64_t(Thread, uint64_t, uint64_t)>()(thread, first, second);
}

[[gnu::always_inline]] inline void enqueue(Thread thread, std::int32_t index_offset,
                                           std::int32_t buffer_offset, const Entry& when_full,
                                           uint64_t item) {
  auto& index = of_thread<uint64_t>(thread, index_offset);
  if (index == 0) [[unlikely]] {
    call(when_full, thread, item);
    return;
  }
  const uint64_t next = index - 8;
  index = next;
  at<uint64_t>(of_thread<uint64_t>(thread, buffer_offset) + next) = item;
}

template <Barrier kBarrier>
[[gnu::always_inline]] inline void store(const VmSpec& vm, const Entries& entries, Thread thread,
                                         uint64_t slot, uint64_t value) {
  if (has_satb(kBarrier) && of_thread<std::uint8_t>(thread, vm.satb_active_offset) != 0)
      [[unlikely]] {
    if (const uint64_t old = at<uint64_t>(slot)) {
      enqueue(thread, vm.satb_index_offset, vm.satb_buffer_offset, entries.satb_queue_full, old);
    }
  }
  at<uint64_t>(slot) = value;
  if (has_satb(kBarrier) && ((slot ^ value) >> vm.region_shift == 0 || value == 0)) return;

  const uint64_t card_address = vm.card_table_base.bits() + (slot >> vm.card_shift);
  auto& card = at<std::uint8_t>(card_address);
  if (kBarrier == Barrier::kG1) {
    if (card == vm.young_card) [[likely]] {
      return;
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  if (kBarrier == Barrier::kG1Lean ? card != vm.clean_card
                                   : kBarrier != Barrier::kCard && card == vm.dirty_card) {
    return;
  }
  card = vm.dirty_card;
  if (kBarrier == Barrier::kG1) {
    enqueue(thread, vm.card_queue_index_offset, vm.card_queue_buffer_offset,
            entries.card_queue_full, card_address);
  }
}

struct Shape {
  uint64_t header;
  uint64_t size_bytes;
};

[[gnu::always_inline]] inline uint64_t allocate(const VmSpec& vm, const Entries& entries,
                                                Thread thread, const Shape& shape) {
  auto& top = of_thread<uint64_t>(thread, vm.tlab_top_offset);
  const uint64_t object = top;
  const uint64_t size_bytes = shape.size_bytes;
  if (object + size_bytes > of_thread<uint64_t>(thread, vm.tlab_end_offset)) [[unlikely]] {
    return call(entries.allocate_instance, thread, 0);
  }
  top = object + size_bytes;
  at<uint64_t>(object) = shape.header;
  for (uint64_t offset = 8; offset < size_bytes; offset += 8) at<uint64_t>(object + offset) = 0;
  std::atomic_thread_fence(std::memory_order_release);
  return object;
}

}  // namespace weir::micro::plain
