// Disassembly of emitted code, for either ISA on any host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "weir/code_info.h"
#include "weir/testing/specimen.h"

namespace weir::testing {

struct Instruction {
  std::uint32_t offset = 0;
  std::uint32_t size_bytes = 0;
  std::string mnemonic;  // with its prefix, as in "lock add"; ".byte" for what is no instruction
  std::string operands;  // a branch's target is an offset
};

// `first_offset` is the offset of bytes[0].
std::vector<Instruction> disassemble(std::span<const std::uint8_t> bytes, Isa isa,
                                     std::uint32_t first_offset = 0);

// One instruction a line, under the names of the ranges and the annotations in `info`.
std::string listing(std::span<const std::uint8_t> bytes, const CodeInfo& info);

enum class Thunks : std::uint8_t { kShow, kHide };
// Also marks where the cold paths start. A hidden thunk takes one line.
std::string listing(const Sample& sample, Thunks thunks = Thunks::kHide);

}  // namespace weir::testing
