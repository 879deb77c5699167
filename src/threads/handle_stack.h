// The cells behind a stack's HandleScopes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "weir/detail/stack_block.h"

namespace weir::detail {

// It grows in chunks, each as large as all before it, so that no cell ever moves.
// Scopes::handle_top follows the newest cell, or is null before the first. HandleScope adds cells
// by itself up to Scopes::handle_end.
class HandleStack {
 public:
  // A power of two, from 2.
  explicit HandleStack(std::size_t first_chunk_cells) : first_chunk_cells_(first_chunk_cells) {}

  // Before the first cell. Each is then followed by a number that no other has had, by which its
  // Handle knows it, and only push() adds one.
  void use_stamps() { step_ = 2; }
  Value stamp_of(const Value* cell) const { return step_ == 2 ? cell[1] : Value(); }

  // Null if there are too many. Throws std::bad_alloc.
  [[nodiscard]] Value* push(Scopes& scopes, Value value) {
    const std::size_t count = chunks_in_use(scopes);
    Value* cell = scopes.handle_top;
    if (count == 0 || cell == std::to_address(chunks_[count - 1].end())) {
      const std::size_t cells = count == 0 ? first_chunk_cells_ : first_chunk_cells_ << (count - 1);
      if (cells == kMaxHandles * step_) return nullptr;
      if (count == chunks_.size()) chunks_.emplace_back(cells);
      cell = chunks_[count].data();
    }
    cell[0] = value;
    if (step_ == 2) cell[1] = Value(++last_stamp_);
    set_top(scopes, cell + step_);
    return cell;
  }
  // `top` follows some cell.
  void set_top(Scopes& scopes, Value* top) {
    scopes.handle_top = top;
    scopes.handle_end =
        step_ == 2 ? top : std::to_address(chunks_[chunks_in_use(scopes) - 1].end());
  }
  void free_chunks() { chunks_ = decltype(chunks_)(); }

  // Calls `visit(std::span<Value>)` for each run of cells in use.
  template <class Visit>
  void for_each_run(const Scopes& scopes, Visit&& visit) {
    const std::size_t count = chunks_in_use(scopes);
    for (std::size_t i = 0; i < count; ++i) {
      Value* const end = i + 1 == count ? scopes.handle_top : std::to_address(chunks_[i].end());
      if (step_ == 1) {
        visit(std::span(chunks_[i].data(), end));
        continue;
      }
      for (Value* cell = chunks_[i].data(); cell != end; cell += step_) visit(std::span(cell, 1));
    }
  }

  // Before objects move: erases the stamps of the cells that are no longer in use. Those that have
  // one follow the top without a gap.
  void disown_unused(const Scopes& scopes) {
    if (step_ != 2) return;
    const std::size_t count = chunks_in_use(scopes);
    for (std::size_t i = count == 0 ? 0 : count - 1; i < chunks_.size(); ++i) {
      Value* cell = i + 1 == count ? scopes.handle_top : chunks_[i].data();
      for (; cell != std::to_address(chunks_[i].end()); cell += step_) {
        if (std::exchange(cell[1], Value()) == Value()) return;
      }
    }
  }

 private:
  static constexpr std::size_t kMaxHandles = 1 << 24;

  std::size_t chunks_in_use(const Scopes& scopes) const {
    const Value* const top = scopes.handle_top;
    if (top == nullptr) return 0;
    const auto holds_top = [top](const std::vector<Value>& chunk) {
      return std::less()(chunk.data(), top) && std::less_equal()(top, std::to_address(chunk.end()));
    };
    return static_cast<std::size_t>(std::ranges::find_if(chunks_, holds_top) - chunks_.begin()) + 1;
  }

  std::size_t first_chunk_cells_;
  std::size_t step_ = 1;
  std::uint64_t last_stamp_ = 0;
  std::vector<std::vector<Value>> chunks_;
};

}  // namespace weir::detail
