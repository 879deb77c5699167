#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <string>

#include "weir/error.h"
#include "weir/vm_config.h"

namespace weir {

inline std::string fixture(const std::string& name) {
  std::ifstream file(WEIR_FIXTURES "/" + name, std::ios::binary);
  EXPECT_TRUE(file) << name;
  return {std::istreambuf_iterator<char>(file), {}};
}

// With every `from` changed to `to`. There must be one.
inline std::string edited(std::string text, const std::string& from, const std::string& to) {
  std::size_t at = text.find(from);
  EXPECT_NE(at, std::string::npos) << from;
  for (; at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// The message of the Error that `action` throws, or "accepted".
std::string error_of(const auto& action) {
  try {
    action();
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

// Whether the text is refused in one line that contains `cause`.
inline testing::AssertionResult is_refused(const std::string& text, const std::string& cause) {
  const std::string message = error_of([&] { VmConfig::parse(text); });
  if (message.find(cause) != std::string::npos && message.find('\n') == std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "wanted '" << cause << "', got: " << message;
}

// As UTF-16 or UTF-32, with one unit for each element of the text.
std::string widened(const auto& text, int unit_bytes, bool big_endian, bool marked) {
  std::string bytes;
  const auto append = [&](std::uint32_t unit) {
    for (int i = 0; i < unit_bytes; ++i) {
      bytes += static_cast<char>(unit >> 8 * (big_endian ? unit_bytes - 1 - i : i));
    }
  };
  if (marked) append(0xfeff);
  for (const auto unit : text) append(static_cast<std::uint32_t>(unit));
  return bytes;
}

inline void expect_same_however_saved(const std::string& text) {
  const VmConfig clean = VmConfig::parse(text);
  const std::string crlf = edited(text, "\n", "\r\n");
  EXPECT_EQ(VmConfig::parse(crlf), clean);
  EXPECT_EQ(VmConfig::parse(edited(text, "\n", "\r")), clean);
  EXPECT_EQ(VmConfig::parse("\xef\xbb\xbf" + crlf), clean);
  EXPECT_EQ(VmConfig::parse("\n\n" + edited(text, "\n", " \t\n")), clean);
  EXPECT_EQ(VmConfig::parse(text.substr(0, text.size() - 1)), clean);
  for (int form = 0; form < 8; ++form) {
    const std::string wide = widened(crlf, (form & 4) != 0 ? 4 : 2, form & 2, form & 1);
    EXPECT_EQ(VmConfig::parse(wide), clean) << form;
    EXPECT_TRUE(is_refused(wide.substr(0, wide.size() - 1), "truncated"));
  }
}

}  // namespace weir
