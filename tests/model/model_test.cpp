// Random programs end alike through emitted code, through the interpreter path and on a plain
// graph.
//
// WEIR_MODEL_SEEDS=N runs N programs for each configuration, from the seed WEIR_MODEL_FIRST_SEED.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <tuple>

#include "tests/model/encodings.h"
#include "tests/model/machine.h"
#include "tests/model/seeds.h"

namespace weir::test {
namespace {

using ::testing::Combine;
using ::testing::ContainsRegex;
using ::testing::IsEmpty;
using ::testing::Values;

// Throws a Mismatch.
Coverage check(const Scenario& scenario, const Program& program, Mode mode) {
  Graph plain;
  for (const Step& step : program) plain.apply(step);
  Machine machine(scenario, mode);
  machine.run(program);
  if (machine.strong_form() != plain.strong_form([&](Place place) { return plain.at(place); })) {
    throw Mismatch("the heap and the plain graph end differently");
  }
  return machine.coverage();
}

using Configuration = std::tuple<Collector, Barrier, RefEncoding>;
class WholeHeap : public ::testing::TestWithParam<Configuration> {};

// Seeds take turns with one and two workers, and with stepped and background marking.
std::uint64_t seeds_in_a_turn(Collector collector) {
  return collector == Collector::kLowPause ? 4 : 2;
}

void check_seeds(std::uint64_t quick_first, std::uint64_t quick_count, const auto& draw) {
  for (const std::uint64_t seed : seeds_to_run(quick_first, quick_count)) {
    const Scenario scenario = draw(seed);
    const Program program = generate_program(scenario);
    announce(seed, scenario);
    ASSERT_NO_THROW(check(scenario, program, Mode::kInterpreter));
    ASSERT_NO_THROW(check(scenario, program, Mode::kEmitted));
  }
}

// The encodings of a family take turns, out of step with the workers and the way of marking.
Scenario scenario_of(const Configuration& configuration, std::uint64_t seed,
                     std::uint64_t skipped_turns = 0) {
  const auto [collector, barrier, refs] = configuration;
  return with_tags_in_turn(draw_scenario(collector, barrier, refs, seed),
                           seed + seed / 4 + static_cast<std::uint64_t>(barrier) + skipped_turns);
}

TEST_P(WholeHeap, MatchesTheModel) {
  check_seeds(0, seeds_in_a_turn(std::get<Collector>(GetParam())),
              [&](std::uint64_t seed) { return scenario_of(GetParam(), seed); });
}

// In the quick share, a collector's barriers divide one turn among them.
void check_twist(const Configuration& configuration, Twist twist) {
  const auto [collector, barrier, refs] = configuration;
  const std::uint64_t count = seeds_in_a_turn(collector) / 2;
  check_seeds(static_cast<std::uint64_t>(barrier) * count, count, [&](std::uint64_t seed) {
    return twisted(scenario_of(configuration, seed, static_cast<std::uint64_t>(twist)), twist);
  });
}

TEST_P(WholeHeap, MatchesWithWordsInNamedRanges) { check_twist(GetParam(), Twist::kNamedWords); }
TEST_P(WholeHeap, MatchesWithWordsOnTheStack) { check_twist(GetParam(), Twist::kStackWords); }
TEST_P(WholeHeap, MatchesChargedByPage) { check_twist(GetParam(), Twist::kByPage); }

std::string configuration_name(const ::testing::TestParamInfo<Configuration>& info) {
  std::string name =
      detail::concat(name_of(std::get<1>(info.param)), "_", name_of(std::get<2>(info.param)));
  std::ranges::replace(name, '-', '_');
  return name;
}

auto all_encodings() {
  return Values(RefEncoding::kRaw, RefEncoding::kCompressed, RefEncoding::kTagged,
                RefEncoding::kNanBox);
}

INSTANTIATE_TEST_SUITE_P(Throughput, WholeHeap,
                         Combine(Values(Collector::kThroughput),
                                 Values(Barrier::kCard, Barrier::kCardCond, Barrier::kG1,
                                        Barrier::kG1Lean),
                                 all_encodings()),
                         configuration_name);
INSTANTIATE_TEST_SUITE_P(LowPause, WholeHeap,
                         Combine(Values(Collector::kLowPause),
                                 Values(Barrier::kG1, Barrier::kG1Lean), all_encodings()),
                         configuration_name);

// One worker, and marking in steps: the same seed gives the same run.
Scenario repeatable_scenario(Collector collector, Barrier barrier, std::uint64_t number) {
  Scenario scenario = draw_scenario(collector, barrier, RefEncoding::kRaw, 4 * number);
  scenario.heap.verify = false;
  return scenario;
}

TEST(Programs, ReachTheRarePathsUnderLowPause) {
  std::vector<Coverage> runs;
  for (std::uint64_t number = 0; number < 12; number++) {
    const Scenario scenario = repeatable_scenario(Collector::kLowPause, Barrier::kG1Lean, number);
    runs.push_back(check(scenario, generate_program(scenario), Mode::kInterpreter));
  }
  for (const auto counter :
       {&Coverage::weak_slots_cleared, &Coverage::ephemerons_cleared, &Coverage::weak_refs_polled,
        &Coverage::finalizers_run, &Coverage::steps_while_marking, &Coverage::exact_audits,
        &Coverage::weak_constants_cleared, &Coverage::code_objects_freed}) {
    EXPECT_TRUE(std::ranges::any_of(runs, [&](const Coverage& run) { return run.*counter != 0; }));
  }
  for (const auto counter : {&Statistics::mixed_collections, &Statistics::concurrent_cycles,
                             &Statistics::regions_kept_in_place, &Statistics::satb_entries,
                             &Statistics::work_stack_overflows, &Statistics::failed_allocations}) {
    EXPECT_TRUE(
        std::ranges::any_of(runs, [&](const Coverage& run) { return run.heap.*counter != 0; }));
  }
}

// Whether some program counts a situation for the shape.
bool arises(const std::vector<Coverage>& runs, Shape shape,
            std::uint64_t Coverage::OfShape::* situation) {
  return std::ranges::any_of(runs, [&](const Coverage& run) {
    return run.shapes.contains(shape) && run.shapes.at(shape).*situation != 0;
  });
}

// The situations that no program has counted, of those that each shape allows.
std::vector<std::string> missed_situations(const std::vector<Coverage>& runs) {
  using enum Shape;
  using Counts = Coverage::OfShape;
  std::vector<std::string> missed;
  for (const Shape shape :
       {kRefs, kBytes, kString, kTuple, kClosure, kWeakList, kHashTable, kWeakTable, kMixed}) {
    const char* const name = has_tail(shape)  ? tail_of(shape).name
                             : shape == kRefs ? "Refs"
                                              : "Bytes";
    const auto expect = [&](const char* what, std::uint64_t Counts::* situation) {
      if (!arises(runs, shape, situation)) missed.push_back(detail::concat(name, ": ", what));
    };
    expect("cloned", &Counts::cloned);
    expect("shortened", &Counts::shortened);
    expect("large, shortened", &Counts::large_shortened);
    expect("shortened while marking", &Counts::old_shortened_while_marking);
    expect("shortened while sweeping", &Counts::old_shortened_while_sweeping);
    expect("large, shortened in a cycle", &Counts::large_shortened_in_a_cycle);
    if (!has_tail(shape) || shape == kString) continue;
    expect("loaded from", &Counts::elements_loaded);
    expect("stored to", &Counts::elements_stored);
    if (!is_strong(tail_of(shape).element[0])) expect("cleared", &Counts::elements_cleared);
  }
  return missed;
}

// The programs take turns with the encodings of existing VMs, and with the two paths.
TEST(Programs, UseAndShortenEveryKindOfTail) {
  constexpr std::array kCodecs = {RefCodec::tagged32(), kTagRange, kBarePointers};
  std::vector<Coverage> runs;
  for (std::uint64_t number = 0; number < 12 || (number < 200 && !missed_situations(runs).empty());
       number++) {
    Scenario scenario = repeatable_scenario(Collector::kLowPause, Barrier::kG1, number);
    scenario.heap.tags = kCodecs[number % kCodecs.size()];
    scenario.heap.refs = scenario.heap.tags->encoding;
    scenario.heap.fixed_mappings = number / 6 % 2 == 0;
    scenario.heap.cleared_weak = lookalike(*scenario.heap.tags, Address(8));
    announce(number, scenario);
    runs.push_back(check(scenario, generate_program(scenario),
                         number % 2 == 0 ? Mode::kEmitted : Mode::kInterpreter));
  }
  EXPECT_THAT(missed_situations(runs), IsEmpty());
}

// The sums over some programs. Few clear a pinned region, so it goes on for a while until one has.
Coverage coverage_of(Collector collector, Twist twist) {
  Coverage total;
  for (std::uint64_t number = 0; number < (total.pinned_regions_cleared == 0 ? 96 : 12); number++) {
    const Scenario scenario =
        twisted(repeatable_scenario(collector, Barrier::kG1Lean, number), twist);
    const Coverage run = check(scenario, generate_program(scenario), Mode::kInterpreter);
    for (const auto counter : {&Coverage::held_only_by_words, &Coverage::kept_by_stale_words,
                               &Coverage::objects_found, &Coverage::pinned_regions_cleared,
                               &Coverage::mixed_pauses_by_page, &Coverage::sweeps_by_page}) {
      total.*counter += run.*counter;
    }
  }
  return total;
}

class TwistedPrograms : public ::testing::TestWithParam<Twist> {};
INSTANTIATE_TEST_SUITE_P(, TwistedPrograms,
                         Values(Twist::kNamedWords, Twist::kStackWords, Twist::kByPage));

TEST_P(TwistedPrograms, ReachTheRarePaths) {
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    SCOPED_TRACE(name_of(collector));
    const Coverage total = coverage_of(collector, GetParam());
    EXPECT_GT(total.pinned_regions_cleared, 0);
    if (collector == Collector::kLowPause) {
      EXPECT_GT(total.mixed_pauses_by_page, 0);
      EXPECT_GT(total.sweeps_by_page, 0);
    }
    if (GetParam() == Twist::kByPage) continue;
    EXPECT_GT(total.held_only_by_words, 0);
    EXPECT_GT(total.kept_by_stale_words, 0);
    EXPECT_GT(total.objects_found, 0);
  }
}

// What the model alone, with the verifier off, says of the first program that goes wrong.
std::string first_mismatch(Collector collector, Barrier barrier, const detail::OpFilter& filter) {
  for (std::uint64_t number = 0; number < 20; number++) {
    Scenario scenario = repeatable_scenario(collector, barrier, number);
    // Taking ballast collects many times with no audit between, so a damaged heap would crash.
    if (scenario.is_crowded) continue;
    scenario.code.filter = filter;
    try {
      check(scenario, generate_program(scenario), Mode::kEmitted);
    } catch (const Mismatch& mismatch) {
      return mismatch.what();
    }
  }
  return "none";
}

TEST(BrokenBarrier, WithoutCardMarksFailsTheModel) {
  for (const Barrier barrier :
       {Barrier::kCard, Barrier::kCardCond, Barrier::kG1, Barrier::kG1Lean}) {
    EXPECT_THAT(first_mismatch(Collector::kThroughput, barrier, drop_card_marks()),
                ContainsRegex("was freed|holds 0x"));
  }
}

TEST(BrokenBarrier, WithoutLoggingFailsTheModelUnderLowPause) {
  for (const Barrier barrier : {Barrier::kG1, Barrier::kG1Lean}) {
    EXPECT_THAT(first_mismatch(Collector::kLowPause, barrier, drop_satb_logging()),
                ContainsRegex("was freed|was finalized while it was reachable"));
  }
}

}  // namespace
}  // namespace weir::test
