// From Capstone's AArch64 operands to Arguments, and the name of their form.
#include <array>
#include <cstring>
#include <optional>

#include "verify/proofs/machine/instruction.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs::a64 {
namespace {

constexpr std::uint32_t field(std::uint32_t word, int low_bit, int width) {
  return word >> low_bit & ((1U << width) - 1);
}

std::string kind_of(const Argument& reg) {
  if (reg.kind == Argument::Kind::kVector) return reg.width == 64 ? "d" : "q";
  return reg.width == 64 ? "x" : "w";
}

std::optional<Argument> register_of(arm64_reg name) {
  using enum Argument::Kind;
  struct Run {
    arm64_reg first;
    int count;
    Argument argument;
  };
  static constexpr std::array<Run, 10> kRuns = {{
      {ARM64_REG_X0, 29, {kRegister, 64, Reg(0)}},
      {ARM64_REG_X29, 1, {kRegister, 64, Reg(29)}},
      {ARM64_REG_X30, 1, {kRegister, 64, Reg(30)}},
      {ARM64_REG_SP, 1, {kRegister, 64, Reg(31)}},
      {ARM64_REG_XZR, 1, {kRegister, 64}},
      {ARM64_REG_W0, 31, {kRegister, 32, Reg(0)}},
      {ARM64_REG_WSP, 1, {kRegister, 32, Reg(31)}},
      {ARM64_REG_WZR, 1, {kRegister, 32}},
      {ARM64_REG_D0, 32, {kVector, 64, Reg(0)}},
      {ARM64_REG_Q0, 32, {kVector, 128, Reg(0)}},
  }};
  for (auto [first, count, argument] : kRuns) {
    if (name < first || name >= first + count) continue;
    if (count > 1) argument.reg = Reg(static_cast<std::uint32_t>(name - first));
    return argument;
  }
  return {};
}

// None for a rotation.
std::optional<Modifier> modifier_of(const cs_arm64_op& operand) {
  Modifier modifier;
  if (operand.ext != ARM64_EXT_INVALID) {
    const int number = operand.ext - ARM64_EXT_UXTB;
    modifier = {.from_width = 8 << number % 4, .is_signed = number >= 4};
  }
  if (operand.shift.type == ARM64_SFT_INVALID) return modifier;
  if (operand.shift.type == ARM64_SFT_MSL || operand.shift.type == ARM64_SFT_ROR) return {};
  if (operand.shift.type == ARM64_SFT_LSR) modifier.shift = Shift::kRight;
  if (operand.shift.type == ARM64_SFT_ASR) modifier.shift = Shift::kRightSigned;
  modifier.amount = operand.shift.value;
  return modifier;
}

void add_register(Decoded& decoded, const cs_arm64_op& operand, const Modifier& modifier) {
  std::optional<Argument> reg = register_of(operand.reg);
  if (!reg) return decoded.add({}, "other");
  reg->modifier = modifier;
  const char* how = modifier.from_width != 0 ? " extended" : modifier.amount != 0 ? " shifted" : "";
  decoded.add(*reg, kind_of(*reg) + how);
}

// `after` is the operand that follows the brackets, if any.
void add_memory(Decoded& decoded, const cs_arm64_op& operand, const Modifier& modifier,
                bool writes_back, const cs_arm64_op* after) {
  const std::optional<Argument> base = register_of(operand.mem.base);
  if (!base || (after != nullptr && after->type != ARM64_OP_IMM)) return decoded.add({}, "other");
  Argument memory{
      .kind = Argument::Kind::kMemory,
      .reg = base->reg,
      .modifier = modifier,
      .number = static_cast<std::uint64_t>(after != nullptr ? after->imm : operand.mem.disp)};
  if (const std::optional<Argument> index = register_of(operand.mem.index)) {
    memory.index = index->reg;
    return decoded.add(memory, "[x, r]");
  }
  if (!writes_back) return decoded.add(memory, "[x]");
  memory.writeback = after != nullptr ? Argument::Writeback::kAfter : Argument::Writeback::kBefore;
  decoded.add(memory, after != nullptr ? "[x], i" : "[x]!");
}

void add_operands(Decoded& decoded, const cs_arm64& detail) {
  for (std::size_t i = 0; i < detail.op_count; i++) {
    const cs_arm64_op& operand = detail.operands[i];
    const std::optional<Modifier> modifier = modifier_of(operand);
    if (modifier && operand.type == ARM64_OP_MEM) {
      return add_memory(decoded, operand, *modifier, detail.writeback,
                        i + 1 < detail.op_count ? &detail.operands[i + 1] : nullptr);
    }
    if (modifier && operand.type == ARM64_OP_REG) {
      add_register(decoded, operand, *modifier);
    } else if (modifier && operand.type == ARM64_OP_IMM) {
      decoded.add({.modifier = *modifier, .number = static_cast<std::uint64_t>(operand.imm)}, "i");
    } else {
      decoded.add({}, "other");
    }
  }
}

Condition condition_of(arm64_cc code) {
  using enum Condition;
  constexpr std::array kFromEqual = {kEqual,       kNotEqual, kNotBelow,   kBelow,     kNegative,
                                     kNotNegative, kOverflow, kNoOverflow, kAbove,     kNotAbove,
                                     kNotLess,     kLess,     kGreater,    kNotGreater};
  const auto number = static_cast<std::size_t>(code - ARM64_CC_EQ);
  return number < kFromEqual.size() ? kFromEqual[number] : kAlways;
}

// The atomic instructions of ARMv8.1 and ldapr, which Capstone 4 lacks, on words and doublewords.
std::optional<Decoded> decode_atomic(std::uint32_t word) {
  const bool is_cas = (word & 0xbfa0'7c00) == 0x88a0'7c00;
  const bool is_swap = (word & 0xbf20'fc00) == 0xb820'8000;
  const bool is_add = (word & 0xbf20'fc00) == 0xb820'0000;
  const bool is_load = (word & 0xbfff'fc00) == 0xb8bf'c000;
  if (!is_cas && !is_swap && !is_add && !is_load) return {};

  const bool acquires = field(word, is_cas ? 22 : 23, 1) != 0;
  const bool releases = field(word, is_cas ? 15 : 22, 1) != 0;
  const std::string name = is_load ? "ldapr"
                                   : detail::concat(is_cas    ? "cas"
                                                    : is_swap ? "swp"
                                                              : "ldadd",
                                                    acquires ? "a" : "", releases ? "l" : "");
  Decoded decoded{name, name + " ", 4};
  const auto add_data = [&](std::uint32_t id) {
    const Argument reg{Argument::Kind::kRegister, field(word, 30, 1) != 0 ? 64 : 32,
                       id == 31 ? Reg() : Reg(id)};
    decoded.add(reg, kind_of(reg));
    decoded.text += detail::concat(kind_of(reg), id == 31 ? "zr" : std::to_string(id), ", ");
  };
  if (!is_load) add_data(field(word, 16, 5));
  add_data(field(word, 0, 5));
  const Reg base(field(word, 5, 5));
  decoded.add({.kind = Argument::Kind::kMemory, .reg = base}, "[x]");
  decoded.text += "[" + name_of(Isa::kA64, base) + "]";

  // A load into the zero register does not acquire.
  const bool keeps_old_value = decoded.arguments[is_swap || is_add ? 1 : 0].reg.is_valid();
  if (acquires && keeps_old_value)
    decoded.load_order = is_load ? Order::kAcquirePc : Order::kAcquire;
  if (releases) decoded.store_order = Order::kRelease;
  return decoded;
}

// Whether the manual lets a CPU do one of several things.
bool is_unpredictable(const Decoded& decoded, std::uint32_t word) {
  const std::vector<Argument>& arguments = decoded.arguments;
  if (arguments.size() < 2 || arguments.back().kind != Argument::Kind::kMemory) return false;
  const auto are_same = [](const Argument& a, const Argument& b) {
    return a.reg == b.reg &&
           (a.kind == Argument::Kind::kVector) == (b.kind == Argument::Kind::kVector);
  };
  const Argument& memory = arguments.back();
  const bool has_two = arguments.size() == 3;
  if ((word & 0x3f00'0000) ==
      0x0800'0000) {  // exclusive, acquire or release: unused fields are ones
    if (field(word, 10, 5) != 31) return true;
    return has_two ? are_same(arguments[0], arguments[1]) || are_same(arguments[0], memory)
                   : field(word, 16, 5) != 31;
  }
  if (has_two && decoded.form.starts_with("ld") && are_same(arguments[0], arguments[1]))
    return true;
  return memory.writeback != Argument::Writeback::kNone &&
         (are_same(arguments[0], memory) || (has_two && are_same(arguments[1], memory)));
}

}  // namespace

Decoded decode(Capstone& capstone, std::span<const std::uint8_t> bytes, std::uint64_t pc) {
  std::uint32_t word = 0;
  if (bytes.size() < sizeof word) return Decoded::of_bytes(bytes);
  std::memcpy(&word, bytes.data(), sizeof word);
  if (word >> 16 == 0) return {"udf", "udf", 4};
  if (const std::optional<Decoded> atomic = decode_atomic(word)) return *atomic;
  const cs_insn* instruction = capstone.decode(bytes, pc);
  if (instruction == nullptr) return Decoded::of_bytes(bytes.first(sizeof word));

  Decoded decoded = Decoded::of(*instruction);
  const std::string mnemonic = decoded.form;
  if (mnemonic == "dmb") decoded.form = decoded.text;
  if (mnemonic == "dmb" || mnemonic == "prfm") return decoded;
  if (mnemonic.starts_with("lda")) decoded.load_order = Order::kAcquire;
  if (mnemonic.starts_with("stl")) decoded.store_order = Order::kRelease;
  decoded.condition = condition_of(instruction->detail->arm64.cc);
  add_operands(decoded, instruction->detail->arm64);
  // No such alias exists: Capstone inverts a condition that has no inverse.
  if (mnemonic == "cset" && decoded.condition == Condition::kAlways) decoded.form += ", always";
  if (is_unpredictable(decoded, word)) decoded.form += ", unpredictable";
  return decoded;
}

}  // namespace weir::testing::proofs::a64
