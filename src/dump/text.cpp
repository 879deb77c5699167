#include "src/dump/text.h"

#include <cstdint>
#include <optional>

#include "src/config/decoder.h"

namespace weir::dump {
namespace {

// Calls visit(bytes, code) for each character of UTF-8, and with no code for each invalid byte.
void for_each_character(std::string_view text, const auto& visit) {
  std::optional<detail::Decoder> decoder;  // most names are ASCII, and need none
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead >= 0x80 && !decoder) decoder.emplace(detail::kUtf8);
    const detail::Character next =
        lead < 0x80 ? detail::Character{lead, 1} : decoder->first_character(text);
    visit(text.substr(0, next.size_bytes), next.code);
    text.remove_prefix(next.size_bytes);
  }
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
  for_each_character(text, [&](std::string_view bytes, std::optional<char32_t> code) {
    if (code && (!is_control(*code) || kept.find(bytes[0]) != std::string_view::npos)) {
      out += bytes;
    } else if (code && bytes.size() > 1) {
      append_escape(out, 'u', *code, 4);
    } else {
      append_escape(out, 'x', static_cast<unsigned char>(bytes[0]), 2);
    }
  });
  return out;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, ""); }

std::string rawheap_text(std::string_view text) { return escape_controls(text, "\t\n\r"); }

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for_each_character(text, [&](std::string_view bytes, std::optional<char32_t> code) {
    if (!code || is_control(*code)) return append_escape(out, 'u', code.value_or(0xfffd), 4);
    if (*code == '"' || *code == '\\') out += '\\';
    out += bytes;
  });
  return out += '"';
}

}  // namespace weir::dump
