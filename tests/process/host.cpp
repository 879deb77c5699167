#include "tests/process/host.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "weir/detail/message.h"

namespace weir::test {

pid_t start_child(const std::function<void()>& body) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(kHangSeconds);
  EXPECT_NO_THROW(body());
  std::fflush(stdout);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

std::string wait_for(pid_t child) {
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return "no child";
  if (WIFSIGNALED(status)) return detail::concat("killed by signal ", WTERMSIG(status));
  return status == 0 ? "passed" : detail::concat("exit status ", WEXITSTATUS(status));
}

std::vector<MappedRange> mapped_ranges(const std::string& file) {
  std::vector<MappedRange> ranges;
  std::ifstream lines("/proc/self/" + file);
  for (std::string line; getline(lines, line);) {
    std::istringstream words(line);
    std::string first;
    std::string access;
    words >> first >> access;
    if (first == "VmFlags:") ranges.back().flags = line.substr(first.size()) + " ";
    if (first.ends_with(':')) continue;
    ranges.push_back({.begin = Address(std::stoull(first, nullptr, 16)),
                      .end = Address(std::stoull(first.substr(first.find('-') + 1), nullptr, 16)),
                      .is_writable = access.at(1) == 'w'});
  }
  return ranges;
}

std::uint64_t mapped_bytes() {
  std::uint64_t total = 0;
  for (const MappedRange& range : mapped_ranges()) total += range.end - range.begin;
  return total;
}

std::uint64_t writable_bytes() {
  std::uint64_t total = 0;
  for (const MappedRange& range : mapped_ranges()) {
    if (range.is_writable) total += range.end - range.begin;
  }
  return total;
}

pid_t thread_named(std::string_view name) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::yield()) {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string own_name;
      getline(std::ifstream(task.path() / "comm"), own_name);
      if (own_name == name) return std::stoi(task.path().filename());
    }
  }
  throw std::runtime_error("no thread is named " + std::string(name));
}

void bind_to_one_core() {
  cpu_set_t cores{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = testing::TempDir() + "weir-process-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace weir::test
