// Judges fences and atomic instructions on the disassembly, since no run on one thread shows them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "weir/testing/listing.h"

namespace weir::testing {

// What `code` lacks to order memory as `stub` must; empty if nothing. It holds no thunks.
std::optional<std::string> judge_ordering(const VmSpec& spec, const Stub& stub, Isa isa,
                                          std::span<const Instruction> code);
std::optional<std::string> judge_ordering(const VmSpec& spec, const Stub& stub,
                                          const Sample& sample);

}  // namespace weir::testing
