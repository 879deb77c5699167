// A file that perf reads, open for the length of one load.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace weir::detail {

// No descriptor outlives a load: a host may close them all, and reuse their numbers for its own
// files. While one is open, the thread cannot be cancelled. Failures are Errors of kind kSystem.
class PerfFile {
 public:
  // `access` is O_WRONLY or O_RDWR. Creates the file with mode 0600, and refuses a symbolic link.
  PerfFile(std::string path, int access);
  PerfFile(const PerfFile&) = delete;
  PerfFile& operator=(const PerfFile&) = delete;
  ~PerfFile();

  int descriptor() const { return descriptor_; }
  struct stat status() const;

  // Adds the pieces to the end, in one write. Only a full disk or unreadable memory leaves a part.
  using Pieces = std::array<std::span<const std::byte>, 3>;
  void append(const Pieces& pieces) const;

  [[noreturn]] void fail(std::string_view reason) const;
  // With the message of an errno.
  [[noreturn]] void fail(int error, std::string_view context = {}) const;

 private:
  std::string path_;
  int descriptor_;
  int cancel_state_ = 0;
};

}  // namespace weir::detail
