// Symbolic words: expressions over unknowns, of 1 to 64 bits. A condition is a term of one bit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace weir::testing::proofs {

// Terms are simplified as they are made, and each exists once. So most of what two programs compute
// alike is the same term, and needs no solver. A term belongs to the thread that made it.
class Term {
 public:
  enum class Op : std::uint8_t {
    kConstant,
    kVariable,
    kAdd,
    kMultiply,
    kAnd,
    kOr,
    kXor,
    kShiftLeft,
    kShiftRight,
    kShiftRightSigned,
    kExtract,  // from bit `number` of its operand
    kConcat,   // high, low
    kSelect,   // condition, if true, if false
    kEqual,
    kBelow,
  };
  struct Node;

  Term() = default;  // no term: it can only be assigned to, compared and tested
  explicit Term(const Node* node) : node_(node) {}

  constexpr bool is_valid() const { return node_ != nullptr; }
  Op op() const;
  int width() const;
  Term operand(std::size_t index) const;
  std::uint64_t number() const;
  const std::string& name() const;  // of a variable
  // The same in every run, unlike the node's address.
  std::uint64_t hash() const;

  // If it is a constant.
  std::optional<std::uint64_t> value() const;

  // Whether they are the same expression. For the condition, see equal().
  bool operator==(const Term&) const = default;

 private:
  const Node* node_ = nullptr;
};

struct Term::Node {
  Op op = Op::kConstant;
  int width = 0;
  std::uint64_t number = 0;
  Term operands[3] = {};
  std::string name = {};
  std::uint64_t hash = 0;
};

inline Term::Op Term::op() const { return node_->op; }
inline int Term::width() const { return node_->width; }
inline Term Term::operand(std::size_t index) const { return node_->operands[index]; }
inline std::uint64_t Term::number() const { return node_->number; }
inline const std::string& Term::name() const { return node_->name; }
inline std::uint64_t Term::hash() const { return node_->hash; }
inline std::optional<std::uint64_t> Term::value() const {
  return op() == Op::kConstant ? std::optional(number()) : std::nullopt;
}

constexpr std::uint64_t ones(int width) { return ~std::uint64_t{0} >> (64 - width); }

// Drops the bits above `width`.
Term constant(std::uint64_t bits, int width = 64);
inline Term truth(bool is_true) { return constant(is_true ? 1 : 0, 1); }
// A name and a width make one unknown.
Term variable(std::string_view name, int width = 64);

// Both operands have the result's width. Arithmetic wraps.
Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator&(Term a, Term b);
Term operator|(Term a, Term b);
Term operator^(Term a, Term b);
Term operator~(Term a);
// A count of the width or more shifts every bit out.
Term operator<<(Term a, Term count);
Term operator>>(Term a, Term count);
Term shift_right_signed(Term a, Term count);

inline Term operator+(Term a, std::uint64_t b) { return a + constant(b, a.width()); }
inline Term operator-(Term a, std::uint64_t b) { return a - constant(b, a.width()); }
inline Term operator*(Term a, std::uint64_t b) { return a * constant(b, a.width()); }
inline Term operator&(Term a, std::uint64_t b) { return a & constant(b, a.width()); }
inline Term operator<<(Term a, std::uint64_t count) { return a << constant(count, a.width()); }
inline Term operator>>(Term a, std::uint64_t count) { return a >> constant(count, a.width()); }

Term extract(Term a, int low_bit, int width);
Term concat(Term high, Term low);
Term zero_extend(Term a, int width);
Term sign_extend(Term a, int width);
Term select(Term condition, Term if_true, Term if_false);

// Conditions. They combine with &, | and ~.
Term equal(Term a, Term b);
Term below(Term a, Term b);  // unsigned
Term less(Term a, Term b);   // signed
inline Term equal(Term a, std::uint64_t b) { return equal(a, constant(b, a.width())); }
inline Term below(Term a, std::uint64_t b) { return below(a, constant(b, a.width())); }

// A term as base + offset. Two with one base lie a known distance apart.
struct Displaced {
  Term base;  // not valid for a constant
  std::uint64_t offset = 0;
};
Displaced split(Term sum);
// What two sums have in common, apart from their constants. It may be 0.
Term shared_summand(Term a, Term b);

// The number that `op` makes of numbers, for the operations from kAdd to kShiftRightSigned.
std::uint64_t fold(Term::Op op, int width, std::uint64_t a, std::uint64_t b);

}  // namespace weir::testing::proofs

template <>
struct std::hash<weir::testing::proofs::Term> {
  std::size_t operator()(weir::testing::proofs::Term term) const noexcept { return term.hash(); }
};

namespace weir::testing::proofs {

// A value for each variable. One that is missing is 0.
using Model = std::unordered_map<Term, std::uint64_t>;
std::uint64_t evaluate(Term term, const Model& model);

}  // namespace weir::testing::proofs
