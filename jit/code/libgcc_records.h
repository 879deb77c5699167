// libgcc's record of a registration that is withdrawn while its code may be running.
//
// libgcc 12 finds a frame under its lock, and then reads the record once more without it. A thread
// may be stopped just there, so a record cannot be freed. It is zeroed instead, which to that
// reader says what it said before, and is used again only after thousands of others.
#pragma once

#include <cstddef>
#include <utility>

#include "jit/code/unwinders.h"

namespace weir::detail {

// Used under the loader's lock.
class LingeringRecord {
 public:
  LingeringRecord() {
    if (resting_count_ < kLeastResting) {
      node_ = new Node;
    } else {
      node_ = std::exchange(oldest_, oldest_->next);
      --resting_count_;
    }
  }
  LingeringRecord(const LingeringRecord&) = delete;
  LingeringRecord& operator=(const LingeringRecord&) = delete;
  ~LingeringRecord() {
    *node_ = {};
    (resting_count_++ == 0 ? oldest_ : newest_->next) = node_;
    newest_ = node_;
  }

  LibgccRecord* get() const { return &node_->record; }

 private:
  struct Node {
    LibgccRecord record{};
    Node* next = nullptr;
  };
  static constexpr std::size_t kLeastResting = 8192;

  static inline Node* oldest_ = nullptr;
  static inline Node* newest_ = nullptr;
  static inline std::size_t resting_count_ = 0;

  Node* node_;
};

}  // namespace weir::detail
