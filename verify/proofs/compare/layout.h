// Finds a real state for a path: one whose areas lie apart, which the path's facts do not say.
#pragma once

#include <optional>
#include <span>

#include "verify/proofs/compare/memory.h"

namespace weir::testing::proofs {

// A process can map no address outside these.
inline constexpr std::uint64_t kFirstMappable = 1 << 17;
inline constexpr std::uint64_t kMappableEnd = 0x7fff'0000'0000;

// Where it can, the areas are small and lie where a process can map them, and each of `wishes`
// holds. Empty if the areas cannot lie apart. May throw Undecided.
std::optional<Model> lay_out(Solver& solver, std::span<const Term> facts, const Areas& areas,
                             std::span<const Term> wishes = {});

}  // namespace weir::testing::proofs
