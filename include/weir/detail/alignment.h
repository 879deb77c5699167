// Rounding to a multiple of a power of two.
#pragma once

#include <cstdint>

namespace weir::detail {

constexpr std::uint64_t align_down(std::uint64_t number, std::uint64_t alignment) {
  return number & ~(alignment - 1);
}
constexpr std::uint64_t align_up(std::uint64_t number, std::uint64_t alignment) {
  return align_down(number + alignment - 1, alignment);
}

}  // namespace weir::detail
