// Walks JSON without building a tree, so that memory does not grow with the text, and keys keep
// their order. Only json_walker.cpp sees the parser, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace weir::dump {

// A scalar, or the start of an object or an array.
struct JsonValue {
  struct Step {
    std::string key;  // empty in an array
    bool is_in_array = false;
    std::uint64_t index = 0;
  };
  enum class Kind { kObject, kArray, kString, kWholeNumber, kOther };

  std::span<const Step> path;
  std::uint64_t offset = 0;  // in the file, at or just after the value
  Kind kind = Kind::kOther;
  std::string_view string;
  std::uint64_t number = 0;

  // In a pattern, "[]" is any element of an array, and "*" is any key.
  bool is_at(std::initializer_list<std::string_view> pattern) const;

  // These throw an Error that gives the offset and the path.
  [[noreturn]] void refuse(std::string_view problem) const;
  void expect(Kind wanted) const;
  std::string as_string() const;
  std::uint64_t as_u64() const;
  std::uint32_t as_u32() const;
};

// `text` starts at `offset` in its file, and ends at its first NUL if it has one. Throws an Error
// if it is not JSON.
void walk_json(std::string_view text, std::uint64_t offset,
               const std::function<void(const JsonValue&)>& visit);

}  // namespace weir::dump
