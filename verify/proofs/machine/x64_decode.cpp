// From Capstone's x86-64 operands to Arguments, and the name of their form.
#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "verify/proofs/machine/instruction.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs::x64 {
namespace {

// The first eight registers, by hardware number, in each size.
constexpr std::array<std::array<x86_reg, 8>, 4> kOldRegisters = {{
    {X86_REG_AL, X86_REG_CL, X86_REG_DL, X86_REG_BL, X86_REG_SPL, X86_REG_BPL, X86_REG_SIL,
     X86_REG_DIL},
    {X86_REG_AX, X86_REG_CX, X86_REG_DX, X86_REG_BX, X86_REG_SP, X86_REG_BP, X86_REG_SI,
     X86_REG_DI},
    {X86_REG_EAX, X86_REG_ECX, X86_REG_EDX, X86_REG_EBX, X86_REG_ESP, X86_REG_EBP, X86_REG_ESI,
     X86_REG_EDI},
    {X86_REG_RAX, X86_REG_RCX, X86_REG_RDX, X86_REG_RBX, X86_REG_RSP, X86_REG_RBP, X86_REG_RSI,
     X86_REG_RDI},
}};
constexpr std::array kFirstNewRegisters = {X86_REG_R8B, X86_REG_R8W, X86_REG_R8D, X86_REG_R8};

constexpr std::array<std::uint8_t, 5> kVzeroupperIfEqual = {0x75, 0x03, 0xc5, 0xf8, 0x77};

// None for ah and its like, and for the registers of other units.
std::optional<Argument> register_of(x86_reg name) {
  const auto among = [name](x86_reg first, int count) {
    return name >= first && name < first + count;
  };
  const auto from = [name](x86_reg first) { return static_cast<std::uint32_t>(name - first); };
  if (among(X86_REG_XMM0, 16))
    return Argument{Argument::Kind::kVector, 128, Reg(from(X86_REG_XMM0))};
  if (among(X86_REG_YMM0, 16))
    return Argument{Argument::Kind::kVector, 256, Reg(from(X86_REG_YMM0))};
  for (std::size_t size = 0; size < kOldRegisters.size(); size++) {
    const int width = 8 << size;
    for (std::uint32_t id = 0; id < 8; id++) {
      if (kOldRegisters[size][id] == name)
        return Argument{Argument::Kind::kRegister, width, Reg(id)};
    }
    if (among(kFirstNewRegisters[size], 8)) {
      return Argument{Argument::Kind::kRegister, width, Reg(8 + from(kFirstNewRegisters[size]))};
    }
  }
  return {};
}

// None unless it is made of whole general registers.
std::optional<Argument> memory_of(const cs_x86_op& operand, std::uint64_t next_pc) {
  const x86_op_mem& place = operand.mem;
  Argument memory{.kind = Argument::Kind::kMemory,
                  .width = 8 * operand.size,
                  .modifier = {.amount = std::uint32_t(std::countr_zero(unsigned(place.scale)))},
                  .number = static_cast<std::uint64_t>(place.disp)};
  if (place.base == X86_REG_RIP) memory.number += next_pc;
  for (const auto& [name, reg] :
       {std::pair(place.base, &memory.reg), {place.index, &memory.index}}) {
    if (name == X86_REG_INVALID || name == X86_REG_RIP || name == X86_REG_RIZ) continue;
    const std::optional<Argument> part = register_of(name);
    if (!part || part->width != 64) return {};
    *reg = part->reg;
  }
  return memory;
}

// Capstone's size for the memory of these means nothing.
bool has_sizeless_memory(std::string_view mnemonic) {
  return mnemonic == "lea" || mnemonic == "nop" || mnemonic.starts_with("prefetch") ||
         mnemonic.ends_with("save64") || mnemonic.ends_with("rstor64");
}

void add_operand(Decoded& decoded, const cs_insn& instruction, const cs_x86_op& operand) {
  if (operand.type == X86_OP_IMM) {
    return decoded.add({.number = static_cast<std::uint64_t>(operand.imm)}, "i");
  }
  const bool is_memory = operand.type == X86_OP_MEM;
  const std::optional<Argument> argument =
      is_memory ? memory_of(operand, instruction.address + instruction.size)
                : register_of(operand.reg);
  if (!argument) return decoded.add({}, "other");
  if (is_memory && has_sizeless_memory(instruction.mnemonic)) return decoded.add(*argument, "m");
  const char* kind = is_memory ? "m" : argument->kind == Argument::Kind::kVector ? "v" : "r";
  decoded.add(*argument, detail::concat(kind, argument->width));
}

// Capstone drops some prefixes that a CPU obeys, and the reverse. So only those are accepted that
// the decoded instruction accounts for, each once, and with any REX last.
bool has_plain_prefixes(const Decoded& decoded, const cs_insn& instruction) {
  const std::string_view mnemonic = instruction.mnemonic;
  std::string prefixes;
  const std::uint8_t* byte = instruction.bytes;
  constexpr std::string_view kLegacy = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  for (; kLegacy.find(char(*byte)) != std::string_view::npos; byte++) prefixes += char(*byte);
  const bool has_rex = (*byte & 0xf0) == 0x40;
  // Capstone takes the first to be as wide without REX.W, and the second is one byte or nothing.
  if (mnemonic == "movsxd" && (*byte & 0xf8) != 0x48) return false;
  if (mnemonic == "int3" && has_rex) return false;
  if (has_rex) byte++;
  if ((*byte & 0xf0) == 0x40 || kLegacy.find(char(*byte)) != std::string_view::npos) return false;
  if (*byte == 0x62) return false;  // EVEX, with its masks and broadcasts
  if (*byte == 0xc4 || *byte == 0xc5) return prefixes.empty() && !has_rex;
  // Assemblers pad with any number of these.
  if (mnemonic == "nop") return prefixes.find_first_not_of("\x2e\x66") == std::string::npos;

  std::string expected;
  const bool has_words = !decoded.arguments.empty() && decoded.arguments[0].width == 16;
  if (has_words || mnemonic == "movdqa" || mnemonic == "pxor") expected += '\x66';
  if (decoded.is_locked) expected += '\xf0';
  if (mnemonic == "movsd") expected += '\xf2';
  if (mnemonic == "movdqu" || mnemonic == "pause" || mnemonic == "endbr64") expected += '\xf3';
  return std::ranges::is_permutation(prefixes, expected);
}

Condition condition_of(std::string_view mnemonic) {
  for (const std::string_view stem : {"j", "set", "cmov"}) {
    if (!mnemonic.starts_with(stem)) continue;
    const auto* name = std::ranges::find(kConditionNames, mnemonic.substr(stem.size()));
    return static_cast<Condition>(name - kConditionNames);
  }
  return Condition::kAlways;
}

}  // namespace

Decoded decode(Capstone& capstone, std::span<const std::uint8_t> bytes, std::uint64_t pc) {
  if (std::ranges::mismatch(kVzeroupperIfEqual, bytes).in1 == kVzeroupperIfEqual.end()) {
    const std::string name = "jne over vzeroupper";
    return {name, name, kVzeroupperIfEqual.size(), {}, Condition::kEqual};
  }
  const cs_insn* instruction = capstone.decode(bytes, pc);
  if (instruction == nullptr) return Decoded::of_bytes(bytes.first(1));

  Decoded decoded = Decoded::of(*instruction);
  decoded.condition = condition_of(instruction->mnemonic);
  decoded.is_locked = decoded.form.starts_with("lock ");
  const cs_x86& detail = instruction->detail->x86;
  for (const cs_x86_op& operand : std::span(detail.operands, detail.op_count)) {
    add_operand(decoded, *instruction, operand);
  }
  if (!has_plain_prefixes(decoded, *instruction)) decoded.form += ", with a prefix";
  return decoded;
}

}  // namespace weir::testing::proofs::x64
