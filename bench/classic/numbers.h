// The arithmetic behind the programs' choices and checksums.
#pragma once

#include <cstdint>

namespace weir::classic {

// A step of a linear congruential generator.
constexpr std::uint64_t next_random(std::uint64_t state) {
  return state * 6364136223846793005ULL + 1442695040888963407ULL;
}

// A number below `limit`, from the generator's high bits.
constexpr std::uint64_t pick(std::uint64_t state, std::uint64_t limit) {
  return ((state >> 32) * limit) >> 32;
}

// A step of FNV-1a, on a whole word.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  return (hash ^ word) * 1099511628211ULL;
}

}  // namespace weir::classic
