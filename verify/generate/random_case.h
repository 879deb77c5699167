// Generates cases that lean to the edges.
#pragma once

#include <cstdint>

#include "verify/generate/case.h"
#include "verify/random.h"

namespace weir::testing {

Case generate_case(const Setting& setting, Random& random);
Value generate_value(const Setting& setting, Address near, Random& random);
Value generate_non_reference(const Setting& setting, Random& random);
// What Emitter::box may be given.
std::uint64_t generate_tag(const RefCodec& codec, Random& random);
TailLayout generate_tail(const Sandbox& sandbox, Random& random);
std::uint8_t generate_stride(Random& random);
LayoutHelper generate_array_layout(const Sandbox& sandbox, Random& random);
LayoutHelper generate_instance_layout(const Sandbox& sandbox, std::uint32_t most_bytes,
                                      Random& random);
// The largest object that a case's TLAB can hold.
inline constexpr std::uint64_t kMaxFittingBytes = 5120;
inline constexpr std::uint64_t kMaxTailOffset = 2048;  // which leaves room for some elements

}  // namespace weir::testing
