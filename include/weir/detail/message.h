// Builds error messages, and aborts with one.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "weir/error.h"

namespace weir::detail {

// "0x1f"
std::string hex(std::uint64_t number);

inline void append_piece(std::string& text, std::string_view piece) { text += piece; }
void append_piece(std::string& text, std::integral auto number) { text += std::to_string(number); }

// Joins strings and integers.
std::string concat(const auto&... pieces) {
  std::string text;
  (append_piece(text, pieces), ...);
  return text;
}

[[noreturn]] void abort_with(const std::string& message);

// Reports bad input.
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const auto&... pieces) {
  throw Error(concat(pieces...));
}

// Reports a broken invariant: prints "weir: fatal: ..." and aborts. Name the likely cause.
[[noreturn, gnu::cold, gnu::noinline]] void fatal(const auto&... pieces) {
  abort_with(concat(pieces...));
}

}  // namespace weir::detail
