// Root cells whose addresses never change.
#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "weir/value.h"

namespace weir::detail {

// A free cell holds 0.
class CellPool {
 public:
  Value* take(Value value) {
    if (free_.empty()) {
      // Make room now, so that giving back cannot fail.
      if (free_.capacity() <= cells_.size()) free_.reserve(2 * cells_.size() + 16);
      return &cells_.emplace_back(value);
    }
    Value* const cell = free_.back();
    free_.pop_back();
    *cell = value;
    return cell;
  }
  void give_back(Value* cell) noexcept {
    *cell = Value();
    free_.push_back(cell);
  }

  std::deque<Value>& cells() { return cells_; }
  std::size_t taken_count() const { return cells_.size() - free_.size(); }

 private:
  std::deque<Value> cells_;
  std::vector<Value*> free_;
};

}  // namespace weir::detail
