#include "src/config/text.h"

namespace weir::detail {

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

}  // namespace weir::detail
