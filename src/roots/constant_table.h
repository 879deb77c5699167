// The cells of one ConstantPool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <forward_list>
#include <new>
#include <span>
#include <utility>

#include "src/base/intrusive_list.h"
#include "src/roots/weak_cells.h"
#include "weir/value.h"

namespace weir::detail {

// No cell ever moves. The strong ones are roots while the table is on RootSet::constants, and slots
// of a code object once that owns it. Changed and destroyed under the heap's lock.
class ConstantTable : public ListLink {
 public:
  ConstantTable() = default;
  ConstantTable(const ConstantTable&) = delete;
  ConstantTable& operator=(const ConstantTable&) = delete;
  ~ConstantTable() {
    while (first_ != nullptr) ::operator delete(std::exchange(first_, first_->next));
  }

  Slot add(Value value) {
    if (last_ == nullptr || last_->count == last_->capacity) add_chunk();
    return slot_of(*new (last_->cells() + last_->count++) Value(value));
  }
  // It holds 0.
  WeakCell& add_weak() { return weak_cells_.emplace_front(); }

  // Calls `visit(Slot)` for each strong cell, in the order of their adding.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Chunk* chunk = first_; chunk != nullptr; chunk = chunk->next) {
      for (Value& cell : std::span(chunk->cells(), chunk->count)) visit(slot_of(cell));
    }
  }
  const std::forward_list<WeakCell>& weak_cells() const { return weak_cells_; }

  std::uint64_t size_bytes() const {
    std::uint64_t total = sizeof(*this);
    for_each([&](Slot) { total += sizeof(Value); });
    for (const WeakCell& cell : weak_cells_) total += sizeof(cell) + sizeof(void*);
    return total;
  }

 private:
  // Most functions have a few constants, and a pool that serves a whole program has thousands.
  static constexpr std::uint32_t kFirstChunkCells = 3;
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

  Chunk* first_ = nullptr;
  Chunk* last_ = nullptr;
  std::forward_list<WeakCell> weak_cells_;
};

}  // namespace weir::detail
