// Runs one case through the interpreter path and through code, and compares all that they did.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "verify/run/mock_runtime.h"
#include "verify/run/routine.h"
#include "verify/sandbox/machine.h"
#include "weir/testing/checker.h"

namespace weir::testing {

// A description of what is wrong; empty if nothing is.
using Difference = std::optional<std::string>;

// All of it needs a Containment of the machine.
class Runner {
 public:
  // With kEveryForm, a config that has the layout of Weir's heap also has kHeapForms compared.
  enum class Scope : std::uint8_t { kCode, kEveryForm };
  explicit Runner(Machine& machine, Scope scope = Scope::kCode)
      : machine_(machine), runtime_(machine), scope_(scope) {}

  const Machine& machine() const { return machine_; }
  std::uint64_t heap_form_cases() const { return heap_form_cases_; }

  Difference compare(const Routine& routine, const Case& c);
  // Only runs the code, and leaves its effects in the sandbox.
  void run(const Routine& routine, const Case& c);

  // Around a run of the machine: the registers and the stack that the routine must keep.
  void mark_kept_stack(const Routine& routine) const;
  Difference compare_kept_state(const Routine& routine) const;

  struct Finding {
    Case failing;
    std::string difference;
  };
  // Tries the first `count` cases of `seed`, and adds the number tried to `tried`.
  std::optional<Finding> search(const Routine& routine, std::uint64_t seed, std::uint64_t count,
                                std::uint64_t& tried);
  Finding shrink(const Routine& routine, Finding finding);

 private:
  Difference compare_once(const Routine& routine, const Case& c);
  Difference compare_heap_forms(const Routine& routine, const Case& c, std::uint64_t result);
  void load_registers(const Routine& routine, const Case& c);
  Ending execute(const Routine& routine, const Case& c, bool cards_are_read_only);
  Span kept_stack(const Routine& routine) const;

  Difference compare_ending(const Routine& routine, const Case& c, Ending ending) const;
  Difference compare_failure(const Routine& routine, const Case& c, Ending ending) const;
  Difference compare_calls(const Routine& routine, const Case& c) const;
  Difference compare_general_registers(const Routine& routine) const;
  Difference compare_vectors(const Routine& routine) const;
  Difference compare_stack(const Routine& routine) const;

  Machine& machine_;
  MockRuntime runtime_;
  Scope scope_;
  std::uint64_t heap_form_cases_ = 0;
  Transcript expected_;
  Transcript actual_;
};

// Checks `count` cases of the specimen's routine, then its fences. A mismatch is shrunk, in the
// specimen's options too.
Report check_specimen(Runner& runner, const Specimen& specimen, const Routine& routine,
                      std::uint64_t seed, std::uint64_t count);

}  // namespace weir::testing
