// Generates a recipe's constants, facts, options and registers.
#pragma once

#include "verify/random.h"
#include "verify/sandbox/sandbox.h"
#include "weir/testing/specimen.h"

namespace weir::testing {

Specimen generate_specimen(const Sandbox& sandbox, Recipe recipe, Assembler assembler,
                           Random& random, bool may_share_registers = true);

}  // namespace weir::testing
