#include "src/config/decoder.h"

#include <algorithm>
#include <cstdint>

#include "weir/detail/message.h"

namespace weir::detail {

Decoder::Decoder(Encoding encoding)
    : converter_(iconv_open("WCHAR_T", encoding.iconv_name)), unit_bytes_(encoding.unit_bytes) {
  if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
    throw Error(concat("iconv cannot decode ", encoding.iconv_name), Error::Kind::kSystem);
  }
}

Character Decoder::first_character(std::string_view bytes) {
  constexpr char32_t kLastCodePoint = 0x10ffff;  // glibc decodes beyond it
  static_assert(sizeof(char32_t) == sizeof(wchar_t));

  // There is room for one character, so iconv stops after it, or before it if it is invalid.
  char32_t code = 0;
  char* out = reinterpret_cast<char*>(&code);
  std::size_t room = sizeof code;
  char* in = const_cast<char*>(bytes.data());
  std::size_t unread = std::min(bytes.size(), sizeof code);
  iconv(converter_, &in, &unread, &out, &room);
  if (room != 0 || code > kLastCodePoint) return {std::nullopt, unit_bytes_};
  return {code, static_cast<std::size_t>(in - bytes.data())};
}

}  // namespace weir::detail
