// The cells behind a stack's HandleScopes.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "weir/detail/stack_block.h"

namespace weir::detail {

// It grows in chunks, each as large as all before it, so that no cell ever moves.
// Scopes::handle_top and handle_end are in the newest chunk in use, or null before the first.
class HandleStack {
 public:
  // A power of two.
  explicit HandleStack(std::size_t first_chunk_cells) : first_chunk_cells_(first_chunk_cells) {}

  // Moves on from a chunk that is full. False if that was the last. Throws std::bad_alloc.
  [[nodiscard]] bool open_next_chunk(Scopes& scopes) {
    const std::size_t next = chunks_in_use(scopes);
    const std::size_t cells = next == 0 ? first_chunk_cells_ : first_chunk_cells_ << (next - 1);
    if (cells == kMaxCells) return false;
    if (next == chunks_.size()) chunks_.emplace_back(cells);
    scopes.handle_top = chunks_[next].data();
    scopes.handle_end = scopes.handle_top + cells;
    return true;
  }
  // Takes in the cells up to `top`, which is in this chunk or a later one.
  void extend_to(Scopes& scopes, Value* top) {
    scopes.handle_top = top;
    for (std::vector<Value>& chunk : chunks_) {
      Value* const end = chunk.data() + chunk.size();
      if (std::less()(chunk.data(), top) && std::less_equal()(top, end)) scopes.handle_end = end;
    }
  }
  void free_chunks() { chunks_ = decltype(chunks_)(); }

  // Calls `visit(Value&)` for each cell in use.
  template <class Visit>
  void for_each(const Scopes& scopes, Visit&& visit) {
    const std::size_t count = chunks_in_use(scopes);
    for (std::size_t i = 0; i < count; ++i) {
      Value* const first = chunks_[i].data();
      Value* const end = i + 1 == count ? scopes.handle_top : first + chunks_[i].size();
      for (Value* cell = first; cell != end; ++cell) visit(*cell);
    }
  }

 private:
  static constexpr std::size_t kMaxCells = 1 << 24;

  std::size_t chunks_in_use(const Scopes& scopes) const {
    if (scopes.handle_end == nullptr) return 0;
    std::size_t last = 0;
    while (chunks_[last].data() + chunks_[last].size() != scopes.handle_end) ++last;
    return last + 1;
  }

  std::size_t first_chunk_cells_;
  std::vector<std::vector<Value>> chunks_;
};

}  // namespace weir::detail
