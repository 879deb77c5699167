// What a test can see of its own process, and children to run parts of it in.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/heap.h"

namespace weir::test {

#if defined(WEIR_EMULATED)
inline constexpr bool kIsEmulated = true;
#else
inline constexpr bool kIsEmulated = false;
#endif
#if defined(WEIR_ADDRESS_SANITIZER)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

inline constexpr unsigned kHangSeconds = 120;

// Runs `body` in a child, which fails if an expectation does, and is killed if it hangs.
pid_t start_child(const std::function<void()>& body);
// "passed", or how else it ended.
std::string wait_for(pid_t child);
inline std::string in_child(const std::function<void()>& body) {
  return wait_for(start_child(body));
}

// A line of /proc/self/maps.
struct MappedRange {
  Address begin;
  Address end;
  bool is_writable = false;
  std::string flags;  // the VmFlags of smaps, each followed by a space

  bool has_flag(const std::string& flag) const { return flags.find(flag + " ") != flags.npos; }
};
// `file` is "maps", or "smaps" for the flags too.
std::vector<MappedRange> mapped_ranges(const std::string& file = "maps");
std::uint64_t mapped_bytes();
std::uint64_t writable_bytes();

// Waits until a thread has that name, and throws after a minute.
pid_t thread_named(std::string_view name);
// The caller, and the threads that it starts.
void bind_to_one_core();

// A new folder, which goes with all that is in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Counts the pauses that a fork has caused.
struct RepairCounter final : Listener {
  void on_pause(const PauseInfo& pause) override { count += pause.cause == "fork" ? 1 : 0; }
  int count = 0;
};

}  // namespace weir::test
