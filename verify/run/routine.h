// Code that is ready to be checked, and how Weir's own is built.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stubs/op.h"
#include "verify/generate/case.h"
#include "weir/code.h"
#include "weir/testing/checker.h"
#include "weir/testing/specimen.h"

namespace weir::testing {

enum class Linkage : std::uint8_t {
  kInline,     // jumped to; ends with the Machine's epilogue
  kCalled,     // keeps all but its clobbers
  kCFunction,  // keeps what the C convention says
};

struct Routine {
  Setting setting;
  Linkage linkage = Linkage::kInline;
  Address entry;
  Reg thread;
  Reg result;
  RegSet clobbers;

  // Weir's own code only. Its stack maps and frame records are checked too.
  std::optional<Sample> sample;
  RegSet live;
  Code code;
};

// Both throw an Error for registers that cannot be checked.
void check_convention(const Convention& convention, Recipe recipe, Isa isa);
void check_inputs(const Specimen& specimen);
// What the specimen's inline code may change, besides its result.
RegSet allowed_clobbers(const Specimen& specimen, const Sample& sample);

// Gives `routine` the registers of a C function of (Thread, inputs...).
void use_c_convention(Routine& routine);

// Sees the ops of the recipe before they are lowered.
using Rewrite = std::function<void(detail::Builder&, std::vector<detail::Op>& hot,
                                   std::vector<detail::Op>& cold)>;

// With an `epilogue`, it follows the hot path, and a failed allocation is marked.
Sample emit_sample(const VmConfig& config, const Specimen& specimen,
                   std::span<const std::uint8_t> epilogue, const Rewrite& rewrite);
Routine build_routine(const Sandbox& sandbox, const Machine& machine, const Specimen& specimen,
                      const Rewrite& rewrite = {});

}  // namespace weir::testing
