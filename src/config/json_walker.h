// Walks JSON without building a tree, so that memory does not grow with the text, keys keep their
// order, and a key that is given twice is seen twice.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir::detail {

struct JsonStep {
  std::string key;  // empty in an array
  bool is_in_array = false;
  std::uint64_t index = 0;
};

// A scalar, or the start of an object or an array. Its views last only for the visit.
struct JsonValue {
  // 16.0 is a whole number. One with a fraction, or that may have been rounded, is a real number.
  enum class Kind {
    kObject,
    kArray,
    kString,
    kWholeNumber,
    kNegativeNumber,
    kRealNumber,
    kBoolean,
    kNull
  };

  std::span<const JsonStep> path;
  std::uint64_t offset = 0;  // at or just after the value
  Kind kind = Kind::kNull;
  std::string_view string;   // a string's content; the spelling of a real number, boolean or null
  std::uint64_t number = 0;  // the magnitude of a whole or negative number

  // In a pattern, "[]" is any element of an array, and "*" is any key.
  bool is_at(std::initializer_list<std::string_view> pattern) const;
};

// Where and why a walk stopped early. Each reader puts that in its own words.
struct JsonFault {
  enum class Kind { kMalformed, kTruncated, kTooDeep };

  Kind kind = Kind::kMalformed;
  std::uint64_t offset = 0;  // of the last byte that was read
  std::vector<JsonStep> path;
};

// Visits the values of `text` in order. The text ends at its first NUL if it has one.
[[nodiscard]] std::optional<JsonFault> walk_json(
    std::string_view text, std::size_t max_depth,
    const std::function<void(const JsonValue&)>& visit);

}  // namespace weir::detail
