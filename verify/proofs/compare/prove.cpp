// Follows every path through the interpreter path and the code, and gives the verdict.
#include <algorithm>

#include "verify/proofs/compare/code_run.h"
#include "verify/proofs/compare/layout.h"
#include "verify/proofs/compare/refutation.h"
#include "weir/detail/message.h"
#include "weir/testing/listing.h"

namespace weir::testing::proofs {
namespace {

using Verdict = Proof::Verdict;

// Once a path is undecided, the search goes on only in the hope of a counterexample.
constexpr int kMaxUndecidedPaths = 8;
// How many more are tried for a counterexample that can be replayed, once there is one that cannot.
constexpr int kMaxPathsAfterRefutation = 64;

// Ends a path once its counterexample has been noted.
struct Refuted {};

bool can_be_mapped(const Witness& witness) {
  return std::ranges::all_of(witness.areas, [](Span area) {
    return area.begin >= Address(kFirstMappable) && area.end() <= Address(kMappableEnd);
  });
}

class Search {
 public:
  Search(const VmConfig& config, const Subject& subject, const ProofOptions& options)
      : problem_(config, subject, options), program_(subject), solver_(options.solver_limit) {
    proof_.code = subject.description;
  }

  Outcome run() {
    Tape tape;
    std::uint64_t started = 0;
    do {
      if (++started > problem_.options.path_limit) {
        give_up(detail::concat("there are over ", problem_.options.path_limit, " paths"));
        break;
      }
      follow(tape);
    } while (should_go_on() && tape.advance());

    // A fault that one thread shows comes first, since it can be replayed.
    if (!proof_.counterexample && order_fault_) {
      refute(std::string(*order_fault_), "");
      proof_.counterexample->replay_note = "only another thread could see it";
    }
    if (proof_.paths == 0) give_up("no state is within the bound");
    proof_.verdict = verdict();
    if (proof_.verdict != Verdict::kUnknown) proof_.reason.clear();
    if (!proof_.ok()) proof_.bound.clear();
    return {std::move(proof_), std::move(witness_)};
  }

 private:
  bool should_go_on() {
    if (undecided_paths_ >= kMaxUndecidedPaths) return false;
    return !witness_ ||
           (!can_be_mapped(*witness_) && ++paths_after_refutation_ <= kMaxPathsAfterRefutation);
  }

  Verdict verdict() const {
    if (proof_.counterexample) return Verdict::kRefuted;
    if (undecided_paths_ != 0) return Verdict::kUnknown;
    return proof_.bound.empty() ? Verdict::kProved : Verdict::kProvedBounded;
  }

  void give_up(const std::string& reason) {
    if (undecided_paths_++ == 0) proof_.reason = reason;
  }

  void follow(Tape& tape) {
    std::size_t interpreted_answers = 0;
    try {
      Path path(tape, solver_);
      Scenario scenario(problem_, path, proof_.preconditions);
      if (!path.is_repeating() && !lay_out(solver_, path.facts(), scenario.areas()))
        throw Undecided{"the preconditions cannot hold together: some memory must overlap"};
      const Expected expected = interpret(
          problem_, path, scenario.areas(), problem_.subject.stub.recipe, scenario.thread(),
          scenario.input_terms(), [&scenario](Epoch epoch) { scenario.after_call(epoch); });
      interpreted_answers = path.answer_count();
      execute_on_any_stack(path, scenario, expected);
      ++proof_.paths;
    } catch (const Refuted&) {
      // The verdict stands. A state that can be replayed is likelier on another path of the
      // interpreter than where wrong code happens to hit other memory, which is hard to solve for.
      if (witness_) tape.prune(interpreted_answers);
    } catch (const BeyondBound& beyond) {
      proof_.bound = beyond.bound;
    } catch (const Undecided& undecided) {
      give_up(undecided.reason);
    }
  }

  // One run covers every stack pointer, unless the code rounds it. Then each alignment gets one.
  void execute_on_any_stack(Path& path, Scenario& scenario, const Expected& expected) {
    const Subject& subject = problem_.subject;
    const bool is_aligned = subject.isa == Isa::kA64 || subject.linkage == Linkage::kCFunction;
    const std::uint64_t step = is_aligned ? 16 : 8;
    if (execute(path, scenario, expected, Stack::base() * step)) return;
    for (std::uint64_t rest = 0; rest < 64; rest += step) {
      if (!execute(path, scenario, expected, Stack::base() * 64 + rest))
        throw Undecided{"an address on the stack is at no known distance from sp"};
    }
  }

  // False if an address depends on more of `sp` than is known.
  bool execute(Path& path, Scenario& scenario, const Expected& expected, Term sp) {
    CodeRun run(problem_, program_, path, scenario, expected, sp);
    try {
      run.run();
      if (!order_fault_) order_fault_ = run.order_fault();
    } catch (const UnknownStackAddress&) {
      return false;
    } catch (const Disagreement& disagreement) {
      assume_no_race(path, run.saw_current_cards(),
                     "the code goes by a load of the card that no StoreLoad fence keeps after "
                     "the store of the slot");
      assume_no_race(path, run.saw_current_slots(), OrderRules::kLoadedTwice);
      const auto model = lay_out(solver_, path.facts(), scenario.areas(),
                                 wishes_for_plain_state(problem_.spec, scenario.areas()));
      if (!model) throw Undecided{"the two differ only where areas of memory overlap"};
      const Refutation refutation{problem_, scenario, expected, run.entry_cpu(), *model};
      witness_ = refutation.witness();
      refute(refutation.describe(disagreement), refutation.describe_state());
      throw Refuted();
    }
    return true;
  }

  // A disagreement that needs another thread has no state to replay. `fault` must be a literal.
  void assume_no_race(Path& path, Term is_undisturbed, std::string_view fault) {
    if (path.assume(is_undisturbed)) return;
    order_fault_ = fault;
    throw Refuted();
  }

  void refute(std::string difference, std::string state) {
    const Subject& subject = problem_.subject;
    proof_.counterexample = {.difference = std::move(difference),
                             .state = std::move(state),
                             .listing = subject.is_weirs
                                            ? listing(subject.sample)
                                            : listing(subject.sample.bytes, subject.sample.info)};
  }

  const Problem problem_;
  Program program_;
  Solver solver_;
  Proof proof_;
  std::optional<Witness> witness_;
  std::optional<std::string_view> order_fault_;
  int undecided_paths_ = 0;
  int paths_after_refutation_ = 0;
};

}  // namespace

Outcome prove(const VmConfig& config, const Subject& subject, const ProofOptions& options) {
  const auto check_bound = [](const char* name, std::uint32_t bound, std::uint32_t most) {
    if (bound == 0 || bound > most)
      detail::refuse("ProofOptions::", name, " must be from 1 to ", most, ", not ", bound);
  };
  check_bound("max_slots", options.max_slots, kMaxSlots);
  check_bound("max_body_bytes", options.max_body_bytes, kMaxBodyBytes);
  check_bound("max_supertypes", options.max_supertypes, kMaxSupertypes);
  return Search(config, subject, options).run();
}

}  // namespace weir::testing::proofs
