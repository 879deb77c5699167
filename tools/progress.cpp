#include "tools/progress.h"

#include <unistd.h>

#include <cstdio>

#include "weir/detail/message.h"

namespace weir::tools {

Progress::Progress(std::string label)
    : label_(std::move(label)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      drawn_at_(std::chrono::steady_clock::now()) {}

void Progress::update(std::uint64_t done, std::uint64_t total, std::string_view note) {
  if (!on_terminal_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - drawn_at_ < std::chrono::milliseconds(100)) return;
  drawn_at_ = now;
  is_shown_ = true;

  std::string amount = std::to_string(done);
  if (total != 0) {
    const double share = static_cast<double>(done) / static_cast<double>(total);
    amount = detail::concat(static_cast<std::uint64_t>(100 * share), "%");
  }
  std::fputs(detail::concat("\r", label_, ": ", amount, " ", note, "\x1b[K").c_str(), stderr);
}

void Progress::clear() {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
  is_shown_ = false;
}

}  // namespace weir::tools
