// A long list for work beside the mutators, of which no step may keep a pause waiting.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include "src/base/mapping.h"
#include "weir/error.h"

namespace weir::detail {

// It grows with no copying, so items stay in place. Its chunks come straight from the system, and
// go back one at a time: malloc would give back tens of megabytes at once, in some later free.
template <class Item>
class ScratchList {
  static_assert(std::is_trivially_destructible_v<Item>);

 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Item& operator[](std::size_t index) const {
    return chunks_[index / kChunkItems].begin().template as<Item>()[index % kChunkItems];
  }
  Item& back() const { return (*this)[size_ - 1]; }

  // Changes nothing if it throws std::bad_alloc.
  void push_back(const Item& item) {
    if (size_ == chunks_.size() * kChunkItems) add_chunk();
    new (&(*this)[size_++]) Item(item);
  }
  // These two keep the memory.
  void pop_back() { --size_; }
  void truncate(std::size_t size) { size_ = size; }

  // Empties the list, and frees its memory out of `budget`. True once none is left.
  bool discard(std::uint64_t& budget) {
    size_ = 0;
    for (; budget != 0 && !chunks_.empty(); budget = excess(budget, kChunkCost)) chunks_.pop_back();
    return chunks_.empty();
  }

 private:
  // Unmapping this much takes some tens of microseconds, like so many tasks of marking.
  static constexpr std::size_t kChunkBytes = 512 * kKiB;
  static constexpr std::uint64_t kChunkCost = 1024;
  static constexpr std::size_t kChunkItems = std::bit_floor(kChunkBytes / sizeof(Item));

  [[gnu::noinline]] void add_chunk() {
    try {
      Mapping chunk = Mapping::anywhere(kChunkBytes, "a list");
      chunk.open(kChunkBytes, "a list");
      // Neighbouring chunks could add up to a huge page, which takes milliseconds to fault in.
      chunk.use_huge_pages(false);
      chunks_.push_back(std::move(chunk));
    } catch (const Error&) {
      throw std::bad_alloc();
    }
  }

  std::vector<Mapping> chunks_;
  std::size_t size_ = 0;
};

}  // namespace weir::detail
