// What AArch64's instructions on general registers do, and its branches.
#include <functional>

#include "verify/proofs/machine/instruction.h"

namespace weir::testing::proofs::a64 {
namespace {

constexpr Reg kLink{30};

// Every source has the width of the first argument.
Term source(const Execution& x, std::size_t index) { return read(x, x[index], x.width()); }

std::pair<Term, Term> last_two(const Execution& x) {
  const std::size_t last = x.in.arguments.size() - 1;
  return {source(x, last - 1), source(x, last)};
}

// A comparison has no argument for its result.
void write_unless_comparing(Execution& x, Term result) {
  if (x.in.arguments.size() == 3) write(x, x[0], result);
}

// ---- Moves and fields

// `value`, with `part` in place of the bits from `low_bit` on.
Term inserted(Term value, Term part, int low_bit) {
  const int end = low_bit + part.width();
  if (low_bit > 0) part = concat(part, extract(value, 0, low_bit));
  return end < value.width() ? concat(extract(value, end, value.width() - end), part) : part;
}

Term extended(Term value, int width, bool is_signed) {
  return is_signed ? sign_extend(value, width) : zero_extend(value, width);
}

void move(Execution& x) { write(x, x[0], source(x, 1)); }
void move_inverted(Execution& x) { write(x, x[0], ~source(x, 1)); }
void move_negated(Execution& x) { write(x, x[0], constant(0, x.width()) - source(x, 1)); }

void move_keeping(Execution& x) {
  write(x, x[0], inserted(source(x, 0), constant(x[1].number, 16), int(x[1].modifier.amount)));
}

template <int kFromWidth, bool kIsSigned>
void extend(Execution& x) {
  write(x, x[0], extended(read(x, x[1], kFromWidth), x.width(), kIsSigned));
}

// The third and fourth arguments are a bit's number and a width.
Term field_at_bit(const Execution& x) {
  return extract(source(x, 1), int(x[2].number), int(x[3].number));
}
Term lowest_field(const Execution& x) { return read(x, x[1], int(x[3].number)); }

template <bool kIsSigned>
void extract_field(Execution& x) {
  write(x, x[0], extended(field_at_bit(x), x.width(), kIsSigned));
}

template <bool kIsSigned>
void place_field(Execution& x) {
  write(x, x[0], extended(lowest_field(x), x.width(), kIsSigned) << x[2].number);
}

void insert_field(Execution& x) {
  write(x, x[0], inserted(source(x, 0), lowest_field(x), int(x[2].number)));
}
void insert_field_low(Execution& x) { write(x, x[0], inserted(source(x, 0), field_at_bit(x), 0)); }

// ---- Arithmetic

template <class Operation>
void binary(Execution& x) {
  write(x, x[0], Operation()(source(x, 1), source(x, 2)));
}

void clear_bits(Execution& x) { write(x, x[0], source(x, 1) & ~source(x, 2)); }
void multiply_and_add(Execution& x) { write(x, x[0], source(x, 3) + source(x, 1) * source(x, 2)); }

template <Shift kShift>
void shift(Execution& x) {
  write(x, x[0], shifted(source(x, 1), kShift, source(x, 2) & std::uint64_t(x.width() - 1)));
}

void add_with_flags(Execution& x) {
  const auto [a, b] = last_two(x);
  x.cpu.flags = flags_of_addition(a, b, Isa::kA64);
  write_unless_comparing(x, a + b);
}

void subtract_with_flags(Execution& x) {
  const auto [a, b] = last_two(x);
  x.cpu.flags = flags_of_subtraction(a, b);
  write_unless_comparing(x, a - b);
}

void and_with_flags(Execution& x) {
  const auto [a, b] = last_two(x);
  x.cpu.flags = flags_of_logic(a & b, Isa::kA64);
  write_unless_comparing(x, a & b);
}

// ---- Conditions

void choose(Execution& x) { write(x, x[0], select(x.condition(), source(x, 1), source(x, 2))); }
void set_if(Execution& x) { write(x, x[0], zero_extend(x.condition(), x.width())); }

// Otherwise the third argument gives the flags, as NZCV.
void compare_if(Execution& x) {
  const Flags compared = flags_of_subtraction(source(x, 0), source(x, 1));
  const auto flag = [&, runs = x.condition()](Term value, int bit, bool is_inverted = false) {
    return select(runs, value, truth((x[2].number >> bit & 1) != (is_inverted ? 1 : 0)));
  };
  x.cpu.flags = Flags::of(flag(compared.negative, 3), flag(compared.zero, 2),
                          flag(compared.below, 1, true), flag(compared.overflow, 0));
}

// ---- Branches

void jump(Execution& x) { x.go(Step::Kind::kJump, source(x, 0)); }

void call(Execution& x) {
  x.go(Step::Kind::kCall, source(x, 0));
  x.cpu[kLink] = constant(x.next_pc());
}

void return_to_caller(Execution& x) {
  x.go(Step::Kind::kReturn, x.in.arguments.empty() ? x.cpu[kLink] : source(x, 0));
}

// On a register, or with three arguments on one of its bits.
template <bool kIfZero>
void branch_on_value(Execution& x) {
  const bool is_on_bit = x.in.arguments.size() == 3;
  const Term is_zero =
      equal(is_on_bit ? extract(source(x, 0), int(x[1].number), 1) : source(x, 0), 0);
  if (x.decide(kIfZero ? is_zero : ~is_zero))
    x.go(Step::Kind::kJump, constant(x.in.arguments.back().number));
}

}  // namespace

Term read(const Execution& x, const Argument& argument, int width) {
  const bool is_immediate = argument.kind == Argument::Kind::kImmediate;
  const Term whole =
      argument.reg.is_valid() ? x.cpu[argument.reg] : constant(is_immediate ? argument.number : 0);
  return modified(whole, argument.modifier, width);
}

void write(Execution& x, const Argument& argument, Term value) {
  if (argument.reg.is_valid()) x.cpu[argument.reg] = zero_extend(value, 64);
}

// x and w include the stack pointer and the zero register. i is an immediate or a branch's target.
void accept_integer_forms(Forms& forms) {
  constexpr std::string_view kBoth = "w|x";
  constexpr std::string_view kShifted = "#, #, #|#, #, # shifted";
  constexpr std::string_view kLogic = "#, #, #|#, #, # shifted|#, #, i";
  constexpr std::string_view kSum =
      "#, #, #|#, #, # shifted|#, #, i|#, #, # extended|#, #, w extended";
  constexpr std::string_view kComparison = "#, #|#, # shifted|#, i|#, # extended|#, w extended";
  constexpr std::string_view kField = "#, #, i, i";

  forms.accept("mov", "#, #", kBoth, move);
  forms.accept("movz", "#, i", kBoth, move);
  forms.accept("movn", "#, i", kBoth, move_inverted);
  forms.accept("movk", "#, i", kBoth, move_keeping);
  forms.accept("adr", "x, i", "", move);
  forms.accept("mvn", "#, #|#, # shifted", kBoth, move_inverted);
  forms.accept("neg", "#, #|#, # shifted", kBoth, move_negated);
  forms.accept("uxtb", "w, w", "", extend<8, false>);
  forms.accept("uxth", "w, w", "", extend<16, false>);
  forms.accept("sxtb", "#, w", kBoth, extend<8, true>);
  forms.accept("sxth", "#, w", kBoth, extend<16, true>);
  forms.accept("sxtw", "x, w", "", extend<32, true>);
  forms.accept("ubfx", kField, kBoth, extract_field<false>);
  forms.accept("sbfx", kField, kBoth, extract_field<true>);
  forms.accept("ubfiz", kField, kBoth, place_field<false>);
  forms.accept("sbfiz", kField, kBoth, place_field<true>);
  forms.accept("bfi", kField, kBoth, insert_field);
  forms.accept("bfxil", kField, kBoth, insert_field_low);

  forms.accept("add", kSum, kBoth, binary<std::plus<>>);
  forms.accept("sub", kSum, kBoth, binary<std::minus<>>);
  forms.accept("mul", "#, #, #", kBoth, binary<std::multiplies<>>);
  forms.accept("madd", "#, #, #, #", kBoth, multiply_and_add);
  forms.accept("and", kLogic, kBoth, binary<std::bit_and<>>);
  forms.accept("orr", kLogic, kBoth, binary<std::bit_or<>>);
  forms.accept("eor", kLogic, kBoth, binary<std::bit_xor<>>);
  forms.accept("bic", kShifted, kBoth, clear_bits);
  forms.accept("lsl", "#, #, #|#, #, i", kBoth, shift<Shift::kLeft>);
  forms.accept("lsr", "#, #, #|#, #, i", kBoth, shift<Shift::kRight>);
  forms.accept("asr", "#, #, #|#, #, i", kBoth, shift<Shift::kRightSigned>);
  forms.accept("adds", kSum, kBoth, add_with_flags);
  forms.accept("cmn", kComparison, kBoth, add_with_flags);
  forms.accept("subs", kSum, kBoth, subtract_with_flags);
  forms.accept("cmp", kComparison, kBoth, subtract_with_flags);
  forms.accept("ands", kLogic, kBoth, and_with_flags);
  forms.accept("tst", "#, #|#, # shifted|#, i", kBoth, and_with_flags);
  forms.accept("csel", "#, #, #", kBoth, choose);
  forms.accept("cset", "#", kBoth, set_if);
  forms.accept("ccmp", "#, #, i|#, i, i", kBoth, compare_if);

  forms.accept("b", "i", "", jump);
  forms.accept("br", "x", "", jump);
  forms.accept("bl", "i", "", call);
  forms.accept("blr", "x", "", call);
  forms.accept("ret", "|x", "", return_to_caller);
  forms.accept("b.eq|b.ne|b.hs|b.lo|b.mi|b.pl|b.vs|b.vc|b.hi|b.ls|b.ge|b.lt|b.gt|b.le", "i", "",
               branch_on_flags);
  forms.accept("cbz", "#, i", kBoth, branch_on_value<true>);
  forms.accept("cbnz", "#, i", kBoth, branch_on_value<false>);
  forms.accept("tbz", "#, i, i", kBoth, branch_on_value<true>);
  forms.accept("tbnz", "#, i, i", kBoth, branch_on_value<false>);
  forms.accept("brk i|udf", "", "", trap);
  forms.accept("nop", "", "", do_nothing);
}

}  // namespace weir::testing::proofs::a64
