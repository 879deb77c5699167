// The executor agrees with a CPU, for every form of instruction that it accepts.
#include <gtest/gtest.h>

#include <cstdlib>

#include "comparison.h"

namespace weir::executor_test {
namespace {

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

bool needs_avx(const std::string& form) {
  return form[0] == 'v' || form.starts_with("jne over") || selects_components(form);
}

void expect_agreement(Isa isa, const std::string& command) {
  if (command.empty()) GTEST_SKIP() << "needs qemu-user and g++ for the other ISA";
  const VectorUnit unit = VectorUnit::of(isa);
  const std::uint64_t seed = setting("WEIR_EXECUTOR_SEED", 1);
  const std::uint64_t cases_each = setting("WEIR_EXECUTOR_CASES", 16);
  Random random(seed);
  Comparison comparison(isa, unit, command, seed);

  std::uint64_t total = 0;
  const auto forms = find_encodings(isa, cases_each, random);
  for (const auto& [form, encodings] : forms) {
    if (isa == Isa::kX64 && unit.lanes < 4 && needs_avx(form)) continue;  // then it is refused
    std::uint64_t cases = 0;
    for (std::size_t i = 0; !encodings.empty() && cases < cases_each && i < 64 * cases_each; i++) {
      comparison.asks_z3 = cases % 16 == 0;
      const std::optional<std::string> differences =
          comparison.check(form, encodings[i % encodings.size()]);
      if (!differences) continue;
      cases++;
      if (differences->empty()) continue;
      ADD_FAILURE() << form << ": " << *differences;
      cases = cases_each;
    }
    EXPECT_EQ(cases, cases_each) << "'" << form << "' is accepted, and lacks cases";
    total += cases;
  }
  if (isa == Isa::kA64 && isa != kHostIsa) {
    EXPECT_GT(comparison.failed_exclusive_stores, 0);
  }
  EXPECT_GT(comparison.z3_questions, forms.size() / 2);
  std::printf("%zu forms, %ju cases, %d also put to Z3\n", forms.size(), std::uintmax_t{total},
              comparison.z3_questions);
}

TEST(Executor, AgreesWithAnX64Cpu) { expect_agreement(Isa::kX64, WEIR_STEPPER_x64); }
TEST(Executor, AgreesWithAnA64Cpu) { expect_agreement(Isa::kA64, WEIR_STEPPER_a64); }

}  // namespace
}  // namespace weir::executor_test
