// An emitter for the machine that we run on, through an assembler that is chosen at run time. For
// the command, the benchmarks and the tests: link weir_host_emitter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "jit/host/owning_emitter.h"
#include "jit/host/register_roles.h"
#include "weir/emitter.h"

namespace weir::detail {

enum class Assembler : std::uint8_t { kAsmjit, kXbyak };

// Which of them this build has.
inline constexpr bool kHasAsmjit = WEIR_HAS_ASMJIT != 0;
inline constexpr bool kHasXbyak = WEIR_HAS_XBYAK != 0;

// With the thread register and the temporaries of kRegisters.
EmitterOptions host_options();

// Throws an Error if this build lacks the assembler.
std::unique_ptr<Emitter> make_host_emitter(Assembler assembler, const VmConfig& config,
                                           const EmitterOptions& options = host_options(),
                                           std::size_t capacity_bytes = kDefaultCapacityBytes);

// Pads with no-ops to the next multiple of `bytes`, as a JIT does before a function or a hot loop.
void align_code(Emitter& emitter, std::uint32_t bytes);

}  // namespace weir::detail
