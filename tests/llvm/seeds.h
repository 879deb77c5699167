// What the seeded tests range over.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "weir/detail/message.h"
#include "weir/vm_config.h"

namespace weir::test {

inline constexpr std::array kEveryBarrier{Barrier::kCard, Barrier::kCardCond, Barrier::kG1,
                                          Barrier::kG1Lean};
inline constexpr std::array kEveryEncoding{RefEncoding::kRaw, RefEncoding::kCompressed,
                                           RefEncoding::kTagged, RefEncoding::kNanBox,
                                           RefEncoding::kTagged32};

inline std::string test_name(Barrier barrier, RefEncoding encoding) {
  std::string name = detail::concat(name_of(barrier), "_", name_of(encoding));
  std::ranges::replace(name, '-', '_');
  return name;
}

// One, unless the environment has WEIR_LLVM_SEEDS=first,count.
inline std::vector<std::uint64_t> chosen_seeds() {
  unsigned first = 0;
  unsigned count = 1;
  if (const char* const chosen = std::getenv("WEIR_LLVM_SEEDS")) {
    char comma = 0;
    if (!(std::istringstream(chosen) >> first >> comma >> count) || comma != ',')
      detail::refuse("WEIR_LLVM_SEEDS must be first,count");
  }
  std::vector<std::uint64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  return seeds;
}

inline std::string seed_trace(std::uint64_t seed) {
  return detail::concat("WEIR_LLVM_SEEDS=", seed, ",1");
}

}  // namespace weir::test
