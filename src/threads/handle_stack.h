// The cells behind a thread's HandleScopes.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "weir/detail/thread_block.h"

namespace weir::detail {

// It grows in chunks, each as large as all before it, so that no cell ever moves. A ThreadBlock's
// handle_top and handle_end are in the newest chunk in use, or null before the first.
class HandleStack {
 public:
  // Moves on from a chunk that is full. False if that was the last. Throws std::bad_alloc.
  [[nodiscard]] bool open_next_chunk(ThreadBlock& thread) {
    const std::size_t next = chunks_in_use(thread);
    if (next == chunks_.size()) return false;
    std::vector<Value>& chunk = chunks_[next];
    chunk.resize(next == 0 ? kFirstChunkCells : kFirstChunkCells << (next - 1));
    thread.handle_top = chunk.data();
    thread.handle_end = chunk.data() + chunk.size();
    return true;
  }

  // Calls `visit(Value&)` for each cell in use.
  template <class Visit>
  void for_each(const ThreadBlock& thread, Visit&& visit) {
    const std::size_t count = chunks_in_use(thread);
    for (std::size_t i = 0; i < count; ++i) {
      Value* const first = chunks_[i].data();
      Value* const end = i + 1 == count ? thread.handle_top : first + chunks_[i].size();
      for (Value* cell = first; cell != end; ++cell) visit(*cell);
    }
  }

 private:
  // 2^24 cells in all.
  static constexpr std::size_t kFirstChunkCells = 256;
  static constexpr std::size_t kMaxChunks = 17;

  std::size_t chunks_in_use(const ThreadBlock& thread) const {
    if (thread.handle_end == nullptr) return 0;
    std::size_t last = 0;
    while (chunks_[last].data() + chunks_[last].size() != thread.handle_end) ++last;
    return last + 1;
  }

  std::array<std::vector<Value>, kMaxChunks> chunks_;
};

}  // namespace weir::detail
