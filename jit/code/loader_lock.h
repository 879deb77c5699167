// The one lock of the lists that loaded code is in.
#pragma once

#include <mutex>

namespace weir::detail {

// Guards code memory, the lists for gdb and perf, and Weir's calls of libgcc, which has a lock
// of its own. fork() waits for it, so a child finds them all whole and unlocked. Its holder calls
// neither a heap nor the embedder.
[[nodiscard]] std::unique_lock<std::mutex> lock_loader();

}  // namespace weir::detail
