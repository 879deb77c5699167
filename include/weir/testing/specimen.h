// One of Weir's recipes with everything that decides its code, and that code.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/code_info.h"
#include "weir/emitter.h"
#include "weir/recipe.h"
#include "weir/vm_config.h"

namespace weir::testing {

enum class Assembler : std::uint8_t { kAsmjit, kXbyak };

std::string_view name_of(Assembler assembler);
// Those of this build that can emit for `isa`. xbyak needs an x86-64 host.
std::vector<Assembler> assemblers_for(Isa isa);

struct Specimen {
  Stub stub;
  Isa isa = kHostIsa;
  Assembler assembler = Assembler::kAsmjit;
  EmitterOptions options = {};
  bool is_callable = false;  // a C function, which chooses its own registers

  Reg result = {};
  std::vector<Reg> inputs = {};
  RegSet live = {};  // the Refs that a collection must update

  // With the registers that a person would choose.
  static Specimen of(const Stub& stub, Isa isa = kHostIsa,
                     Assembler assembler = Assembler::kAsmjit);
};

struct Sample {
  std::vector<std::uint8_t> bytes;  // the hot path, then the cold paths and thunks
  std::uint32_t hot_bytes = 0;
  std::uint32_t cold_offset = 0;
  RegSet clobbers;
  CodeInfo info;
};

// For either ISA on any host. Throws an Error if the Emitter refuses.
Sample emit_sample(const VmConfig& config, const Specimen& specimen);

}  // namespace weir::testing
