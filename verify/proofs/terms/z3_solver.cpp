#include "verify/proofs/terms/z3_solver.h"

#include <z3++.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

namespace weir::testing::proofs {
namespace {

// The incremental solver is the faster one for most questions, but stalls on some. It gets this
// much, and then a fresh solver takes over, which simplifies the question as a whole.
constexpr std::uint32_t kIncrementalLimit = 300'000;

z3::context& z3_context() {
  thread_local z3::context context;
  return context;
}

z3::solver limited_solver(std::uint32_t limit) {
  z3::solver solver(z3_context(), "QF_BV");
  solver.set("rlimit", std::max(limit, 1U));  // 0 would be no limit
  solver.set("ctrl_c", false);                // or Z3 takes SIGINT from the program
  return solver;
}

}  // namespace

// Gives every term as a bit vector, conditions too.
class Z3Translation {
 public:
  z3::expr of(Term term) {
    if (const auto found = known_.find(term); found != known_.end()) return found->second;
    return known_.emplace(term, translate(term)).first->second;
  }
  z3::expr holds(Term condition) { return of(condition) == z3_context().bv_val(1, 1); }

 private:
  static z3::expr as_bit(const z3::expr& condition) {
    return z3::ite(condition, z3_context().bv_val(1, 1), z3_context().bv_val(0, 1));
  }

  // A negative factor has many ones, and each would cost an adder.
  z3::expr multiple(Term term, std::uint64_t factor) {
    if (const std::uint64_t negated = -factor & ones(term.width()); negated < factor)
      return -multiple(term, negated);
    if (!std::has_single_bit(factor)) return of(term) * of(constant(factor, term.width()));
    return z3::shl(of(term), std::countr_zero(factor));
  }

  z3::expr translate(Term term) {
    const auto width = static_cast<unsigned>(term.width());
    const auto operand = [&](std::size_t index) { return of(term.operand(index)); };
    switch (term.op()) {
      case Term::Op::kConstant:
        return z3_context().bv_val(term.number(), width);
      case Term::Op::kVariable:
        return z3_context().bv_const(term.name().c_str(), width);
      case Term::Op::kAdd:
        return operand(0) + operand(1);
      case Term::Op::kMultiply:
        if (const auto factor = term.operand(1).value()) return multiple(term.operand(0), *factor);
        return operand(0) * operand(1);
      case Term::Op::kAnd:
        return operand(0) & operand(1);
      case Term::Op::kOr:
        return operand(0) | operand(1);
      case Term::Op::kXor:
        return operand(0) ^ operand(1);
      case Term::Op::kShiftLeft:
        return z3::shl(operand(0), operand(1));
      case Term::Op::kShiftRight:
        return z3::lshr(operand(0), operand(1));
      case Term::Op::kShiftRightSigned:
        return z3::ashr(operand(0), operand(1));
      case Term::Op::kExtract: {
        const auto low_bit = static_cast<unsigned>(term.number());
        return operand(0).extract(low_bit + width - 1, low_bit);
      }
      case Term::Op::kConcat:
        return z3::concat(operand(0), operand(1));
      case Term::Op::kSelect:
        return z3::ite(holds(term.operand(0)), operand(1), operand(2));
      case Term::Op::kEqual:
        return as_bit(operand(0) == operand(1));
      case Term::Op::kBelow:
        break;
    }
    return as_bit(z3::ult(operand(0), operand(1)));
  }

  std::unordered_map<Term, z3::expr> known_;
};

class Z3Solver::State {
 public:
  explicit State(std::uint32_t limit) : limit_(limit) {}

  Solution solve_incrementally(std::span<const Term> conditions, std::span<const Term> variables) {
    z3::expr_vector switches(z3_context());
    for (const Term condition : conditions) switches.push_back(switch_for(condition));
    const z3::check_result result = incremental_.check(switches);
    if (result == z3::sat) return possible(incremental_, variables);
    if (result == z3::unknown) return {};

    Solution solution{Solution::Kind::kImpossible};
    for (const z3::expr& in_core : incremental_.unsat_core())
      solution.conflict.push_back(conditions_by_switch_.at(in_core.id()));
    return solution;
  }

  Solution solve_afresh(std::span<const Term> conditions, std::span<const Term> variables) {
    z3::solver solver = limited_solver(limit_);
    for (const Term condition : conditions) solver.add(translation_.holds(condition));
    const z3::check_result result = solver.check();
    if (result == z3::sat) return possible(solver, variables);
    if (result == z3::unknown) return {};
    return {Solution::Kind::kImpossible, {}, {conditions.begin(), conditions.end()}};
  }

  void restart() {
    incremental_ = limited_solver(std::min(limit_, kIncrementalLimit));
    switches_.clear();
    conditions_by_switch_.clear();
  }

 private:
  // A variable that makes the condition hold while it is assumed.
  z3::expr switch_for(Term condition) {
    if (const auto found = switches_.find(condition); found != switches_.end())
      return found->second;
    z3::context& context = z3_context();
    const z3::expr on = context.constant(context.int_symbol(static_cast<int>(switches_.size())),
                                         context.bool_sort());
    incremental_.add(z3::implies(on, translation_.holds(condition)));
    conditions_by_switch_.emplace(on.id(), condition);
    return switches_.emplace(condition, on).first->second;
  }

  Solution possible(const z3::solver& solver, std::span<const Term> variables) {
    Solution solution{Solution::Kind::kPossible};
    const z3::model model = solver.get_model();
    for (const Term unknown : variables)
      solution.model[unknown] = model.eval(translation_.of(unknown), true).get_numeral_uint64();
    return solution;
  }

  std::uint32_t limit_;
  Z3Translation translation_;
  z3::solver incremental_ = limited_solver(std::min(limit_, kIncrementalLimit));
  std::unordered_map<Term, z3::expr> switches_;
  std::unordered_map<unsigned, Term> conditions_by_switch_;
};

Z3Solver::Z3Solver(std::uint32_t limit) : state_(std::make_unique<State>(limit)) {}
Z3Solver::~Z3Solver() = default;

// Z3 reports a limit that it meets at some steps by an exception.
Solution Z3Solver::solve(std::span<const Term> conditions, std::span<const Term> variables) {
  const auto attempt = [&](auto method) {
    try {
      return (state_.get()->*method)(conditions, variables);
    } catch (const z3::exception&) {
      return Solution();
    }
  };
  Solution solution = attempt(&State::solve_incrementally);
  if (solution.kind != Solution::Kind::kUnknown) return solution;
  state_->restart();
  return attempt(&State::solve_afresh);
}

}  // namespace weir::testing::proofs
