// Which of a row of equal units are taken.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "weir/detail/alignment.h"

namespace weir::detail {

// Only the constructor needs memory.
class RunMap {
 public:
  explicit RunMap(std::size_t size) : size_(size), words_((size + 63) / 64) {}

  std::size_t size() const { return size_; }
  std::size_t taken_count() const { return taken_count_; }

  // The first of `count` free units, at a multiple of `alignment` from `from` on.
  std::optional<std::size_t> find(std::size_t from, std::size_t count,
                                  std::size_t alignment = 1) const {
    for (;;) {
      from = align_up(next(false, from, size_), alignment);
      if (from + count > size_) return std::nullopt;
      const std::size_t taken = next_taken(from, from + count);
      if (taken == from + count) return from;
      from = taken;
    }
  }
  // `end`, if none before it is.
  std::size_t next_taken(std::size_t begin, std::size_t end) const {
    return next(true, begin, end);
  }
  bool is_free(std::size_t begin, std::size_t end) const { return next_taken(begin, end) == end; }

  void take(std::size_t first, std::size_t count) {
    flip(first, first + count);
    taken_count_ += count;
  }
  void give_back(std::size_t first, std::size_t count) {
    flip(first, first + count);
    taken_count_ -= count;
  }
  void clear() {
    std::ranges::fill(words_, 0);
    taken_count_ = 0;
  }

 private:
  // The first unit that is taken, or that is free, or else `end`.
  std::size_t next(bool is_taken, std::size_t begin, std::size_t end) const {
    for (; begin < end; begin = align_down(begin, 64) + 64) {
      const std::uint64_t word = words_[begin / 64];
      const std::uint64_t matches = (is_taken ? word : ~word) >> begin % 64;
      if (matches != 0)
        return std::min(end, begin + static_cast<std::size_t>(std::countr_zero(matches)));
    }
    return end;
  }

  void flip(std::size_t begin, std::size_t end) {
    while (begin < end) {
      const std::size_t count = std::min(end - begin, 64 - begin % 64);
      words_[begin / 64] ^= ~std::uint64_t{0} >> (64 - count) << begin % 64;
      begin += count;
    }
  }

  std::size_t size_;
  std::size_t taken_count_ = 0;
  std::vector<std::uint64_t> words_;
};

}  // namespace weir::detail
