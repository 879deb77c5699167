// Proves a store with the installed weir::testing, or with ONLY_CHECKS runs the checker on it.
#include <weir/testing/prover.h>

#include <iostream>

int main() {
  const weir::VmConfig config({.barrier = weir::Barrier::kCardCond});
  const auto store = weir::testing::Specimen::of({.recipe = weir::Recipe::kStore});
#if defined(ONLY_CHECKS)
  const auto result = weir::testing::Checker(config).check(store);
#else
  const auto result = weir::testing::Prover(config).prove(store);
#endif
  std::cout << result << "\n";
  return result.ok() ? 0 : 1;
}
