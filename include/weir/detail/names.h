// Matches names that people type, such as those of barriers and collectors.
#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

namespace weir::detail {

// ASCII only. std::tolower follows the host's locale, and in Turkish 'I' does not become 'i'.
constexpr char lower_case(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// Whether two names differ in letter case at most.
constexpr bool same_name(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other, {}, lower_case, lower_case);
}

// The first of `items` that is called `name` in any letter case, or their end.
template <class Projection = std::identity>
constexpr auto find_name(const auto& items, std::string_view name, Projection name_of = {}) {
  const auto matches = [name](std::string_view known) { return same_name(known, name); };
  return std::ranges::find_if(items, matches, name_of);
}

}  // namespace weir::detail
