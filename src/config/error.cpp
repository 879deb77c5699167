#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "weir/detail/message.h"

namespace weir::detail {

std::string hex(std::uint64_t number) {
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number, 16).ptr;
  return "0x" + std::string(digits.data(), end);
}

void abort_with(const std::string& message) {
  std::fprintf(stderr, "weir: fatal: %s\n", message.c_str());
  std::abort();
}

}  // namespace weir::detail
