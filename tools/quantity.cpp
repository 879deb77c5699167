#include "tools/quantity.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "weir/detail/message.h"

namespace weir::tools {
namespace {

// Bytes in a unit such as "", "b", "m", "MB" or "MiB".
std::optional<double> unit_bytes(std::string_view suffix) {
  std::string unit(suffix);
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return {};
  return std::ldexp(1024, 10 * static_cast<int>(power));
}

}  // namespace

std::uint64_t parse_number(std::string_view text, std::uint64_t min, std::uint64_t max) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const std::string_view digits = text.substr(is_hex ? 2 : 0);
  std::uint64_t number = 0;
  const auto [stop, error] =
      std::from_chars(digits.begin(), digits.end(), number, is_hex ? 16 : 10);
  if (error != std::errc() || stop != digits.end() || number < min || number > max) {
    detail::refuse("'", text, "' is not a whole number from ", min, " to ", max);
  }
  return number;
}

std::uint64_t parse_size(std::string_view text) {
  double count = 0;
  const auto [stop, error] =
      std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  std::string_view suffix(stop, text.end());
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const std::optional<double> unit = unit_bytes(suffix);
  if (error != std::errc() || !unit || !std::isfinite(count)) {
    detail::refuse("'", text, "' is not a size such as 96M, 96MiB or 1.5G");
  }
  // Up to 2^53, a double holds every whole number.
  const double bytes = count * *unit;
  if (bytes < 1 || bytes > 0x1p53) detail::refuse("'", text, "' is not from 1 byte to 8192T");
  return static_cast<std::uint64_t>(bytes);
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto count = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; count >= 1024 && unit + 1 < kUnits.size(); ++unit) count /= 1024;
  const auto tenths = std::llround(count * 10);
  const std::string fraction = tenths % 10 == 0 ? "" : detail::concat(".", tenths % 10);
  return detail::concat(tenths / 10, fraction, " ", kUnits[unit]);
}

}  // namespace weir::tools
