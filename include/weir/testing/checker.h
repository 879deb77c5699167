// Checks a piece of machine code, Weir's or yours, against the interpreter path.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/code.h"
#include "weir/recipe.h"
#include "weir/testing/specimen.h"
#include "weir/vm_config.h"

namespace weir::testing {

// The registers of code that is not a C function. It is called, and ends with a return. It must
// keep every other register, vectors at their full width, at any stack alignment.
struct Convention {
  Reg thread;
  std::vector<Reg> inputs = {};  // in the order that recipe.h gives
  Reg result = {};
  RegSet clobbers = {};  // x16, x17 and x30 are implied on AArch64
};

// Code that claims to do what a Stub does.
struct Candidate {
  // A C function of (Thread, inputs...), such as a lambda without captures after a `+`.
  template <class Result, class... Arguments>
  Candidate(Result (*function)(Arguments...)) : entry(Address::of(function)) {}
  // Code that starts at its first byte. Its listing joins the report, and its fences are judged.
  Candidate(const Code& code, std::optional<Convention> registers = {})
      : entry(code.start()), size_bytes(code.info().size_bytes), convention(std::move(registers)) {}
  explicit Candidate(Address start, std::uint32_t size = 0,
                     std::optional<Convention> registers = {})
      : entry(start), size_bytes(size), convention(std::move(registers)) {}

  Address entry;
  std::uint32_t size_bytes = 0;          // 0 if unknown
  std::optional<Convention> convention;  // none: a C function
};

// A case in which code and interpreter path disagree, after shrinking.
struct Mismatch {
  std::uint64_t seed = 0;
  std::string difference;  // the first one, in words
  std::string code;        // what was checked
  std::string state;       // the case, one fact a line
  std::string config;      // as JSON
  std::string listing;

  // All of the above, for a person.
  std::string text() const;
};

struct Report {
  std::uint64_t cases = 0;
  std::optional<Mismatch> mismatch;

  bool ok() const { return !mismatch; }
};
std::ostream& operator<<(std::ostream& out, const Report& report);

struct CheckOptions {
  std::uint64_t cases = 2000;
  std::uint64_t seed = 1;
};

// Owns a small heap, a card table, a thread block and types, laid out as a config says, and a
// runtime that records its calls. It needs no Heap.
//
// While a check runs it handles the fault signals and SIGVTALRM, so code that crashes or loops is
// reported like any other mismatch. Checks on several threads take turns.
class Checker {
 public:
  // Accepts the config of any runtime. Throws an Error if no memory can be found for it.
  explicit Checker(const VmConfig& config);
  Checker(Checker&&) noexcept;
  Checker& operator=(Checker&&) noexcept;
  ~Checker();

  // Generate your code for this config. It is the given one, with the checker's entries, and with
  // any address that was not free in this process moved.
  const VmConfig& config() const;
  // A type for Stub::type. A secondary one is found through the list of secondary supertypes.
  TypeInfo type(LayoutHelper layout, bool is_secondary = false) const;
  // For Stub::constant and Stub::root. A Specimen that has none is given them.
  WeakConstant weak_constant() const;
  Address root() const;

  // Both stop at the first mismatch, and throw an Error for a request that makes no sense.
  Report check(const Stub& stub, const Candidate& candidate, const CheckOptions& options = {});
  Report check(const Specimen& specimen, const CheckOptions& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::testing
