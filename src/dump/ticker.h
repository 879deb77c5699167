// Reports the progress of a loop, rarely enough to cost nothing.
#pragma once

#include <cstdint>
#include <string_view>

#include "weir/dump.h"

namespace weir::dump {

class Ticker {
 public:
  Ticker(const DumpProgress& progress, std::string_view phase, std::uint64_t total)
      : progress_(progress), phase_(phase), total_(total) {}

  // `done` never falls.
  void reach(std::uint64_t done) {
    if (done < next_report_) [[likely]] {
      return;
    }
    next_report_ = done + kInterval;
    if (progress_) progress_(phase_, done, total_);
  }

 private:
  static constexpr std::uint64_t kInterval = 1 << 16;

  const DumpProgress& progress_;
  std::string_view phase_;
  std::uint64_t total_;
  std::uint64_t next_report_ = 0;
};

}  // namespace weir::dump
