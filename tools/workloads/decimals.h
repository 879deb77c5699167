// Reads the arguments that may have a fraction. Each function throws an Error for bad text.
#pragma once

#include <chrono>
#include <string_view>

namespace weir::workloads {

// A decimal number above 0, and at most `max`.
double parse_fraction(std::string_view text, double max);
// "2.5" or "2.5ms", rounded up.
std::chrono::microseconds parse_milliseconds(std::string_view text);

}  // namespace weir::workloads
