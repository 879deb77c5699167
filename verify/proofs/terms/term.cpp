// The rules by which terms are simplified. tests/prove/terms_test.cpp checks them on random terms.
#include "verify/proofs/terms/term.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "verify/proofs/terms/pool.h"
#include "verify/proofs/terms/sum.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

using TermOp = Term::Op;

int common_width(Term a, Term b) {
  if (a.width() != b.width())
    detail::fatal("terms of ", a.width(), " and ", b.width(), " bits are combined");
  return a.width();
}

// Gives the operands of a commutative operation one order, with any constant last.
void put_in_order(Term& a, Term& b) {
  if (a.value() || (!b.value() && b.hash() < a.hash())) std::swap(a, b);
}

// Whether the bits of `mask` in a sum come from its constant alone, as in an aligned address.
bool has_fixed_bits(Term sum, std::uint64_t mask) {
  if (sum.op() == TermOp::kAdd)
    return has_fixed_bits(sum.operand(0), mask) && has_fixed_bits(sum.operand(1), mask);
  if (sum.op() != TermOp::kMultiply || !sum.operand(1).value()) return sum.value().has_value();
  return std::countr_zero(sum.operand(1).number()) >= static_cast<int>(std::bit_width(mask));
}

// Whether `whole` is an OR of `part` and others.
bool is_united_in(Term part, Term whole) {
  if (whole.op() != TermOp::kOr) return part == whole;
  return is_united_in(part, whole.operand(0)) || is_united_in(part, whole.operand(1));
}

Term bitwise(TermOp op, Term a, Term b) {
  const int width = common_width(a, b);
  put_in_order(a, b);
  if (a.value()) return constant(fold(op, width, a.number(), b.number()), width);
  if (a == b) return op == TermOp::kXor ? constant(0, width) : a;
  if (!b.value()) return node_of(op, width, a, b);

  const std::uint64_t mask = b.number();
  if (mask == 0) return op == TermOp::kAnd ? b : a;
  if (mask == ones(width) && op != TermOp::kXor) return op == TermOp::kAnd ? a : b;
  if (a.op() == op && a.operand(1).value())
    return bitwise(op, a.operand(0), bitwise(op, a.operand(1), b));
  if (op != TermOp::kAnd) return node_of(op, width, a, b);

  if (std::has_single_bit(mask + 1))
    return zero_extend(extract(a, 0, std::countr_one(mask)), width);
  // Rounding down leaves alone what is round already.
  const int cleared_bits = static_cast<int>(std::bit_width(~mask & ones(width)));
  if (const Term round = Sum(width).add(a, 1).keep_multiples(cleared_bits).term();
      round.value() != 0)
    return round + ((a - round) & b);
  return node_of(op, width, a, b);
}

Term shift(TermOp op, Term a, Term count) {
  const int width = common_width(a, count);
  if (!count.value()) return node_of(op, width, a, count);
  if (op == TermOp::kShiftLeft) return a * fold(op, width, 1, count.number());

  const int by = static_cast<int>(std::min<std::uint64_t>(count.number(), 64));
  if (op == TermOp::kShiftRight)
    return by >= width ? constant(0, width) : zero_extend(extract(a, by, width - by), width);
  const int low_bit = std::min(by, width - 1);
  return sign_extend(extract(a, low_bit, width - low_bit), width);
}

// One term for two neighbours, if there is one.
std::optional<Term> merged(Term high, Term low) {
  const int width = high.width() + low.width();
  if (high.value() && low.value())
    return constant(high.number() << low.width() | low.number(), width);
  const bool are_adjacent = high.op() == TermOp::kExtract && low.op() == TermOp::kExtract &&
                            high.operand(0) == low.operand(0) &&
                            high.number() == low.number() + std::uint64_t(low.width());
  if (are_adjacent) return extract(low.operand(0), static_cast<int>(low.number()), width);
  return {};
}

Term equal_to_constant(Term a, std::uint64_t bits) {
  if (a.value()) return truth(a.number() == bits);
  if (a.width() == 1) return bits != 0 ? a : ~a;
  if (a.op() == TermOp::kConcat) {
    const Term low = a.operand(1);
    return equal(a.operand(0), bits >> low.width()) & equal(low, bits);
  }
  if (a.op() == TermOp::kSelect)
    return select(a.operand(0), equal(a.operand(1), bits), equal(a.operand(2), bits));
  return node_of(TermOp::kEqual, 1, a, constant(bits, a.width()));
}

}  // namespace

Displaced split(Term sum) {
  if (sum.value()) return {{}, sum.number()};
  if (sum.op() != TermOp::kAdd || !sum.operand(1).value()) return {sum, 0};
  return {sum.operand(0), sum.operand(1).number()};
}

Term shared_summand(Term a, Term b) {
  const int width = common_width(a, b);
  return Sum(width).add(a, 1).keep_shared_with(Sum(width).add(b, 1)).term();
}

Term operator+(Term a, Term b) { return Sum(common_width(a, b)).add(a, 1).add(b, 1).term(); }
Term operator-(Term a, Term b) { return Sum(common_width(a, b)).add(a, 1).add(b, ones(64)).term(); }

