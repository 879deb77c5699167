#include "verify/proofs/machine/instruction.h"

#include <algorithm>
#include <array>

#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// An empty list has one empty item.
std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items(1);
  for (const char letter : list) {
    if (letter == '|') {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  return items;
}

}  // namespace

// ---- Forms

Decoded Decoded::of(const cs_insn& instruction) {
  const std::string_view operands = instruction.op_str;
  return {.form = instruction.mnemonic,
          .text = detail::concat(instruction.mnemonic, operands.empty() ? "" : " ", operands),
          .size_bytes = instruction.size};
}

Decoded Decoded::of_bytes(std::span<const std::uint8_t> bytes) {
  Decoded none{".byte", ".byte", static_cast<std::uint32_t>(bytes.size())};
  for (const std::uint8_t byte : bytes) none.text += " " + detail::hex(byte);
  return none;
}

void Decoded::add(const Argument& argument, std::string_view kind) {
  form += detail::concat(arguments.empty() ? " " : ", ", kind);
  arguments.push_back(argument);
}

void Forms::accept(std::string_view mnemonics, std::string_view shapes, std::string_view sizes,
                   Semantics semantics) {
  for (const std::string& mnemonic : items_of(mnemonics)) {
    for (const std::string& shape : items_of(shapes)) {
      for (const std::string& size : items_of(sizes)) {
        std::string form = shape.empty() ? mnemonic : mnemonic + " ";
        for (const char letter : shape) form += letter == '#' ? size : std::string(1, letter);
        semantics_.emplace(form, semantics);
      }
    }
  }
}

// ---- Execution

bool Execution::decide(Term condition) {
  return condition.value() ? condition.number() != 0 : environment.decide(condition);
}

Term Execution::condition() const {
  if (in.condition == Condition::kAlways) return truth(true);
  const Flags& flags = cpu.flags;
  const std::array pairs = {flags.overflow, flags.below, flags.zero,   flags.above,
                            flags.negative, flags.less,  flags.greater};
  const auto number = static_cast<std::size_t>(in.condition);
  const Term flag = pairs.at(number / 2);
  if (!flag.is_valid()) throw Halt{Step::Kind::kRefused, "a flag that is not modelled is read by"};
  return number % 2 == 0 ? flag : ~flag;
}

Term Execution::undefined_flag() {
  return variable(detail::concat("undefined flag ", cpu.undefined++), 1);
}

void Execution::require_alignment(Term address, int bytes) {
  if (!decide(equal(address & static_cast<std::uint64_t>(bytes - 1), 0))) {
    throw Halt{Step::Kind::kFault,
               detail::concat("an address that is no multiple of ", bytes, " in")};
  }
}

void Execution::load_lanes(int vector, int count, Term address) {
  for (int i = 0; i < count; i++)
    cpu.lane(vector, i) = environment.load({address + 8 * std::uint64_t(i)});
}

void Execution::store_lanes(int vector, int count, Term address) {
  for (int i = 0; i < count; i++)
    environment.store({address + 8 * std::uint64_t(i)}, cpu.lane(vector, i));
}

void Execution::clear_lanes_from(int vector, int first) {
  for (int i = first; i < cpu.unit.lanes; i++) cpu.lane(vector, i) = constant(0);
}

void do_nothing(Execution&) {}

void trap(Execution&) { throw Halt{Step::Kind::kTrap, "a trap:"}; }

void branch_on_flags(Execution& x) {
  if (x.decide(x.condition())) x.go(Step::Kind::kJump, constant(x[0].number));
}

// ---- Arithmetic

Term shifted(Term value, Shift shift, Term count) {
  if (shift == Shift::kLeft) return value << count;
  return shift == Shift::kRight ? value >> count : shift_right_signed(value, count);
}

Term modified(Term value, const Modifier& modifier, int width) {
  value =
      extract(value, 0, modifier.from_width != 0 ? std::min(modifier.from_width, width) : width);
  value = modifier.is_signed ? sign_extend(value, width) : zero_extend(value, width);
  if (modifier.amount == 0) return value;
  return shifted(value, modifier.shift, constant(modifier.amount, width));
}

Flags Flags::of(Term negative, Term zero, Term below, Term overflow) {
  Flags flags{negative, zero, below, overflow};
  if (overflow.is_valid()) {
    flags.less = negative ^ overflow;
    flags.greater = ~flags.less & ~zero;
  }
  if (below.is_valid()) flags.above = ~below & ~zero;
  return flags;
}

Flags flags_of_subtraction(Term a, Term b) {
  const Term negative = sign_of(a - b);
  return {.negative = negative,
          .zero = equal(a, b),
          .below = below(a, b),
          .overflow = negative ^ less(a, b),
          .less = less(a, b),
          .greater = less(b, a),
          .above = below(b, a)};
}

Flags flags_of_addition(Term a, Term b, Isa isa) {
  const Term sum = a + b;
  const Term carry = below(sum, a);
  return Flags::of(sign_of(sum), equal(sum, 0), isa == Isa::kX64 ? carry : ~carry,
                   sign_of((a ^ sum) & (b ^ sum)));
}

Flags flags_of_logic(Term result, Isa isa) {
  return Flags::of(sign_of(result), equal(result, 0), truth(isa == Isa::kA64), truth(false));
}

}  // namespace weir::testing::proofs
