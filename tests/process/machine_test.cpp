// Signals, affinity, control groups, huge pages and the processor.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <thread>

#include "src/base/cores.h"
#include "src/base/machine.h"
#include "tests/heap/world.h"
#include "tests/process/host.h"

namespace weir::test {
namespace {

// A heap whose worker and marking thread have started.
struct ThreadedWorld : World {
  ThreadedWorld()
      : World({.max_bytes = 4 * kMiB, .collector = Collector::kLowPause, .workers = 2}) {
    const Root to_mark = make_tree(8);
    heap.collect();
    run_background_marking();
    threads = {thread_named("weir worker"), thread_named("weir marker")};
  }
  std::array<pid_t, 2> threads{};
};

// ---- Signals

bool is_blocked(pid_t thread, int signal) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  std::string word;
  while (status >> word && word != "SigBlk:") continue;
  std::uint64_t mask = 0;
  status >> std::hex >> mask;
  return (mask >> (signal - 1) & 1) != 0;
}

TEST(Signals, WeirsThreadsBlockAllButTheirOwnFaults) {
  if (kIsEmulated) GTEST_SKIP() << "/proc shows the masks of qemu, not of its guest";
  const ThreadedWorld world;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM,
                           SIGCHLD, SIGPROF, SIGWINCH, SIGIO, SIGRTMIN, SIGRTMAX}) {
    for (const pid_t thread : world.threads) EXPECT_TRUE(is_blocked(thread, signal)) << signal;
  }
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
    for (const pid_t thread : world.threads) EXPECT_FALSE(is_blocked(thread, signal)) << signal;
  }
}

sigset_t only(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  return signals;
}

