#include "tests/model/seeds.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "weir/detail/message.h"

namespace weir::test {
namespace {

std::uint64_t number_from_environment(const char* name, std::uint64_t fallback) {
  const char* const text = std::getenv(name);
  if (text == nullptr) return fallback;
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(text, &end, 10);
  if (end == text || *end != 0) detail::refuse(name, " must be a number, not \"", text, "\"");
  return number;
}

}  // namespace

std::vector<std::uint64_t> seeds_to_run(std::uint64_t quick_first, std::uint64_t quick_count) {
  std::vector<std::uint64_t> seeds(number_from_environment("WEIR_MODEL_SEEDS", quick_count));
  std::iota(seeds.begin(), seeds.end(),
            number_from_environment("WEIR_MODEL_FIRST_SEED", quick_first));
  return seeds;
}

void announce(std::uint64_t seed, const Scenario& scenario) {
  std::puts(detail::concat("seed ", seed, ": ", describe(scenario)).c_str());
  std::fflush(stdout);
}

}  // namespace weir::test
