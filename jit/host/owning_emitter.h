// Emitters that own their assembler and its buffer. Each function is in its adapter's library, so a
// caller links only the assemblers that it names.
#pragma once

#include <cstddef>
#include <memory>

#include "weir/emitter.h"

namespace weir::detail {

// Room for any one stub or small function, with its cold paths and thunks.
inline constexpr std::size_t kDefaultCapacityBytes = 64 << 10;

// In weir::asmjit. For either ISA on any host; the buffer grows.
std::unique_ptr<Emitter> make_asmjit_emitter(Isa isa, const VmConfig& config,
                                             const EmitterOptions& options);

// In weir::xbyak. For x86-64; the buffer does not grow.
std::unique_ptr<Emitter> make_xbyak_emitter(const VmConfig& config, const EmitterOptions& options,
                                            std::size_t capacity_bytes = kDefaultCapacityBytes);

}  // namespace weir::detail
