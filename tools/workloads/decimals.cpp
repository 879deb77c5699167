#include "tools/workloads/decimals.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "weir/detail/message.h"

namespace weir::workloads {

double parse_fraction(std::string_view text, double max) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool in_range = number > 0 && number <= max;  // false for NaN
  if (error != std::errc() || end != text.data() + text.size() || !in_range) {
    detail::refuse(fmt::format("'{}' is not a number above 0 and at most {:.0f}", text, max));
  }
  return number;
}

std::chrono::microseconds parse_milliseconds(std::string_view text) {
  if (text.ends_with("ms")) text.remove_suffix(2);
  return std::chrono::microseconds(std::llround(std::ceil(1000 * parse_fraction(text, 60'000))));
}

}  // namespace weir::workloads
