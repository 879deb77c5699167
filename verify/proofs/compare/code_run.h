// Runs the code on one path, and compares all that it does with what the interpreter path did.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "verify/proofs/compare/interpretation.h"
#include "verify/proofs/compare/order_rules.h"
#include "verify/proofs/compare/reloads.h"
#include "verify/proofs/compare/scenario.h"
#include "verify/proofs/compare/stack.h"
#include "verify/proofs/machine/executor.h"
#include "verify/sandbox/calling_convention.h"

namespace weir::testing::proofs {

// The code of a proof, decoded once for all its paths.
class Program {
 public:
  // Where it is taken to lie.
  static constexpr std::uint64_t kOrigin = 0x2e00'0000'0000;

  explicit Program(const Subject& subject)
      : isa_(subject.isa), executor_(subject.isa, subject.sample.bytes, kOrigin) {}

  Executor& executor() { return executor_; }
  // The registers at the entry, or what so many calls have left in them.
  const Cpu& unknown_cpu(std::size_t call_count);

 private:
  Isa isa_;
  Executor executor_;
  std::deque<Cpu> unknown_cpus_;
};

class CodeRun final : private Environment {
 public:
  CodeRun(const Problem& problem, Program& program, Path& path, Scenario& scenario,
          const Expected& expected, Term entry_sp);

  const Cpu& entry_cpu() const { return entry_; }
  // Returns if the two agree. Throws Disagreement, Undecided or UnknownStackAddress.
  void run();
  // What only another thread could see.
  std::optional<std::string_view> order_fault() const { return order_.fault(); }
  // Holds if no card was changed by another thread between an unfenced load and the fence.
  Term saw_current_cards() const { return saw_current_cards_; }
  // The same for a slot, between two loads of it.
  Term saw_current_slots() const { return reloads_.saw_current(); }

 private:
  struct Visit {
    Cpu cpu;
    OrderRules order;
    std::uint64_t changes;
    std::uint64_t exclusive_failures;
  };

  // code_run.cpp
  Term load(const Access& access) override;
  void store(const Access& access, Term value) override;
  void fence(Fence fence) override { order_.on_fence(fence); }
  bool decide(Term condition) override { return path_.decide(condition); }
  bool exclusive_store_succeeds() override;
  std::optional<std::int64_t> stack_offset(const Access& access, const char* verb) const;
  Place locate(const Access& access, const char* verb);
  Place locate_writable(const Access& access);
  Term stale_card(Place place, Term current);
  const Memory& wanted_memory() const;  // at the next call, or at the end
  void check_tlab_store(Place place, int bytes) const;
  void check_shared_store(Place place, int bytes);
  void check_spared_card(Place place) const;
  void disturb_reservation(const Access& access);
  [[noreturn]] void stray(const Access& access, const char* verb) const;
  std::string here() const;
  std::int64_t sp_offset() const;
  void follow_sp();
  void check_x87();
  bool has_returned_after(Term target);
  bool is_repeat();

  // code_run_calls.cpp
  Term call(Address target);
  void answer_is_fresh();
  void compare_arguments(EntryId entry, std::span<const Term> wanted);
  const ExpectedCall& compare_call(Address target);
  Term pop_return_address();
  void trash_registers(EntryId entry);
  void collect();
  void check_foreign_frame();
  void check_frame_sp(Term sp, const char* name);
  void check_stack_map(Term pc, const char* where);

  // code_run_end.cpp
  void require_equal(Term got, Term wanted, const auto& name, Content content = Content::kNumber);
  void compare_memory(const Memory& wanted, const std::string& when, bool may_locate_frame);
  void compare_end();
  void compare_callers_stack(const std::string& when);
  void compare_general_registers();
  void compare_vectors();

  const Subject& subject_;
  const VmSpec& spec_;
  const CallingConvention& abi_;
  Program& program_;
  Path& path_;
  Scenario& scenario_;
  Areas& areas_;
  const Expected& expected_;

  const Term return_address_ = variable("the return address");
  Cpu entry_;
  Cpu cpu_;
  std::vector<Term> kept_;  // what each general register must hold in the end
  Memory memory_;
  Stack stack_;
  OrderRules order_;
  Reloads reloads_;
  Term saw_current_cards_ = truth(true);
  std::uint64_t instruction_pc_ = Program::kOrigin;
  std::size_t call_count_ = 0;  // with those of is_fresh
  std::uint64_t changes_ = 0;   // of memory
  std::uint64_t exclusive_failures_ = 0;
  std::map<std::uint64_t, Visit> visits_;  // the last, of each target of a backward branch
};

// `name` gives the words for what is compared. They are rarely needed.
void CodeRun::require_equal(Term got, Term wanted, const auto& name, Content content) {
  if (got == wanted || !path_.decide(~equal(got, wanted))) return;
  using Number = Disagreement::Number;
  throw Disagreement{
      {name(), " is ", Number{got, content}, ", but should be ", Number{wanted, content}}};
}

}  // namespace weir::testing::proofs
