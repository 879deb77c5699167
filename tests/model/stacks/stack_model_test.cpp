// Random programs on many stacks and three threads match a plain graph.
//
// WEIR_MODEL_SEEDS=N runs N programs for each test, from the seed WEIR_MODEL_FIRST_SEED.
#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <string>
#include <tuple>

#include "tests/model/seeds.h"
#include "tests/model/stacks/machine.h"

namespace weir::test {
namespace {

using ::testing::Combine;
using ::testing::Values;

// The last two options take every switch off its fast path.
enum class Option : std::uint8_t { kNeither, kVerify, kConservative };

// Two turns of one and two workers, with stepped and background marking.
constexpr std::uint64_t kQuickSeeds = 8;

Scenario draw_stack_scenario(Collector collector, Option option, std::uint64_t seed) {
  constexpr std::array kBarriers = {Barrier::kG1, Barrier::kG1Lean, Barrier::kCard,
                                    Barrier::kCardCond};
  constexpr std::array kEncodings = {RefEncoding::kRaw, RefEncoding::kCompressed,
                                     RefEncoding::kTagged, RefEncoding::kNanBox};
  Random random(seed << 2 | static_cast<unsigned>(option));
  const Barrier barrier = kBarriers[random.below(collector == Collector::kLowPause ? 2 : 4)];
  const RefEncoding refs = kEncodings[(seed + seed / 4 + static_cast<unsigned>(option)) % 4];

  Scenario scenario = draw_scenario(collector, barrier, refs, seed);
  scenario.seed = random.next();
  scenario.steps /= 3;
  scenario.watches_objects = false;
  scenario.heap.conservative_stacks = option == Option::kConservative;
  scenario.heap.verify =
      option == Option::kVerify || (option == Option::kConservative && random.one_in(2));
  return scenario;
}

using Configuration = std::tuple<Collector, Option>;

class ManyStacks : public ::testing::TestWithParam<Configuration> {
 protected:
  static void run(Mode mode) {
    const auto [collector, option] = GetParam();
    StackCoverage coverage;
    for (const std::uint64_t seed : seeds_to_run(0, kQuickSeeds)) {
      const Scenario scenario = draw_stack_scenario(collector, option, seed);
      announce(seed, scenario);
      run_stack_program(scenario, mode, coverage);
    }
    print(coverage);
    expect_every_situation(coverage, mode);
  }

 private:
  static void print(const StackCoverage& c) {
    std::puts(detail::concat(c.any.suspended, " suspended, ", c.any.resumed_on_another_thread,
                             " resumed on another thread, ", c.any.resumed_while_marking,
                             " resumed while marking, ", c.any.died_suspended, " died suspended; ",
                             c.quick_switches, " quick switches, ", c.mixed_collections,
                             " mixed collections")
                  .c_str());
  }

  static void expect_every_situation(const StackCoverage& coverage, Mode mode) {
    const auto [collector, option] = GetParam();
    const bool is_low_pause = collector == Collector::kLowPause;
    for (std::size_t index = 0; index < kWayCount; index++) {
      const auto way = static_cast<Way>(index);
      if (way == Way::kWords && option != Option::kConservative) continue;
      if (way == Way::kEmitted && mode != Mode::kEmitted) continue;
      SCOPED_TRACE(detail::concat("way ", index));
      EXPECT_GT(coverage.ways[index].suspended, 0);
      EXPECT_GT(coverage.ways[index].resumed_on_another_thread, 0);
      EXPECT_GT(coverage.ways[index].died_suspended, 0);
      EXPECT_EQ(coverage.ways[index].resumed_while_marking > 0, is_low_pause);
    }
    EXPECT_EQ(coverage.quick_switches > 0, option == Option::kNeither);
    EXPECT_EQ(coverage.emitted_switches > 0, mode == Mode::kEmitted);
    EXPECT_EQ(coverage.mixed_collections > 0, is_low_pause);
    EXPECT_GT(coverage.racing_switches, 0);
    EXPECT_GT(coverage.died_in_a_cycle, 0);
    if (option == Option::kConservative) return;
    EXPECT_GT(coverage.exact_audits, 0);
    EXPECT_GT(coverage.held_only_by_stacks, 0);
  }
};

TEST_P(ManyStacks, MatchTheModelThroughTheInterpreter) { run(Mode::kInterpreter); }
TEST_P(ManyStacks, MatchTheModelInEmittedCode) { run(Mode::kEmitted); }

std::string configuration_name(const ::testing::TestParamInfo<Configuration>& info) {
  constexpr std::array kOptionNames = {"", "_verify", "_conservative"};
  const auto [collector, option] = info.param;
  return detail::concat(collector == Collector::kLowPause ? "low_pause" : "throughput",
                        kOptionNames[static_cast<std::size_t>(option)]);
}

INSTANTIATE_TEST_SUITE_P(, ManyStacks,
                         Combine(Values(Collector::kThroughput, Collector::kLowPause),
                                 Values(Option::kNeither, Option::kVerify, Option::kConservative)),
                         configuration_name);

}  // namespace
}  // namespace weir::test
