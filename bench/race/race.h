// Times several things in turn, so that drift in the machine's speed falls on all alike.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace weir::bench {

using Nanoseconds = std::chrono::duration<double, std::nano>;

struct Entrant {
  std::string name;
  // Gives the time of one operation.
  std::function<Nanoseconds()> sample;
};

// Prints `name=median` for each, in nanoseconds.
void race(const std::vector<Entrant>& entrants, int rounds);

Nanoseconds time_per_operation(std::uint64_t operations, const std::function<void()>& work);

}  // namespace weir::bench
