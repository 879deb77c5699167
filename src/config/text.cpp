#include "src/config/text.h"

#include <array>
#include <charconv>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

struct WideEncoding {
  std::size_t unit_bytes;
  bool is_big_endian;

  std::uint32_t unit_at(std::string_view bytes, std::size_t offset) const {
    std::uint32_t unit = 0;
    for (std::size_t i = 0; i < unit_bytes; ++i) {
      const char byte = bytes[offset + (is_big_endian ? i : unit_bytes - 1 - i)];
      unit = unit << 8 | static_cast<unsigned char>(byte);
    }
    return unit;
  }
};

constexpr std::uint32_t kByteOrderMark = 0xfeff;

// Wide text starts with a byte-order mark, or with an ASCII character padded with zeros.
std::optional<WideEncoding> wide_encoding_of(std::string_view bytes) {
  constexpr std::array<WideEncoding, 4> kEncodings{{{4, false}, {4, true}, {2, false}, {2, true}}};
  for (const WideEncoding encoding : kEncodings) {
    if (bytes.size() < encoding.unit_bytes) continue;
    const std::uint32_t first = encoding.unit_at(bytes, 0);
    if (first == kByteOrderMark || (first >= '\t' && first <= '~')) return encoding;
  }
  return std::nullopt;
}

}  // namespace

std::string narrow_text(std::string_view bytes) {
  const std::optional<WideEncoding> encoding = wide_encoding_of(bytes);
  if (!encoding) {
    constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
    while (bytes.starts_with(kUtf8Mark)) bytes.remove_prefix(kUtf8Mark.size());
    return std::string(bytes);
  }
  if (bytes.size() % encoding->unit_bytes != 0) {
    refuse("truncated in the middle of a UTF-", 8 * encoding->unit_bytes, " character");
  }
  std::string text;
  for (std::size_t offset = 0; offset < bytes.size(); offset += encoding->unit_bytes) {
    const std::uint32_t unit = encoding->unit_at(bytes, offset);
    if (unit != kByteOrderMark) text += unit < 0x80 ? static_cast<char>(unit) : '?';
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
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
