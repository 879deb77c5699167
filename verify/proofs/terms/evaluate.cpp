// What each operation means for numbers.
#include <algorithm>

#include "verify/proofs/terms/term.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// Remembers each operation's value, since terms share their operands.
class Evaluation {
 public:
  explicit Evaluation(const Model& model) : model_(model) {}

  std::uint64_t of(Term term) {
    if (term.value()) return term.number();
    const Model& table = term.op() == Term::Op::kVariable ? model_ : known_;
    if (const auto found = table.find(term); found != table.end())
      return found->second & ones(term.width());
    const std::uint64_t bits = compute(term) & ones(term.width());
    known_.emplace(term, bits);
    return bits;
  }

 private:
  std::uint64_t compute(Term term) {
    const auto operand = [&](std::size_t index) { return of(term.operand(index)); };
    switch (term.op()) {
      case Term::Op::kVariable:
        return 0;
      case Term::Op::kExtract:
        return operand(0) >> term.number();
      case Term::Op::kConcat:
        return operand(0) << term.operand(1).width() | operand(1);
      case Term::Op::kSelect:
        return operand(operand(0) != 0 ? 1 : 2);
      case Term::Op::kEqual:
        return operand(0) == operand(1) ? 1 : 0;
      case Term::Op::kBelow:
        return operand(0) < operand(1) ? 1 : 0;
      default:
        return fold(term.op(), term.width(), operand(0), operand(1));
    }
  }

  const Model& model_;
  Model known_;
};

}  // namespace

std::uint64_t fold(Term::Op op, int width, std::uint64_t a, std::uint64_t b) {
  const std::uint64_t mask = ones(width);
  const bool shifts_all_out = b >= static_cast<std::uint64_t>(width);
  switch (op) {
    case Term::Op::kAdd:
      return (a + b) & mask;
    case Term::Op::kMultiply:
      return a * b & mask;
    case Term::Op::kAnd:
      return a & b;
    case Term::Op::kOr:
      return a | b;
    case Term::Op::kXor:
      return a ^ b;
    case Term::Op::kShiftLeft:
      return shifts_all_out ? 0 : a << b & mask;
    case Term::Op::kShiftRight:
      return shifts_all_out ? 0 : a >> b;
    case Term::Op::kShiftRightSigned: {
      const std::int64_t extended = static_cast<std::int64_t>(a << (64 - width)) >> (64 - width);
      return static_cast<std::uint64_t>(extended >> std::min<std::uint64_t>(b, 63)) & mask;
    }
    default:
      detail::fatal("an operation on terms is folded that is no arithmetic");
  }
}

std::uint64_t evaluate(Term term, const Model& model) { return Evaluation(model).of(term); }

}  // namespace weir::testing::proofs
