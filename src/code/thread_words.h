// The copies of the Thread that a stack holds, for when it moves to another thread.
#pragma once

#include <optional>
#include <string>

#include "src/code/frame_steps.h"
#include "weir/detail/thread_block.h"

namespace weir::detail {

// Changes each copy of `from` in the frames and records of a suspended stack to `to`. `from` may
// be gone. If that cannot be done, it changes nothing, and says why.
[[nodiscard]] std::optional<std::string> move_frames(const CodeRegistry& registry, Frames frames,
                                                     Thread from, ThreadBlock& to);

}  // namespace weir::detail
