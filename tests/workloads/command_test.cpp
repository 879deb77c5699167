// `weir run` and `weir bench`, as a user starts them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/workloads/plain.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

using nlohmann::json;

struct Outcome {
  int status;
  std::string output;  // stdout and stderr
};

// `setup` is for the shell, and ends with a semicolon.
Outcome weir_command(const std::string& arguments, const std::string& setup = "") {
  std::FILE* const pipe = popen((setup + "exec 2>&1; " WEIR_COMMAND " " + arguments).c_str(), "r");
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

json json_of(const std::string& arguments) {
  const Outcome outcome = weir_command(arguments + " --json");
  EXPECT_EQ(outcome.status, 0) << outcome.output;
  return json::parse(outcome.output);
}

void expect_one_line(const std::string& arguments, int status, const std::string& cause,
                     const std::string& setup = "") {
  const Outcome outcome = weir_command(arguments, setup);
  EXPECT_EQ(outcome.status, status) << arguments;
  EXPECT_THAT(outcome.output, ::testing::HasSubstr(cause)) << arguments;
  EXPECT_EQ(outcome.output.find('\n'), outcome.output.size() - 1) << outcome.output;
}

struct ScratchFile {
  ~ScratchFile() { std::filesystem::remove_all(path); }
  std::string path = ::testing::TempDir() + "weir-run-" + std::to_string(getpid());
};

TEST(RunCommand, ReportsTheMeasuredRunAsJson) {
  const json report = json_of(
      "run lru --n 1000 --scale 0.002 --heap 8m --young 128K --collector low-pause --barrier g1 "
      "--refs tagged --mode interp --threads 2 --workers 1 --pause-target 2.5ms --verify-heap "
      "--overhead-limit 50");
  const std::string checksum = report.at("checksum");
  EXPECT_EQ(checksum.size(), 16U);
  EXPECT_EQ(std::stoull(checksum, nullptr, 16), plain::checksum("lru", 1000, 0.002));
  const json settings = {{"collector", "low-pause"}, {"barrier", "g1"}, {"refs", "tagged"},
                         {"mode", "interp"},         {"threads", 2},    {"workers", 1},
                         {"heap_bytes", 8 << 20},    {"dump_ms", 0}};
  for (const auto& [key, value] : settings.items()) EXPECT_EQ(report.at(key), value) << key;
  for (const char* key :
       {"ms", "pause_max_ms", "young_collections", "step_p50_us", "peak_rss_kib"}) {
    EXPECT_GT(report.at(key), 0) << key;
  }
  EXPECT_TRUE(report.contains("concurrent_cycles"));
}

TEST(RunCommand, LeavesTheWarmUpAndCollectOutOfTheCounts) {
  const json report = json_of("run churn --n 10 --scale 0.0001 --heap 8M");
  EXPECT_EQ(report.at("full_collections"), 0);
  EXPECT_EQ(report.at("pause_max_ms"), 0);
}

TEST(RunCommand, FixesTheHeapOrOnlyLimitsIt) {
  const json fixed = json_of("run trees --n 6 --heap 256M");
  EXPECT_EQ(fixed.at("heap_bytes"), 256 << 20);
  EXPECT_EQ(fixed.at("min_heap_bytes"), 256 << 20);
  const json limited = json_of("run trees --n 6 --max-heap 256M");
  EXPECT_EQ(limited.at("heap_bytes"), 256 << 20);
  EXPECT_LT(limited.at("min_heap_bytes"), 256 << 20);
}

TEST(RunCommand, ReportsLatencyIfAsked) {
  const std::string run = "run trees --n 10 --max-heap 4M --young 64K";
  EXPECT_FALSE(json_of(run).contains("delay_max_ms"));
  const json report = json_of(run + " --latency --threads 2");
  EXPECT_GT(report.at("delay_max_ms"), 0);
  EXPECT_GT(report.at("least_mutator_share"), 0);
  EXPECT_LT(report.at("least_mutator_share"), 1);
  EXPECT_THAT(weir_command(run + " --latency").output, ::testing::HasSubstr("the longest delay"));
}

TEST(RunCommand, TracesEachPause) {
  const ScratchFile file;
  const json report = json_of("run trees --n 8 --heap 4M --young 64K --trace " + file.path);
  const json events = json::parse(std::ifstream(file.path)).at("traceEvents");
  std::map<std::string, std::vector<double>> starts;
  for (const json& event : events) starts[event.value("cat", "")].push_back(event.value("ts", 0.0));
  ASSERT_EQ(starts["measured"].size(), 1U);
  EXPECT_FALSE(starts["phase"].empty());
  const auto pauses =
      std::ranges::count_if(starts["pause"], [&](double ts) { return ts > starts["measured"][0]; });
  EXPECT_GT(pauses, 0);
  EXPECT_EQ(pauses,
            report.at("young_collections").get<int>() + report.at("full_collections").get<int>());
}

TEST(RunCommand, NamesEveryThreadOfATrace) {
  const ScratchFile file;
  json_of("run lru --n 50000 --scale 0.002 --heap 8M --collector low-pause --threads 2 --trace " +
          file.path);
  const json events = json::parse(std::ifstream(file.path)).at("traceEvents");
  std::map<int, std::string> names;
  for (const json& event : events) {
    if (event.at("name") == "thread_name") names[event.at("tid")] = event.at("args").at("name");
  }
  std::set<std::string> used;
  for (const json& event : events) {
    if (event.at("ph") == "X") used.insert(names[event.at("tid")]);
  }
  EXPECT_THAT(used, ::testing::IsSupersetOf({"START to STOP", "mutator 1"}));
  EXPECT_THAT(used, ::testing::Each(::testing::MatchesRegex("START to STOP|mutator [12]|weir .+")));
}

TEST(RunCommand, GivesATraceTheUsualPermissions) {
  const ScratchFile file;
  const std::string arguments = "run trees --n 4 --heap 4M --trace " + file.path;
  for (const char* setup : {"umask 022;", "umask 077;"}) {  // the second replaces the first's file
    ASSERT_EQ(weir_command(arguments, setup).status, 0);
    EXPECT_EQ(std::filesystem::status(file.path).permissions(), std::filesystem::perms(0644));
  }
}

TEST(Command, WritesAFileWholeOrNotAtAll) {
  const ScratchFile folder;
  std::filesystem::create_directory(folder.path);
  const std::string run = "run trees --n 8 --heap 4M --young 64K ";
  const std::string input = folder.path + "/input";
  const std::string output = folder.path + "/output";
  ASSERT_EQ(weir_command(run + "--dump " + input).status, 0);

  for (const std::string& writer :
       {run + "--trace ", run + "--dump ", run + "--dump-format heapsnapshot --dump ",
        "dump convert " + input + " "}) {
    expect_one_line(writer + "/dev/full", 2, "No space left");
    expect_one_line(writer + output, 2, "File too large", "ulimit -f 1;");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1) << writer;

    std::ofstream(output) << "before";
    expect_one_line(writer + output, 2, "File too large", "ulimit -f 1;");
    EXPECT_EQ(std::filesystem::file_size(output), 6U) << writer;
    std::filesystem::remove(output);
  }
}

