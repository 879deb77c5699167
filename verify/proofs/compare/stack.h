// The code's stack, which lies apart from every area.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "verify/proofs/terms/term.h"

namespace weir::testing::proofs {

// Thrown for an address that is computed from the stack pointer, at no known distance from it.
struct UnknownStackAddress {};

class Stack {
 public:
  // `entry_sp` is a multiple of base() plus a constant. All from `kept_below` bytes under it is the
  // caller's.
  Stack(Term entry_sp, std::uint32_t kept_below);
  static Term base() { return variable("the stack"); }

  // From the entry's sp. Empty for an address that has nothing to do with the stack.
  std::optional<std::int64_t> offset_of(Term address) const;
  static bool is_mapped(std::int64_t offset, int bytes);
  std::int64_t kept_offset() const { return kept_offset_; }

  Term load(std::int64_t offset, int bytes);
  // Whether that changed a cell's term.
  bool store(std::int64_t offset, Term value);
  // What lies below becomes unknown, as after a call or a signal. Whether any of it was known.
  bool forget_below(std::int64_t offset);

  const std::map<std::int64_t, Term>& cells() const { return cells_; }
  // What the caller left in a cell of its own.
  static Term kept_cell(std::int64_t offset);

 private:
  Term cell(std::int64_t offset);

  Displaced entry_sp_;
  std::int64_t kept_offset_;
  std::map<std::int64_t, Term> cells_;  // of 8 bytes
  std::uint64_t unknown_count_ = 0;
};

}  // namespace weir::testing::proofs
