// Text from files that Weir did not write.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir::detail {

// Drops a byte-order mark and narrows UTF-16 and UTF-32. No configuration needs more than ASCII,
// so a wide character outside it becomes '?'.
std::string narrow_text(std::string_view bytes);

// Without white space at either end.
std::string_view trim(std::string_view text);

// Turns each // and /* */ comment outside a string into spaces, so that lines keep their numbers.
// A comment that is never closed stays.
std::string blank_json_comments(std::string text);

// A short excerpt in single quotes, safe on a terminal: all but printable ASCII becomes \xNN.
std::string excerpt(std::string_view text);

// Wide enough for every signed and unsigned 64-bit number.
__extension__ using WideInt = __int128;

// A whole number of at most 64 bits, with an optional sign, in decimal or in hex after 0x.
std::optional<WideInt> parse_integer(std::string_view text);

}  // namespace weir::detail
