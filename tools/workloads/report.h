// A run's result, for people and for programs.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "tools/workloads/runner.h"
#include "weir/dump.h"

namespace weir::workloads {

struct TimedDump {
  DumpStats stats;
  std::chrono::nanoseconds elapsed{};
};

std::string summarise(const RunOptions& options, const RunResult& result,
                      const std::optional<TimedDump>& dump);
std::string to_json(const RunOptions& options, const RunResult& result,
                    const std::optional<TimedDump>& dump);

}  // namespace weir::workloads
