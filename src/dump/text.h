// Makes any bytes safe to show. Names come from embedders and from other producers' files.
#pragma once

#include <string>
#include <string_view>

namespace weir::dump {

// For a terminal: one line of valid UTF-8. Control characters, marks that reorder text and invalid
// bytes become escapes such as \x1b.
std::string printable(std::string_view text);

// For a rawheap file, whose readers copy most control characters into JSON as they are. Like
// printable(), but it keeps tabs and line ends.
std::string rawheap_text(std::string_view text);

// A JSON string with its quotes. Each invalid byte becomes U+FFFD; nothing else is lost.
std::string json_string(std::string_view text);

}  // namespace weir::dump
