// Names for emitted code, in gdb and in perf.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

struct CodeSymbol {
  std::string_view name;
  Address start;
  std::uint32_t size_bytes = 0;
};

// One for each range, and "weir_code" for what lies outside them. They borrow names from `info`.
std::vector<CodeSymbol> symbols_of(Address start, const CodeInfo& info);

// Lines in /tmp/perf-PID.map. The first that a forked child makes also writes those that it
// inherited, and that still live, to the child's file.
class PerfLines {
 public:
  // Throws an Error if the file cannot be written.
  explicit PerfLines(std::span<const CodeSymbol> symbols);
  PerfLines(const PerfLines&) = delete;
  PerfLines& operator=(const PerfLines&) = delete;
  ~PerfLines();

 private:
  std::string text_;
  PerfLines* older_ = nullptr;
  PerfLines* newer_ = nullptr;
};

}  // namespace weir::detail
