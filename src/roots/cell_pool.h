// Root cells whose addresses never change.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "src/base/span.h"

namespace weir::detail {

// The cells lie in chunks, and a walk frees those that are empty. So it costs what the roots that
// are left do, however many there once were.
class CellPool {
 public:
  static constexpr std::size_t kWords = 7;  // of a chunk's bitmap
  static constexpr std::size_t kCells = 64 * kWords;

  Value* take(Value value) {
    if (with_room_ == nullptr) with_room_ = chunks_.emplace_back(std::make_unique<Chunk>()).get();
    Chunk& chunk = *with_room_;
    std::size_t word = 0;
    while (chunk.taken[word] == ~std::uint64_t{0}) ++word;
    const auto bit = static_cast<std::size_t>(std::countr_one(chunk.taken[word]));
    chunk.taken[word] |= std::uint64_t{1} << bit;
    if (++chunk.count == kCells) with_room_ = chunk.next_with_room;
    ++taken_count_;
    return &(chunk.cells[64 * word + bit] = value);
  }
  void give_back(Value* cell) noexcept {
    Chunk& chunk = *align_down(Address::of(cell), alignof(Chunk)).as<Chunk>();
    const auto index = static_cast<std::size_t>(cell - chunk.cells.data());
    *cell = Value();
    chunk.taken[index / 64] &= ~(std::uint64_t{1} << index % 64);
    if (chunk.count-- == kCells) chunk.next_with_room = std::exchange(with_room_, &chunk);
    if (chunk.count == 0) has_empty_ = true;
    --taken_count_;
  }

  // Calls `visit(Value&)` for each cell that is taken. Needs no memory.
  template <class Visit>
  void for_each(Visit&& visit) {
    free_empty_chunks();
    for (const std::unique_ptr<Chunk>& chunk : chunks_) {
      for (std::size_t word = 0; word < kWords; ++word) {
        for (std::uint64_t rest = chunk->taken[word]; rest != 0; rest &= rest - 1)
          visit(chunk->cells[64 * word + static_cast<std::size_t>(std::countr_zero(rest))]);
      }
    }
  }
  std::size_t taken_count() const { return taken_count_; }
  std::size_t chunk_count() const { return chunks_.size(); }

  // The part of a chunk that has all its taken cells. The others there hold 0.
  std::span<Value> cells_of(std::size_t index) const {
    Chunk& chunk = *chunks_[index];
    if (chunk.count == 0) return {};
    std::size_t first = 0;
    std::size_t last = kWords - 1;
    while (chunk.taken[first] == 0) ++first;
    while (chunk.taken[last] == 0) --last;
    const auto unused = static_cast<std::size_t>(std::countl_zero(chunk.taken[last]));
    return std::span(chunk.cells).subspan(64 * first, 64 * (last + 1 - first) - unused);
  }
  [[gnu::always_inline]] void prefetch(std::size_t index) const {
    __builtin_prefetch(&chunks_[index]->taken);
    __builtin_prefetch(&chunks_[index]->count);
  }

  void free_empty_chunks() {
    if (!std::exchange(has_empty_, false)) return;
    std::erase_if(chunks_, [](const std::unique_ptr<Chunk>& chunk) { return chunk->count == 0; });
    with_room_ = nullptr;
    for (const std::unique_ptr<Chunk>& chunk : chunks_) {
      if (chunk->count != kCells) chunk->next_with_room = std::exchange(with_room_, chunk.get());
    }
  }

 private:
  // Aligned to its size, so that a cell leads to it.
  struct alignas(4096) Chunk {
    std::array<Value, kCells> cells;
    std::array<std::uint64_t, kWords> taken{};
    std::size_t count = 0;
    Chunk* next_with_room = nullptr;
  };
  static_assert(sizeof(Chunk) == alignof(Chunk));

  std::vector<std::unique_ptr<Chunk>> chunks_;
  Chunk* with_room_ = nullptr;
  std::size_t taken_count_ = 0;
  bool has_empty_ = false;
};

}  // namespace weir::detail