Term operator*(Term a, Term b) {
  const int width = common_width(a, b);
  put_in_order(a, b);
  if (b.value()) return Sum(width).add(a, b.number()).term();
  // A product of two unknowns is hard for a solver, and x86-64 code shifts by one.
  for (const auto& [power, other] : {std::pair(a, b), std::pair(b, a)}) {
    if (power.op() == TermOp::kShiftLeft && power.operand(0).value() == 1)
      return other << power.operand(1);
  }
  return node_of(TermOp::kMultiply, width, a, b);
}

Term operator&(Term a, Term b) { return bitwise(TermOp::kAnd, a, b); }
Term operator|(Term a, Term b) { return bitwise(TermOp::kOr, a, b); }
Term operator^(Term a, Term b) { return bitwise(TermOp::kXor, a, b); }
Term operator~(Term a) { return a ^ constant(ones(64), a.width()); }
Term operator<<(Term a, Term count) { return shift(TermOp::kShiftLeft, a, count); }
Term operator>>(Term a, Term count) { return shift(TermOp::kShiftRight, a, count); }
Term shift_right_signed(Term a, Term count) { return shift(TermOp::kShiftRightSigned, a, count); }

Term extract(Term a, int low_bit, int width) {
  if (low_bit < 0 || width < 1 || low_bit + width > a.width())
    detail::fatal(width, " bits from bit ", low_bit, " are taken of a term of ", a.width());
  if (width == a.width()) return a;
  if (has_fixed_bits(a, ones(low_bit + width))) return constant(split(a).offset >> low_bit, width);
  if (a.op() == TermOp::kExtract)
    return extract(a.operand(0), static_cast<int>(a.number()) + low_bit, width);
  if (a.op() != TermOp::kConcat)
    return intern({TermOp::kExtract, width, static_cast<std::uint64_t>(low_bit), {a}});

  const Term high = a.operand(0);
  const Term low = a.operand(1);
  const int in_low = low.width() - low_bit;
  if (in_low <= 0) return extract(high, -in_low, width);
  if (in_low >= width) return extract(low, low_bit, width);
  return concat(extract(high, 0, width - in_low), extract(low, low_bit, in_low));
}

// A longer chain leans to the low end: concat(a, concat(b, c)).
Term concat(Term high, Term low) {
  const int width = high.width() + low.width();
  if (width > 64) detail::fatal("a term of ", width, " bits is made");
  if (high.op() == TermOp::kConcat) return concat(high.operand(0), concat(high.operand(1), low));
  if (const auto whole = merged(high, low)) return *whole;
  if (low.op() == TermOp::kConcat) {
    if (const auto head = merged(high, low.operand(0))) return concat(*head, low.operand(1));
  }
  return node_of(TermOp::kConcat, width, high, low);
}

Term zero_extend(Term a, int width) {
  return width == a.width() ? a : concat(constant(0, width - a.width()), a);
}

Term sign_extend(Term a, int width) {
  if (width == a.width()) return a;
  const Term zeros = constant(0, width - a.width());
  return concat(select(extract(a, a.width() - 1, 1), ~zeros, zeros), a);
}

Term select(Term condition, Term if_true, Term if_false) {
  common_width(condition, truth(true));
  const int width = common_width(if_true, if_false);
  if (condition.value()) return condition.number() != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  if (width == 1) return (condition & if_true) | (~condition & if_false);
  if (condition.op() == TermOp::kXor && condition.operand(1).value())
    return select(condition.operand(0), if_false, if_true);
  // A thunk clears vectors if they are all zero.
  if (if_true.value() == 0 && condition.op() == TermOp::kEqual && condition.operand(1) == if_true &&
      is_united_in(if_false, condition.operand(0))) {
    return if_false;
  }
  return node_of(TermOp::kSelect, width, condition, if_true, if_false);
}

Term equal(Term a, Term b) {
  const auto [left, right] = Sum(common_width(a, b)).add(a, 1).add(b, ones(64)).sides();
  if (right.value()) return equal_to_constant(left, right.number());
  return node_of(TermOp::kEqual, 1, left, right);
}

Term below(Term a, Term b) {
  const int width = common_width(a, b);
  if (a.value() && b.value()) return truth(a.number() < b.number());
  if (a == b || b.value() == 0) return truth(false);
  if (a.value()) return a.number() == ones(width) ? truth(false) : ~below(b, a + 1);
  if (b.value() && std::has_single_bit(b.number())) {
    const int low_bit = std::countr_zero(b.number());
    return equal(extract(a, low_bit, width - low_bit), 0);
  }
  return node_of(TermOp::kBelow, 1, a, b);
}

Term less(Term a, Term b) {
  const int sign_bit = common_width(a, b) - 1;
  if (b.value() == 0) return extract(a, sign_bit, 1);
  const Term sign = constant(std::uint64_t{1} << sign_bit, a.width());
  return below(a ^ sign, b ^ sign);
}

}  // namespace weir::testing::proofs
