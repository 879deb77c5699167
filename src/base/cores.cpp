#include "src/base/cores.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <limits>
#include <sstream>

namespace weir::detail {
namespace {

constexpr std::uint32_t kNoQuota = std::numeric_limits<std::uint32_t>::max();

cpu_set_t current_cores() {
  cpu_set_t all{};
  for (const pid_t thread : {pid_t{0}, getpid()}) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof own, &own) == 0) CPU_OR(&all, &all, &own);
  }
  return all;
}

const cpu_set_t kCoresAtLoad = current_cores();

bool has_item(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

// The process's group, from lines such as "0::/a/b" for version 2, or "4:cpu,cpuacct:/a/b".
std::optional<std::string> own_group(const std::string& root, bool is_version_2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path);) {
    if (is_version_2 ? controllers.empty() : has_item(controllers, "cpu")) return path;
  }
  return std::nullopt;
}

// No quota is written "max" in version 2, and -1 in version 1.
std::uint32_t quota_of_group(const std::string& folder, bool is_version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return kNoQuota;
  return static_cast<std::uint32_t>(std::min<std::int64_t>((quota - 1) / period + 1, kNoQuota));
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
std::string unescaped(std::string path) {
  for (std::size_t at = 0; at + 4 <= path.size(); ++at) {
    unsigned char code = 0;
    const char* const end = path.data() + at + 4;
    if (path[at] == '\\' && std::from_chars(end - 3, end, code, 8).ptr == end)
      path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

// A line of mountinfo is: ID PARENT DEVICE TOP FOLDER OPTIONS... - TYPE SOURCE OPTIONS
std::uint32_t quota_of_mount(const std::string& root, const std::string& line) {
  std::istringstream words(line);
  std::string skipped, top, folder, type, options;
  words >> skipped >> skipped >> skipped >> top >> folder;
  while (words >> skipped && skipped != "-") continue;
  words >> type >> skipped >> options;
  const bool is_version_2 = type == "cgroup2";
  if (!is_version_2 && !(type == "cgroup" && has_item(options, "cpu"))) return kNoQuota;
  const std::optional<std::string> group = own_group(root, is_version_2);
  if (!group) return kNoQuota;

  // A container sees only the part of the tree below TOP.
  top = top == "/" ? "" : unescaped(top);
  std::string below = (*group + "/").starts_with(top + "/") ? group->substr(top.size()) : "";
  folder = root + unescaped(folder);
  for (std::uint32_t cores = kNoQuota;; below.resize(below.rfind('/'))) {
    cores = std::min(cores, quota_of_group(folder + below, is_version_2));
    if (!below.starts_with('/')) return cores;
  }
}

}  // namespace

cpu_set_t process_cores() {
  cpu_set_t cores = current_cores();
  CPU_OR(&cores, &cores, &kCoresAtLoad);
  return cores;
}

std::optional<std::uint32_t> quota_cores(const std::string& root) {
  std::uint32_t cores = kNoQuota;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    if (line.find(" - cgroup") != std::string::npos)
      cores = std::min(cores, quota_of_mount(root, line));
  }
  return cores == kNoQuota ? std::nullopt : std::optional(cores);
}

std::uint32_t usable_cores() {
  const cpu_set_t cores = current_cores();
  const auto count = static_cast<std::uint32_t>(CPU_COUNT(&cores));
  return std::clamp(count, 1U, quota_cores().value_or(kNoQuota));
}

}  // namespace weir::detail
