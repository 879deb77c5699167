#include <gtest/gtest.h>

#include <cstdio>
#include <string>

#include "run_weir.h"
#include "weir/vm_config.h"

namespace weir {
namespace {

TEST(Command, HelpAndVersionSucceed) {
  for (const auto& [arguments, text] :
       {std::pair{"--help", "config"}, {"config --help", "--barrier"}, {"--version", "weir "}}) {
    const Outcome outcome = run_weir(arguments);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_NE(outcome.output.find(text), std::string::npos) << outcome.output;
  }
}

TEST(Command, BadUsageIsOneLineAndExit2) {
  expect_error("", 2, "name a command");
  expect_error("frobnicate", 2, "frobnicate");
  expect_error("config --barier g1", 2, "--barier");
  expect_error("config --barrier", 2, "--barrier");
  expect_error("config --barrier zgc", 2, "g1-lean");
  expect_error("config --refs wide", 2, "--refs");
  expect_error("config --config format1.json --barrier g1", 2, "cannot be used with --config");
}

TEST(Command, BadInputIsOneLineAndExit2) {
  expect_error("config --config ''", 2, "empty");
  expect_error("config --config 'no\nsuch'", 2, "no such: cannot be read");
  expect_error("config --config unsupported/jdk25-Z.txt", 2, "jdk25-Z.txt: ZGC");
  expect_error("config --config - </dev/null", 2, "empty");
}

TEST(Command, AFailedWriteIsAFailure) { expect_error("config >/dev/full", 1, "cannot write"); }

TEST(Command, ConfigPrintsADefaultHeaps) {
  const VmConfig plain = VmConfig::parse(run_weir("config").output);
  EXPECT_EQ(plain->barrier, Barrier::kCard);
  EXPECT_EQ(plain->refs.encoding, RefEncoding::kRaw);
  EXPECT_TRUE(plain->entries.allocate_instance.address);

  for (const char* refs : {"compressed", "tagged", "nanbox"}) {
    const Outcome outcome = run_weir(std::string("config --barrier g1 --refs ") + refs);
    const VmConfig chosen = VmConfig::parse(outcome.output);
    EXPECT_EQ(chosen->barrier, Barrier::kG1);
    EXPECT_EQ(name_of(chosen->refs.encoding), refs);
  }
}

TEST(Command, NamesComeInAnyLetterCase) {
  const VmConfig config = VmConfig::parse(run_weir("config --barrier G1 --refs NanBox").output);
  EXPECT_EQ(config->barrier, Barrier::kG1);
  EXPECT_EQ(config->refs.encoding, RefEncoding::kNanBox);

  const std::string emit = "emit --config jdk25-G1.txt ";
  const Outcome upper =
      run_weir(emit + "STORE --isa A64 --assembler AsmJit --format JSON --facts NON-NULL,Fresh");
  EXPECT_EQ(upper.status, 0);
  EXPECT_EQ(upper.output,
            run_weir(emit + "store --isa a64 --format json --facts non-null,fresh").output);

  const Outcome run = run_weir(
      "run CHURN --n 100 --scale 0.0001 --mode INTERP --collector Low-Pause --json "
      "--dump /dev/null --dump-format RawHeap1");
  EXPECT_EQ(run.status, 0);
  for (const char* name : {"\"churn\"", "\"interp\"", "\"low-pause\""}) {
    EXPECT_NE(run.output.find(name), std::string::npos) << run.output;
  }
}

TEST(Command, ConfigReadsItsOwnOutput) {
  const Outcome outcome =
      run_weir("config --config jdk25-G1.txt | " WEIR_COMMAND " config --config -");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.output, VmConfig::load(WEIR_FIXTURES "/jdk25-G1.txt").to_json());
}

int hot_instructions(const std::string& stub, const std::string& config) {
  const std::string key = "\"hot_instructions\":";
  const Outcome json = run_weir("emit " + stub + " --isa x64 --format json --config " + config);
  return std::stoi(json.output.substr(json.output.find(key) + key.size()));
}

// The limits are the lengths of the code that HotSpot's C2 compiler makes in the same JVMs.
TEST(Command, EmitsNoMoreInstructionsThanC2) {
  for (const auto& [jvm, store_limit] : {std::pair{"jdk17-G1.txt", 17},
                                         {"jdk25-G1.txt", 17},
                                         {"jdk17-Serial.txt", 6},
                                         {"jdk25-Parallel.txt", 6}}) {
    EXPECT_LE(hot_instructions("store", jvm), store_limit) << jvm;
    EXPECT_LE(hot_instructions("alloc", jvm), 11) << jvm;
  }
}

TEST(Command, VerifiesEveryKindOfJvmConfig) {
  for (const std::string jvm : {"jdk17-G1.txt", "jdk17-Parallel-wide.txt", "jdk25-G1-compact.txt",
                                "jdk25-Serial-based.txt"}) {
    const Outcome outcome = run_weir("verify --cases 2000 --json --config " + jvm);
    EXPECT_EQ(outcome.status, 0) << jvm << outcome.output;
    EXPECT_NE(outcome.output.find("\"mismatches\": 0,"), std::string::npos) << jvm;
  }
}

}  // namespace
}  // namespace weir
