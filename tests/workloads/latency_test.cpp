// The longest delay, and the least mutator share.
#include <gtest/gtest.h>

#include <thread>
#include <utility>

#include "tools/workloads/delay_meter.h"
#include "tools/workloads/pause_log.h"

namespace weir::workloads {
namespace {

using std::chrono::milliseconds;

// Pauses are a start and a length, in milliseconds from the start of the run.
double share_with(std::initializer_list<std::pair<int, int>> pauses, int run_ms = 1000) {
  const Clock::time_point start = Clock::now();
  PauseLog log;
  for (const auto& [at_ms, length_ms] : pauses) {
    log.on_pause(
        {.cause = "", .start = start + milliseconds(at_ms), .duration = milliseconds(length_ms)});
  }
  return log.least_mutator_share(start, start + milliseconds(run_ms));
}

TEST(PauseLog, FindsTheWorstWindow) {
  EXPECT_DOUBLE_EQ(share_with({}), 1);
  EXPECT_DOUBLE_EQ(share_with({{0, 10}, {500, 20}, {590, 30}}), 0.7);
  EXPECT_DOUBLE_EQ(share_with({{910, 5}, {990, 10}}), 0.85);
  EXPECT_DOUBLE_EQ(share_with({{300, 250}}), 0);
}

TEST(PauseLog, CountsHoldsThatOverlapOnce) {
  EXPECT_DOUBLE_EQ(share_with({{110, 30}, {100, 30}, {105, 5}}), 0.6);
}

TEST(PauseLog, CountsOnlyWhatFallsInTheRun) {
  EXPECT_DOUBLE_EQ(share_with({{-200, 100}, {-50, 60}, {1000, 90}}), 0.9);
  EXPECT_DOUBLE_EQ(share_with({{10, 10}}, 40), 0.75);
}

TEST(DelayMeter, AddsUpTheDelaysWithinAStep) {
  DelayMeter meter;
  meter.start();
  std::this_thread::sleep_for(milliseconds(2));
  meter.advance(kStepWork - 1);
  std::this_thread::sleep_for(milliseconds(2));
  EXPECT_GE(meter.stop(), milliseconds(4));
}

TEST(DelayMeter, GivesOneStepSinceItsStart) {
  DelayMeter meter;
  std::this_thread::sleep_for(milliseconds(2));
  const Clock::time_point start = Clock::now();
  meter.start();
  for (int step = 0; step < 2; ++step) {
    std::this_thread::sleep_for(milliseconds(2));
    meter.advance(kStepWork);
  }
  const auto longest = meter.stop();
  EXPECT_GE(longest, milliseconds(2));
  EXPECT_LE(longest, Clock::now() - start - milliseconds(2));
}

}  // namespace
}  // namespace weir::workloads
