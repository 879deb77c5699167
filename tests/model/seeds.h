// Which programs a test runs.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/model/scenario.h"

namespace weir::test {

// WEIR_MODEL_FIRST_SEED and WEIR_MODEL_SEEDS override the two arguments.
std::vector<std::uint64_t> seeds_to_run(std::uint64_t quick_first, std::uint64_t quick_count);

// Prints what is about to run, since a fault may abort the process.
void announce(std::uint64_t seed, const Scenario& scenario);

}  // namespace weir::test
