// Numbers and sizes as people type and read them. The parsers throw a weir::Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weir::tools {

// A whole number from `min` to `max`, in decimal or in hex after 0x.
std::uint64_t parse_number(std::string_view text, std::uint64_t min = 0,
                           std::uint64_t max = UINT64_MAX);

// Bytes, above zero: "4096", "96M", "96m", "96MB", "96 MiB", "1.5G". Units are powers of 1024.
std::uint64_t parse_size(std::string_view text);

// "512 B", "96 MiB", "1.5 GiB"
std::string format_size(std::uint64_t bytes);

}  // namespace weir::tools
