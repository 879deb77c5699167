// Seeded choices that are the same with every compiler and standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace weir::testing {

// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}
  // One of many independent streams from a seed.
  Random(std::uint64_t seed, std::uint64_t stream) : state_(Random(seed).bits() ^ stream) {
    state_ = bits();
  }

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e37'79b9'7f4a'7c15;
    z = (z ^ z >> 30) * 0xbf58'476d'1ce4'e5b9;
    z = (z ^ z >> 27) * 0x94d0'49bb'1331'11eb;
    return z ^ z >> 31;
  }

  // From 0 to `bound` - 1.
  std::uint64_t below(std::uint64_t bound) { return bits() % bound; }
  // From `low` to `high`, both included.
  template <class T>
  T between(T low, T high) {
    const auto first = static_cast<std::uint64_t>(low);
    const std::uint64_t chosen = first + below(static_cast<std::uint64_t>(high) - first + 1);
    return static_cast<T>(chosen);
  }
  bool one_in(std::uint64_t n) { return below(n) == 0; }

  // A braced list is evaluated in order, so its items may be random too.
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }
  // Removes one of `items` and gives it.
  template <class T>
  T take(std::vector<T>& items) {
    std::swap(items[below(items.size())], items.back());
    T item = std::move(items.back());
    items.pop_back();
    return item;
  }

 private:
  std::uint64_t state_;
};

}  // namespace weir::testing
