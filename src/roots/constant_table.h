// The cells of one ConstantPool.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <forward_list>
#include <new>
#include <span>
#include <utility>

#include "src/roots/weak_cells.h"
#include "weir/value.h"

namespace weir::detail {

// No cell ever moves. The strong ones are roots while the table is on RootSet::constants, and slots
// of a code object once that owns it. From then on no cell is added, so marking reads the table
// with no lock. Changed and destroyed under the heap's lock.
class ConstantTable {
 public:
  ConstantTable() = default;
  ConstantTable(const ConstantTable&) = delete;
  ConstantTable& operator=(const ConstantTable&) = delete;
  ~ConstantTable() {
    while (first_ != nullptr) ::operator delete(std::exchange(first_, first_->next));
  }

  Slot add(Value value) {
    if (inline_count_ < kInlineCells) return slot_of(inline_cells_[inline_count_++] = value);
    if (last_ == nullptr || last_->count == last_->capacity) add_chunk();
    return slot_of(*new (last_->cells() + last_->count++) Value(value));
  }
  // It holds 0. forget_weak_cells() must come before the table's end.
  WeakCell& add_weak(WeakCells& all) {
    std::forward_list<WeakCell> node(1);
    all.admit();
    weak_cells_.splice_after(weak_cells_.before_begin(), node);
    return weak_cells_.front();
  }
  void forget_weak_cells(WeakCells& all) noexcept {
    for (WeakCell& cell : weak_cells_) all.forget(cell);
  }

  // Calls `visit(Slot)` for each strong cell, in the order of their adding.
  template <class Visit>
  void for_each(Visit&& visit) {
    for_each_run([&](std::span<Value> cells) {
      for (Value& cell : cells) visit(slot_of(cell));
    });
  }
  // The same with a `std::span<Value>` of adjacent cells at a time.
  template <class Visit>
  void for_each_run(Visit&& visit) {
    visit(std::span(inline_cells_.data(), inline_count_));
    for (Chunk* chunk = first_; chunk != nullptr; chunk = chunk->next)
      visit(std::span(chunk->cells(), chunk->count));
  }
  [[gnu::always_inline]] void prefetch() const {
    __builtin_prefetch(&inline_count_);
    __builtin_prefetch(static_cast<const void*>(&first_));
  }
  // Starts fetching the first cells that lie outside the table.
  [[gnu::always_inline]] void prefetch_chunk() const {
    if (first_ == nullptr) return;
    __builtin_prefetch(first_);
    __builtin_prefetch(first_->cells() + kFirstChunkCells - 1);
  }
  const std::forward_list<WeakCell>& weak_cells() const { return weak_cells_; }

  std::uint64_t size_bytes() const {
    std::uint64_t total = sizeof(*this);
    for (const Chunk* chunk = first_; chunk != nullptr; chunk = chunk->next)
      total += chunk->count * sizeof(Value);
    for (const WeakCell& cell : weak_cells_) total += sizeof(cell) + 2 * sizeof(void*);
    return total;
  }

  std::uint32_t list_index = 0;  // in RootSet::constants

 private:
  // Most functions have a few constants, and a pool that serves a whole program has thousands.
  static constexpr std::uint32_t kInlineCells = 3;
  static constexpr std::uint32_t kFirstChunkCells = 7;
  static constexpr std::uint32_t kMaxChunkCells = 511;

  // Its cells follow it.
  struct Chunk {
    Value* cells() { return Address::of(this + 1).as<Value>(); }

    Chunk* next = nullptr;
    std::uint32_t count = 0;
    std::uint32_t capacity = 0;
  };

  static Slot slot_of(Value& cell) { return {Address::of(&cell), SlotKind::kValue}; }

  void add_chunk() {
    const std::uint32_t capacity =
        last_ == nullptr ? kFirstChunkCells : std::min(2 * last_->capacity + 1, kMaxChunkCells);
    void* const memory = ::operator new(sizeof(Chunk) + capacity * sizeof(Value));
    Chunk*& link = last_ == nullptr ? first_ : last_->next;
    last_ = link = new (memory) Chunk{.capacity = capacity};
  }

  std::uint32_t inline_count_ = 0;
  std::array<Value, kInlineCells> inline_cells_;
  Chunk* first_ = nullptr;
  Chunk* last_ = nullptr;
  std::forward_list<WeakCell> weak_cells_;
};

}  // namespace weir::detail
