// Root cells whose addresses never change.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <vector>

#include "src/base/span.h"

namespace weir::detail {

// The cells lie in chunks, and a walk frees those that are empty. So it costs what the roots that
// are left do, however many there once were.
class CellPool {
 public:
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
    chunk.taken[index / 64] &= ~(std::uint64_t{1} << index % 64);
    if (chunk.count-- == kCells) chunk.next_with_room = std::exchange(with_room_, &chunk);
    if (chunk.count == 0) has_empty_ = true;
    --taken_count_;
  }

  // Calls `visit(Value&)` for each cell that is taken. Needs no memory.
  template <class Visit>
  void for_each(Visit&& visit) {
    if (has_empty_) free_empty_chunks();
    for (const std::unique_ptr<Chunk>& chunk : chunks_) {
      for (std::size_t word = 0; word < kWords; ++word) {
        for (std::uint64_t rest = chunk->taken[word]; rest != 0; rest &= rest - 1)
          visit(chunk->cells[64 * word + static_cast<std::size_t>(std::countr_zero(rest))]);
      }
    }
  }
  std::size_t taken_count() const { return taken_count_; }
  std::size_t chunk_count() const { return chunks_.size(); }

 private:
  static constexpr std::size_t kWords = 7;
  static constexpr std::size_t kCells = 64 * kWords;

  // Aligned to its size, so that a cell leads to it.
  struct alignas(4096) Chunk {
    std::array<Value, kCells> cells;
    std::array<std::uint64_t, kWords> taken{};
    std::size_t count = 0;
    Chunk* next_with_room = nullptr;
  };
  static_assert(sizeof(Chunk) == alignof(Chunk));

  void free_empty_chunks() {
    std::erase_if(chunks_, [](const std::unique_ptr<Chunk>& chunk) { return chunk->count == 0; });
    has_empty_ = false;
    with_room_ = nullptr;
    for (const std::unique_ptr<Chunk>& chunk : chunks_) {
      if (chunk->count != kCells) chunk->next_with_room = std::exchange(with_room_, chunk.get());
    }
  }

  std::vector<std::unique_ptr<Chunk>> chunks_;
  Chunk* with_room_ = nullptr;
  std::size_t taken_count_ = 0;
  bool has_empty_ = false;
};

}  // namespace weir::detail