TEST(Signals, TheThreadThatStartsThemKeepsItsMask) {
  std::jthread([] {
    sigset_t mask = only(SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    const ThreadedWorld world;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    for (int signal = 1; signal < SIGSYS; ++signal)
      EXPECT_EQ(sigismember(&mask, signal) == 1, signal == SIGUSR1) << signal;
  }).join();
}

TEST(Signals, OneThatTheHostBlocksLaterWaitsForTheHost) {
  EXPECT_EQ(in_child([] {
              const ThreadedWorld world;
              const sigset_t term = only(SIGTERM);
              pthread_sigmask(SIG_BLOCK, &term, nullptr);
              kill(getpid(), SIGTERM);
              EXPECT_EQ(sigwaitinfo(&term, nullptr), SIGTERM);
            }),
            "passed");
}

// ---- Affinity

int core_count(pid_t thread) {
  cpu_set_t cores{};
  sched_getaffinity(thread, sizeof cores, &cores);
  return CPU_COUNT(&cores);
}

TEST(Affinity, WeirsThreadsDoNotInheritThatOfAMutator) {
  const int cores = core_count(0);
  if (cores < 2) GTEST_SKIP() << "the process has one core";
  EXPECT_EQ(in_child([&] {
              bind_to_one_core();
              const ThreadedWorld world;
              for (const pid_t thread : world.threads) EXPECT_EQ(core_count(thread), cores);
              EXPECT_EQ(core_count(0), 1);
            }),
            "passed");
}

TEST(Affinity, TheDefaultWorkersFollowTheProcessAndNotOneThread) {
  const auto default_workers = [] { return Heap({.max_bytes = kMiB}).options().workers; };
  const std::uint32_t usual =
      std::min({static_cast<std::uint32_t>(core_count(0)), detail::quota_cores().value_or(8), 8U});
  EXPECT_EQ(default_workers(), usual);
  std::jthread([&] {
    bind_to_one_core();
    EXPECT_EQ(default_workers(), usual);
  }).join();
  EXPECT_EQ(in_child([&] {
              bind_to_one_core();
              EXPECT_EQ(default_workers(), 1);
            }),
            "passed");
}

// ---- Control groups, in a made-up /proc and /sys

class Quota : public testing::Test {
 protected:
  void write(const std::string& file, const std::string& text) const {
    const std::filesystem::path path = root_.path().string() + file;
    create_directories(path.parent_path());
    std::ofstream(path, file.ends_with("mountinfo") ? std::ios::app : std::ios::trunc)
        << text << '\n';
  }
  void mount(const std::string& top, const std::string& folder, const std::string& kind) const {
    write("/proc/self/mountinfo", "35 24 0:30 " + top + " " + folder + " rw shared:9 - " + kind);
  }
  void mount_v2(const std::string& top = "/") const {
    mount(top, "/sys/fs/cgroup", "cgroup2 none rw");
  }
  void mount_v1(const std::string& top = "/") const {
    mount(top, "/sys/fs/cgroup/cpuset", "cgroup cgroup rw,cpuset");
    mount(top, "/sys/fs/cgroup/cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
  }
  void join(const std::string& lines) const { write("/proc/self/cgroup", lines); }
  void limit_v2(const std::string& group, const std::string& limit) const {
    write("/sys/fs/cgroup" + group + "/cpu.max", limit);
  }
  void limit_v1(const std::string& group, const std::string& quota) const {
    write("/sys/fs/cgroup/cpu,cpuacct" + group + "/cpu.cfs_quota_us", quota);
    write("/sys/fs/cgroup/cpu,cpuacct" + group + "/cpu.cfs_period_us", "100000");
  }
  std::optional<std::uint32_t> cores() const { return detail::quota_cores(root_.path()); }

 private:
  TemporaryFolder root_;
};

TEST_F(Quota, IsAbsentWithoutTheFiles) {
  EXPECT_EQ(cores(), std::nullopt);
  mount_v2();
  EXPECT_EQ(cores(), std::nullopt);
  join("0::/a");
  EXPECT_EQ(cores(), std::nullopt);
}

TEST_F(Quota, IsRoundedUpToCores) {
  mount_v2();
  join("0::/");
  for (const auto& [limit, expected] : {std::pair("1000 100000", 1U),
                                        {"200000 100000", 2U},
                                        {"200001 100000", 3U},
                                        {"250000 50000", 5U}}) {
    limit_v2("", limit);
    EXPECT_EQ(cores(), expected) << limit;
  }
  for (const char* none : {"max 100000", "", "100000", "100000 0", "9223372036854775807 1"}) {
    limit_v2("", none);
    EXPECT_EQ(cores(), std::nullopt) << none;
  }
}

TEST_F(Quota, IsTheTightestOfNestedGroups) {
  mount_v2();
  join("0::/a/b:c/d");
  limit_v2("/a/sibling", "100000 100000");
  limit_v2("/a", "300000 100000");
  limit_v2("/a/b:c", "max 100000");
  limit_v2("/a/b:c/d", "400000 100000");
  EXPECT_EQ(cores(), 3);
  limit_v2("/a/b:c/d", "200000 100000");
  EXPECT_EQ(cores(), 2);
}

TEST_F(Quota, ComesFromTheCpuControllerOfVersion1) {
  mount_v1();
  mount("/", "/sys/fs/cgroup/unified", "cgroup2 cgroup2 rw");
  join("5:cpuset:/other\n4:cpu,cpuacct:/a/b\n0::/other");
  limit_v1("/other", "100000");
  limit_v1("/a", "-1");
  limit_v1("/a/b", "-1");
  EXPECT_EQ(cores(), std::nullopt);
  limit_v1("/a", "350000");
  EXPECT_EQ(cores(), 4);
}

TEST_F(Quota, IsFoundWhereAContainerMountsItsOwnGroup) {
  mount_v1("/docker/abc");
  limit_v1("", "300000");
  limit_v1("/inner", "200000");
  limit_v1("d", "100000");
  join("4:cpu,cpuacct:/docker/abc");
  EXPECT_EQ(cores(), 3);
  join("4:cpu,cpuacct:/docker/abc/inner");
  EXPECT_EQ(cores(), 2);
  join("4:cpu,cpuacct:/docker/abcd");
  EXPECT_EQ(cores(), 3);
}

// systemd writes a dash in a unit's name as \x2d, and mountinfo a backslash as \134.
TEST_F(Quota, IsFoundUnderNamesThatMountinfoEscapes) {
  mount(R"(/a\134x2db.scope)", R"(/control\040groups)", "cgroup2 none rw");
  join(R"(0::/a\x2db.scope/inner)");
  write("/control groups/inner/cpu.max", "200000 100000");
  EXPECT_EQ(cores(), 2);
}

// ---- Huge pages

class HugePages : public testing::Test {
 protected:
  static constexpr std::uint64_t kHeapBytes = 64 * kMiB;
  // With the cards, the object starts and the marks.
  static constexpr std::uint64_t kBytesWithTables =
      kHeapBytes + kHeapBytes / 512 + kHeapBytes / 128 + kHeapBytes / 64;

  void SetUp() override {
    if (kIsEmulated) GTEST_SKIP() << "qemu drops its guest's advice on huge pages";
    if (real_.huge_page_bytes == 0) GTEST_SKIP() << "the kernel has no transparent huge pages";
  }
  void TearDown() override { detail::page_sizes() = real_; }

  static std::uint64_t bytes_with(const std::string& flag) {
    std::uint64_t total = 0;
    for (const MappedRange& range : mapped_ranges("smaps")) {
      if (range.has_flag(flag)) total += range.end - range.begin;
    }
    return total;
  }
  static bool has_flag(Address address, const std::string& flag) {
    return std::ranges::any_of(mapped_ranges("smaps"), [&](const MappedRange& range) {
      return range.begin <= address && address < range.end && range.has_flag(flag);
    });
  }

 private:
  detail::PageSizes real_ = detail::page_sizes();
};

TEST_F(HugePages, AreForbiddenToTheHeapAndItsTablesOnRequest) {
  const std::uint64_t before = bytes_with("nh");
  const Heap heap({.max_bytes = kHeapBytes, .huge_pages = false});
  const VmSpec& spec = *heap.config();
  const Address first_card = spec.card_table_base + (spec.heap_base.bits() >> spec.card_shift);
  for (const Address address : {spec.heap_base, first_card, spec.type_base})
    EXPECT_TRUE(has_flag(address, "nh")) << std::hex << address.bits();
  EXPECT_GE(bytes_with("nh") - before, kBytesWithTables);
  EXPECT_EQ(bytes_with("hg"), 0);
}

TEST_F(HugePages, AreAskedForAt2MiB) {
  detail::page_sizes().huge_page_bytes = 2 * kMiB;
  const Heap heap({.max_bytes = kHeapBytes});
  EXPECT_TRUE(has_flag(heap.config()->heap_base, "hg"));
  EXPECT_GE(bytes_with("hg"), kBytesWithTables);
}

TEST_F(HugePages, AreNotAskedForAt512MiB) {
  detail::page_sizes().huge_page_bytes = 512 * kMiB;
  const Heap heap({.max_bytes = kHeapBytes});
  EXPECT_EQ(bytes_with("hg"), 0);
}

// ---- The processor

#if defined(WEIR_COMMAND)
// The exit status, and what it wrote to stderr.
std::pair<int, std::string> run_on_processor(const std::string& model) {
  const std::string command =
      "qemu-x86_64 -cpu " + model + " " WEIR_COMMAND " run trees --n 6 --heap 8M 2>&1 >/dev/null";
  FILE* const pipe = popen(command.c_str(), "r");
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text};
}

TEST(Processor, OneWithoutPopcntIsRefusedInOneLine) {
  constexpr int kNoSuchCommand = 127;
  const auto [status, text] = run_on_processor("qemu64,-popcnt");
  if (status == kNoSuchCommand) GTEST_SKIP() << "there is no qemu-x86_64";
  EXPECT_THAT(status, testing::AnyOf(1, 2));
  EXPECT_THAT(text, testing::MatchesRegex("[^\n]*lacks the popcnt instruction[^\n]*\n"));
  EXPECT_EQ(run_on_processor("qemu64,+popcnt"), std::pair(0, std::string()));
}
#endif

}  // namespace
}  // namespace weir::test
