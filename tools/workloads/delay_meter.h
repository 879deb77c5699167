// The longest delay that a program itself sees, whatever its cause. bench/peers/README.md defines
// it, and bench/peers/Delays.java is the same for a JVM.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace weir::workloads {

// A step's work, in objects made or visited. It takes from 1 to 100 us, and the clock 25 ns.
inline constexpr std::uint64_t kStepWork = 1000;
// A deeper tree reports its work by subtrees of this depth, so that no node pays for counting.
inline constexpr std::uint64_t kStepDepth = 8;

constexpr std::uint64_t nodes_in(std::uint64_t depth) { return (std::uint64_t{2} << depth) - 1; }

// One thread's.
class DelayMeter {
 public:
  // Forgets all that came before.
  void start() { *this = DelayMeter(); }

  void advance(std::uint64_t work) {
    work_ += work;
    if (work_ >= kStepWork) end_step();
  }

  // Ends the last step, and gives the longest since start().
  std::chrono::nanoseconds stop() {
    end_step();
    return longest_;
  }

 private:
  void end_step() {
    const auto now = std::chrono::steady_clock::now();
    longest_ = std::max<std::chrono::nanoseconds>(longest_, now - std::exchange(step_start_, now));
    work_ = 0;
  }

  std::uint64_t work_ = 0;  // of this step so far
  std::chrono::steady_clock::time_point step_start_ = std::chrono::steady_clock::now();
  std::chrono::nanoseconds longest_{};
};

}  // namespace weir::workloads
