// weir prove. The run with no arguments is too long for a test, so these take a share of it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <string>

#include "run_weir.h"

namespace weir {
namespace {

TEST(ProveCommand, RefusesBadUsage) {
  expect_error("prove --stub stor", 2, "unknown stub 'stor'");
  expect_error("prove --isa riscv", 2, "--isa");
  expect_error("prove --litmus ''", 2, "--litmus");
  expect_error("prove --max-slots 65", 2, "--max-slots");
  expect_error("prove --threads 0", 2, "--threads");
  expect_error("prove --config no-such.json", 2, "cannot be read");
}

#if WEIR_HAVE_Z3

using ::testing::HasSubstr;

// The first number that the JSON has under `key`.
int number_at(const Outcome& json, const std::string& key) {
  const std::size_t at = json.output.find("\"" + key + "\": ");
  return at == std::string::npos ? -1 : std::stoi(json.output.substr(at + key.size() + 4));
}

int occurrences(const Outcome& outcome, const std::string& text) {
  int count = 0;
  for (std::size_t at = 0; (at = outcome.output.find(text, at)) != std::string::npos; at++) count++;
  return count;
}

Outcome expect_proved(const std::string& arguments) {
  const Outcome json = run_weir("prove --json " + arguments);
  EXPECT_EQ(json.status, 0) << json.output;
  EXPECT_EQ(number_at(json, "refuted"), 0);
  EXPECT_EQ(number_at(json, "unknown"), 0);
  EXPECT_EQ(number_at(json, "proved"), occurrences(json, R"("verdict": "proved",)"));
  return json;
}

TEST(ProveCommand, PrintsPreconditionsAndVerdicts) {
  const Outcome outcome = run_weir("prove --barrier card --stub load --isa a64");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, HasSubstr("preconditions of load\n  a slot is aligned"));
  EXPECT_THAT(outcome.output,
              HasSubstr("\n1 proved, 0 proved up to a bound, 0 refuted, 0 unknown\n"));
}

TEST(ProveCommand, WithoutAConfigTakesEachPresetEncodingAndIsa) {
  const Outcome json = expect_proved("--stub load-weak");
  EXPECT_EQ(occurrences(json, R"("isa": "a64")"), 20);
  EXPECT_GE(occurrences(json, R"("isa": "x64")"), 20);
  EXPECT_THAT(json.output, HasSubstr("card-cond, tagged32"));
  EXPECT_EQ(number_at(json, "proved_bounded"), 0);
}

TEST(ProveCommand, WithoutAStubTakesEveryRecipe) {
  const Outcome json = expect_proved("--barrier card-cond --refs compressed");
  const Outcome list = run_weir("emit --list | cut -d' ' -f1");
  std::istringstream names(list.output);
  for (std::string name; names >> name;)
    EXPECT_GE(occurrences(json, R"("stub": ")" + name + '"'), 2) << name;
  EXPECT_GT(number_at(json, "proved_bounded"), 0);
}

TEST(ProveCommand, ReportsTheBoundThatItIsGiven) {
  const Outcome json =
      expect_proved("--config jdk17-Serial.txt --stub fill --isa x64 --max-slots 3");
  EXPECT_EQ(number_at(json, "proved"), 0);
  EXPECT_THAT(json.output, HasSubstr("at most 3 slots"));
}

TEST(ProveCommand, GivesTheSameOnAnyNumberOfThreads) {
  const std::string arguments = "prove --json --stub unbox --threads ";
  EXPECT_EQ(run_weir(arguments + "1").output, run_weir(arguments + "3").output);
}

TEST(ProveCommand, FailsIfTheSolverRunsOut) {
  const std::string arguments = "prove --barrier g1 --stub cas --solver-limit 1";
  expect_error(arguments, 1, "a proof was not finished");
  EXPECT_THAT(run_weir(arguments, "2>/dev/null").output, HasSubstr("g1, raw: unknown: cas"));
}

TEST(ProveCommand, RefutesMutants) {
  const Outcome json = expect_proved("--config jdk25-G1.txt --stub store-release --mutants");
  EXPECT_GT(number_at(json, "mutants"), 50);
  EXPECT_EQ(number_at(json, "mutants_refuted"), number_at(json, "mutants"));
  // A change of memory order has no state to replay.
  EXPECT_GT(number_at(json, "mutants_replayed"), number_at(json, "mutants") * 9 / 10);
}

TEST(ProveCommand, WritesLitmusFiles) {
  const std::filesystem::path folder =
      ::testing::TempDir() + "weir-litmus-" + std::to_string(getpid());
  const Outcome json =
      expect_proved("--barrier g1 --stub poll --isa a64 --litmus " + (folder / "new").string());
  EXPECT_EQ(number_at(json, "litmus_files"),
            std::distance(std::filesystem::directory_iterator(folder / "new"), {}));
  EXPECT_TRUE(exists(folder / "new/a64-g1-raw-card-store-skips.litmus"));
  std::filesystem::remove_all(folder);
  expect_error("prove --stub poll --litmus format1.json/below", 2, "--litmus: format1.json/below");
}

#else

TEST(ProveCommand, SaysThatZ3IsMissing) {
  expect_error("prove", 2, "libz3-dev");
  expect_error("prove --config format1.json --stub store", 2, "libz3-dev");
}

#endif

}  // namespace
}  // namespace weir
