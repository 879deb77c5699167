// One line on stderr that shows how far long work has come.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir::tools {

// Prints nothing unless stderr is a terminal, redraws at most ten times a second, and erases its
// line when it is destroyed. For one thread at a time.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  // Shows "label: 42% note", or the bare count if `total` is 0.
  void update(std::uint64_t done, std::uint64_t total, std::string_view note = {});
  // Erases the line; call it before printing anything else.
  void clear();

 private:
  std::string label_;
  bool on_terminal_;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace weir::tools
