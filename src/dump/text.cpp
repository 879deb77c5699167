#include "src/dump/text.h"

#include <bit>
#include <cstddef>
#include <cstdint>

namespace weir::dump {
namespace {

// A code point, or one byte that is not part of any.
struct Character {
  std::uint32_t code;
  std::size_t size_bytes;
  bool is_valid;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, true};

  const Character invalid{lead, 1, false};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return invalid;
  std::uint32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xc0) != 0x80) return invalid;
    code = code << 6 | static_cast<std::uint32_t>(byte & 0x3f);
  }

  // Overlong forms and surrogates are not UTF-8.
  constexpr std::uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kSmallest[size] || code > 0x10ffff || is_surrogate) return invalid;
  return {code, size, true};
}

// C0, DEL and C1; line and paragraph separators; bidirectional overrides and isolates.
bool is_control(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

void append_escape(std::string& out, char letter, std::uint32_t code, int digits) {
  out += '\\';
  out += letter;
  while (digits-- > 0) out += "0123456789abcdef"[code >> (4 * digits) & 15];
}

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string out;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.is_valid && (!is_control(next.code) || kept.find(text[0]) != std::string_view::npos)) {
      out += text.substr(0, next.size_bytes);
    } else if (next.size_bytes == 1) {
      append_escape(out, 'x', next.code, 2);
    } else {
      append_escape(out, 'u', next.code, 4);
    }
    text.remove_prefix(next.size_bytes);
  }
  return out;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, ""); }

std::string rawheap_text(std::string_view text) { return escape_controls(text, "\t\n\r"); }

std::string json_string(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const Character next = first_character(text);
    if (!next.is_valid) {
      append_escape(out, 'u', 0xfffd, 4);
    } else if (is_control(next.code)) {
      append_escape(out, 'u', next.code, 4);
    } else {
      if (next.code == '"' || next.code == '\\') out += '\\';
      out += text.substr(0, next.size_bytes);
    }
    text.remove_prefix(next.size_bytes);
  }
  return out += '"';
}

}  // namespace weir::dump
