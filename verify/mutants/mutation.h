// The mechanical changes that make mutants of a recipe's ops.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stubs/op.h"
#include "weir/recipe.h"

namespace weir::testing {

struct Mutation {
  enum class Kind : std::uint8_t {
    kDrop,
    kInvert,
    kShiftImmediate,
    kShiftDisplacement,
    kSwapRegisters,
    kWeakenOrder,
  };

  Kind kind;
  std::size_t index;  // among the hot ops, and then the cold ones
  detail::Op original;
  std::optional<detail::Op> replacement;  // none: the op is dropped

  // Whether only the order of memory accesses changes.
  bool is_of_ordering() const;
  void apply(std::vector<detail::Op>& hot, std::vector<detail::Op>& cold) const;
};

// `ops` are the hot ones, and then the cold ones.
std::vector<Mutation> mutations_of(const std::vector<detail::Op>& ops);
// "drop op 7, `r10 = r10 >> 9`"
std::string describe(const Mutation& mutation, Isa isa);

}  // namespace weir::testing
