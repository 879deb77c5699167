// An emitter for the machine that we run on, with its registers named by role, so that one text
// serves both ISAs and every assembler.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "weir/emitter.h"

namespace weir::workloads {

enum class Assembler : std::uint8_t { kAsmjit, kXbyak };

struct CodeStyle {
  Assembler assembler = Assembler::kAsmjit;
  bool stress = false;  // every stress mode of EmitterOptions
};

struct HostRegisters {
  Reg sp;
  Reg thread;                  // callee-saved
  std::array<Reg, 5> saved;    // callee-saved
  std::array<Reg, 6> scratch;  // caller-saved: the C convention's arguments, in order
  Reg result;                  // caller-saved: of calls between emitted functions
  Reg c_result;
  std::array<Reg, 2> temps;
};

inline constexpr HostRegisters kRegisters =
    kHostIsa == Isa::kX64
        ? HostRegisters{Reg(4),                                       // rsp
                        Reg(15),                                      // r15
                        {Reg(3), Reg(5), Reg(14), Reg(12), Reg(13)},  // rbx, rbp...
                        {Reg(7), Reg(6), Reg(2), Reg(1), Reg(8), Reg(9)},
                        Reg(0),  // rax
                        Reg(0),
                        {Reg(10), Reg(11)}}
        : HostRegisters{Reg(31),
                        Reg(28),
                        {Reg(19), Reg(20), Reg(21), Reg(22), Reg(23)},
                        {Reg(0), Reg(1), Reg(2), Reg(3), Reg(4), Reg(5)},
                        Reg(6),
                        Reg(0),
                        {Reg(9), Reg(10)}};

// The emitter owns its assembler. Throws an Error if this build lacks that one.
std::unique_ptr<Emitter> make_host_emitter(const VmConfig& config, const CodeStyle& style);

// Pads with no-ops to the next multiple of `bytes`, as a JIT does before a function or a hot loop.
void align_code(Emitter& emitter, std::uint32_t bytes);

}  // namespace weir::workloads