TEST(Command, ReportsOutputThatPassesTheFileSizeLimit) {
  const ScratchFile file;
  expect_one_line("emit store --barrier g1 > " + file.path, 1, "File too large", "ulimit -f 0;");
}

TEST(RunCommand, DumpsWhatEveryThreadHoldsAtStop) {
  const ScratchFile file;
  for (const std::string mode : {"jit", "interp"}) {
    for (const std::string format : {"rawheap1", "rawheap2", "heapsnapshot"}) {
      const Outcome outcome =
          weir_command(detail::concat("run trees --n 6 --heap 8M --threads 2 --mode ", mode,
                                      " --dump ", file.path, " --dump-format ", format));
      EXPECT_THAT(outcome.output, ::testing::HasSubstr(" 254 objects"))
          << mode;  // two trees of 127
      EXPECT_EQ(std::ifstream(file.path).get() == '{', format == "heapsnapshot");
    }
  }
}

TEST(RunCommand, ExitsWithOneWhenTheHeapRunsOut) {
  expect_one_line("run trees --heap 2M --mode jit", 1, "exhausted");
  expect_one_line("run trees --max-heap 2M", 1, "raise --max-heap");
  expect_one_line("run lru --heap 8M --mode interp", 1, "exhausted");
  expect_one_line("run churn --heap 1M --collector low-pause --threads 2", 1, "exhausted");
}

TEST(RunCommand, ExitsWithTwoForBadOptions) {
  const std::pair<const char*, const char*> bad[] = {
      {"", "workload"},
      {"forest", "forest"},
      {"trees --n 0", "--n"},
      {"trees --n 31", "--n"},
      {"lru --scale 0", "--scale"},
      {"lru --scale nan", "--scale"},
      {"lru --scale 2x", "--scale"},
      {"trees --heap lots", "--heap"},
      {"trees --heap 1K", "64 KiB"},
      {"trees --max-heap lots", "--max-heap"},
      {"trees --heap 8M --max-heap 8M", "not both"},
      {"trees --threads 0", "--threads"},
      {"trees --collector low-pause --barrier card", "SATB"},
      {"trees --pause-target 5", "low-pause"},
      {"trees --dump-format rawheap1", "--dump"},
      {"trees --n 4 --trace /nonexistent/trace", "/nonexistent/trace"},
      {"trees --n 4 --threads 2 --dump /nonexistent/dump", "/nonexistent/dump"},
  };
  for (const auto& [arguments, cause] : bad)
    expect_one_line(std::string("run ") + arguments, 2, cause);
}

TEST(BenchCommand, TimesEveryStub) {
  const json costs = json_of("bench --barrier g1 --refs compressed --runs 1");
  for (const char* name : {"store/card_young", "store/queue_full", "alloc", "copy/256", "poll"}) {
    EXPECT_TRUE(costs.contains(name)) << name;
  }
  for (const auto& [name, nanoseconds] : costs.items())
    EXPECT_TRUE(nanoseconds.is_number()) << name;
}

}  // namespace
}  // namespace weir
