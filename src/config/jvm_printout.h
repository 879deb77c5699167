// The keys and values that a HotSpot JVM prints under -Djvmci.PrintConfig=true.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string_view>

namespace weir::detail {

// Refers to the text that it was made from. Lines of any other kind are ignored, and a value is
// judged only when it is asked for.
class JvmPrintout {
 public:
  static constexpr std::string_view kLineMark = "[vmconfig:";

  // Throws an Error if the text stops in the middle of a configuration line.
  explicit JvmPrintout(std::string_view text);

  bool has(std::string_view key) const { return lines_.contains(key); }
  // The first of the names that a key has had in different JDKs that this one prints.
  std::string_view either(std::initializer_list<std::string_view> keys) const;

  // These throw an Error that names the key if it is missing, damaged or out of range.
  bool flag(std::string_view key) const;
  std::uint64_t word(std::string_view key) const;
  std::uint8_t byte(std::string_view key) const;
  std::int32_t offset(std::string_view key) const;

 private:
  struct Line {
    std::string_view value;
    std::size_t number = 0;
    std::size_t contradicted_in = 0;  // a later line that gives another value
  };

  void add(std::string_view line, std::size_t number);
  const Line& line_of(std::string_view key) const;
  std::uint64_t at_most(std::string_view key, std::uint64_t max) const;

  std::map<std::string_view, Line> lines_;
};

}  // namespace weir::detail
