// The search that card tables and mark bitmaps share.
#pragma once

#include <cstdint>

namespace weir::detail {

// The first byte in [begin, end) that is not `value`, or `end`. Reads nothing outside the range.
// Uses AVX2 if the processor has it, or NEON.
const std::uint8_t* skip_bytes(const std::uint8_t* begin, const std::uint8_t* end,
                               std::uint8_t value);
// The same without vectors.
const std::uint8_t* skip_bytes_scalar(const std::uint8_t* begin, const std::uint8_t* end,
                                      std::uint8_t value);

}  // namespace weir::detail
