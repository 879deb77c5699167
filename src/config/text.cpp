#include "src/config/text.h"

#include <algorithm>
#include <charconv>

#include "src/config/decoder.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr char32_t kByteOrderMark = 0xfeff;

std::string narrow_from(Encoding encoding, std::string_view bytes) {
  if (bytes.size() % encoding.unit_bytes != 0) {
    refuse("truncated in the middle of a UTF-", 8 * encoding.unit_bytes, " character");
  }
  Decoder decoder(encoding);
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(encoding.unit_bytes)) {
    const char32_t code = decoder.first_character(bytes).code.value_or('?');
    if (code != kByteOrderMark) text += code < 0x80 ? static_cast<char>(code) : '?';
  }
  return text;
}

}  // namespace

std::string narrow_text(std::string_view bytes) {
  // iconv must be told the encoding. Wide text starts with a byte-order mark or with ASCII.
  for (const Encoding encoding : kWideEncodings) {
    const char32_t first = Decoder(encoding).first_character(bytes).code.value_or(0);
    if (first == kByteOrderMark || (first >= '\t' && first <= '~'))
      return narrow_from(encoding, bytes);
  }
  constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
  while (bytes.starts_with(kUtf8Mark)) bytes.remove_prefix(kUtf8Mark.size());
  return std::string(bytes);
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string blank_json_comments(std::string text) {
  bool in_string = false;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (in_string || !(rest.starts_with("//") || rest.starts_with("/*"))) {
      if (rest[0] == '"') in_string = !in_string;
      at += in_string && rest[0] == '\\' ? 2 : 1;
      continue;
    }
    const bool is_block = rest[1] == '*';
    const std::size_t close = is_block ? rest.find("*/", 2) : rest.find_first_of("\r\n");
    if (is_block && close == std::string_view::npos) break;
    for (const std::size_t end = at + (is_block ? close + 2 : std::min(close, rest.size()));
         at < end; ++at) {
      if (text[at] != '\n') text[at] = ' ';
    }
  }
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxLength = 60;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "'";
  for (const char c : text.substr(0, kMaxLength)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && byte <= '~') {
      result += c;
    } else {
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return result + (text.size() > kMaxLength ? "...'" : "'");
}

std::optional<WideInt> parse_integer(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (is_hex) text.remove_prefix(2);

  std::uint64_t magnitude = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), magnitude, is_hex ? 16 : 10);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return is_negative ? -WideInt{magnitude} : WideInt{magnitude};
}

}  // namespace weir::detail
