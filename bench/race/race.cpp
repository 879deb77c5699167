#include "bench/race/race.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir::bench {

void race(const std::vector<Entrant>& entrants, int rounds) {
  std::vector<std::vector<Nanoseconds>> samples(entrants.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < entrants.size(); ++i) samples[i].push_back(entrants[i].sample());
  }
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    std::ranges::sort(samples[i]);
    fmt::print("{}={:.2f}\n", entrants[i].name, samples[i][samples[i].size() / 2].count());
  }
}

Nanoseconds time_per_operation(std::uint64_t operations, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return Nanoseconds(std::chrono::steady_clock::now() - start) / static_cast<double>(operations);
}

}  // namespace weir::bench
