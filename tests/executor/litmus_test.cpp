// The litmus files follow the emitted code. herd7 judges them, if WEIR_HERD7 says how to run it.
#include "verify/proofs/order/litmus.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "verify/generate/random_config.h"
#include "verify/proofs/order/events.h"

namespace weir::executor_test {
namespace {

using detail::OpCode;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Rewrite;
using testing::proofs::litmus_files;
using testing::proofs::LitmusFile;

std::vector<LitmusFile> g1_files(const Rewrite& rewrite = {}) {
  return litmus_files({VmConfig({.barrier = Barrier::kG1})}, {Isa::kX64, Isa::kA64}, rewrite);
}

// The first thread's instructions, with "; " between.
std::string first_thread(const std::vector<LitmusFile>& files, const std::string& isa,
                         const std::string& test) {
  const auto file = std::ranges::find(files, isa + "-g1-raw-" + test, &LitmusFile::name);
  if (file == files.end()) return "no such file";
  std::string code;
  std::istringstream lines(file->text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find('|') == std::string::npos || line.starts_with(" P0")) continue;
    line.resize(line.find_last_not_of(' ', line.find('|') - 1) + 1);
    if (!line.empty()) code += line + ";";
  }
  return code;
}

Rewrite turning(OpCode from, std::optional<OpCode> to) {
  return [=](detail::Builder&, auto& hot, auto& cold) {
    for (std::vector<detail::Op>* ops : {&hot, &cold}) {
      if (!to) std::erase_if(*ops, [&](const detail::Op& op) { return op.code == from; });
      for (detail::Op& op : *ops) op.code = op.code == from ? *to : op.code;
    }
  };
}

TEST(Litmus, ShowsTheAccessesFencesAndDependenciesOfTheCode) {
  const auto files = g1_files();
  EXPECT_EQ(
      first_thread(files, "x64", "card-store-marks"),
      " movl $1,(slot); movl (card),%eax; lock addl $0,(stack); movl (card),%ecx; movl $1,(card);");
  EXPECT_EQ(first_thread(files, "a64", "card-store-skips"),
            " MOV W22,#1; STR W22,[X10]; LDR W0,[X11]; CBNZ W0,L02; L02:; DMB ISH; LDR W1,[X11]; "
            "CBNZ W1,L05; L05:;");
  EXPECT_EQ(first_thread(files, "a64", "publish-alloc-header"),
            " MOV W22,#1; STR W22,[X10]; DMB ISHST; MOV W22,#1; STR W22,[X11];");
  EXPECT_EQ(first_thread(files, "a64", "atomic-exchange"),
            " LDAXR W0,[X10]; MOV W22,#1; STLXR W23,W22,[X10];");
  EXPECT_EQ(first_thread(files, "x64", "satb-race-store"),
            " movl (slot),%eax; movl %eax,(log0); movl $1,(slot);");
}

TEST(Litmus, ChangesWithTheEmittedFence) {
  const auto weaker = g1_files(turning(OpCode::kStoreLoadFence, OpCode::kStoreStoreFence));
  EXPECT_THAT(first_thread(weaker, "a64", "card-store-skips"), HasSubstr("DMB ISHST;"));
  EXPECT_EQ(first_thread(weaker, "x64", "card-store-skips"),
            " movl $1,(slot); movl (card),%eax; movl (card),%ebx;");

  const auto unfenced = g1_files(turning(OpCode::kStoreStoreFence, {}));
  EXPECT_EQ(first_thread(unfenced, "a64", "publish-alloc-header"),
            first_thread(g1_files(), "a64", "publish-alloc-header+no-fence"));

  const std::string message = "message-store-release-to-load-acquire";
  EXPECT_THAT(first_thread(g1_files(), "a64", message), HasSubstr("STLR"));
  EXPECT_THAT(
      first_thread(g1_files(turning(OpCode::kStoreRelease, OpCode::kStore)), "a64", message),
      Not(HasSubstr("STLR")));
}

// If the outcome fixed the later load, a barrier that goes by a stale card would pass.
TEST(Litmus, ObservesTheLoadThatDecides) {
  using Kind = testing::proofs::Event::Kind;
  testing::proofs::Events events{{.kind = Kind::kLoad, .location = "card"},
                                 {.kind = Kind::kFence},
                                 {.kind = Kind::kLoad, .location = "card", .load = 1},
                                 {.kind = Kind::kLoad, .location = "slot", .load = 2}};
  EXPECT_EQ(deciding_load(events, "card"), std::nullopt);
  for (const std::size_t source : {0U, 2U})
    events.push_back({.kind = Kind::kBranch, .source = source});
  EXPECT_EQ(deciding_load(events, "card"), 0U);
  events.push_back({.kind = Kind::kBranch, .source = 1});
  EXPECT_EQ(deciding_load(events, "card"), 1U);
}

TEST(Litmus, EachTestHasAWeakenedTwinInAnyConfig) {
  testing::Random random(1);
  for (int i = 0; i < 12; i++) {
    const auto files =
        litmus_files({VmConfig(testing::random_spec(random))}, {Isa::kX64, Isa::kA64});
    std::map<std::string, int> twins;
    for (const LitmusFile& file : files) {
      EXPECT_THAT(file.text, HasSubstr(file.is_allowed ? "\nexists (" : "\n~exists ("));
      twins[file.name.substr(0, file.name.find('+'))] += file.is_allowed ? 1 : 0;
    }
    EXPECT_GE(twins.size(), 30U);
    for (const auto& [name, count] : twins) EXPECT_GT(count, 0) << name;
  }
}

TEST(Litmus, Herd7GivesEachItsVerdict) {
  const char* const herd = std::getenv("WEIR_HERD7");
  if (herd == nullptr) GTEST_SKIP() << "WEIR_HERD7 is not set";
  const std::string path = ::testing::TempDir() + "weir-" + std::to_string(getpid()) + ".litmus";
  const auto is_as_claimed = [&](const LitmusFile& file) {
    std::ofstream(path) << file.text;
    return std::system((std::string(herd) + " '" + path + "' | grep -qx Ok").c_str()) == 0;
  };
  for (const LitmusFile& file : g1_files()) EXPECT_TRUE(is_as_claimed(file)) << file.text;
  for (const OpCode fence : {OpCode::kStoreLoadFence, OpCode::kStoreStoreFence}) {
    EXPECT_FALSE(std::ranges::all_of(g1_files(turning(fence, {})), is_as_claimed));
  }
  std::remove(path.c_str());
}

}  // namespace
}  // namespace weir::executor_test
