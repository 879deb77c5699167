// Bytes to characters, by the C library's iconv.
#pragma once

#include <iconv.h>

#include <cstddef>
#include <optional>
#include <string_view>

namespace weir::detail {

struct Encoding {
  const char* iconv_name;
  std::size_t unit_bytes;
};

// glibc has these built in, whereas its "UTF-16" and "UTF-32" are modules that a small system or a
// cross toolchain may lack. UCS-2 is UTF-16 without surrogate pairs.
inline constexpr Encoding kUtf8{"UTF-8", 1};
inline constexpr Encoding kWideEncodings[] = {
    {"UCS-4LE", 4}, {"UCS-4BE", 4}, {"UCS-2LE", 2}, {"UCS-2BE", 2}};

// A code point, or one unit that is not part of any.
struct Character {
  std::optional<char32_t> code;
  std::size_t size_bytes = 0;
};

class Decoder {
 public:
  explicit Decoder(Encoding encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { iconv_close(converter_); }

  Character first_character(std::string_view bytes);

 private:
  iconv_t converter_;
  std::size_t unit_bytes_;
};

}  // namespace weir::detail
