// A list that is linked through its items, so that no change of it needs memory.
#pragma once

#include <utility>

namespace weir::detail {

// The base of an item, which is on one chain at most.
struct ChainLink {
  void unlink() noexcept {
    previous->next = next;
    next->previous = previous;
  }

  ChainLink* previous = nullptr;
  ChainLink* next = nullptr;
  // Only ever prefetched, so it may dangle: an item that probably lies some way further on.
  const ChainLink* ahead = nullptr;
};

// First in, first out. It does not own its items.
template <class Item>
class Chain {
 public:
  Chain() { ring_.previous = ring_.next = &ring_; }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  bool is_empty() const { return ring_.next == &ring_; }
  // Both give null at the end.
  Item* first() const { return after(ring_); }
  Item* after(const ChainLink& link) const {
    if (link.next == &ring_) return nullptr;
    // An item may straddle two cache lines.
    const auto* const coming = reinterpret_cast<const char*>(link.next->ahead);
    if (coming != nullptr) {
      __builtin_prefetch(coming - sizeof(ChainLink));
      __builtin_prefetch(coming + sizeof(ChainLink));
    }
    return static_cast<Item*>(link.next);
  }

  void push_back(Item& item) noexcept { append(item, item); }
  // Null if there is none.
  Item* take_first() noexcept {
    Item* const item = first();
    if (item != nullptr) item->unlink();
    return item;
  }
  // Moves all of `other` to the end.
  void take_all(Chain& other) noexcept {
    if (other.is_empty()) return;
    append(*std::exchange(other.ring_.next, &other.ring_),
           *std::exchange(other.ring_.previous, &other.ring_));
  }

  // Calls `visit(Item&)`, which may unlink its own item.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (Item* item = first(); item != nullptr;) visit(*std::exchange(item, after(*item)));
  }

 private:
  void append(ChainLink& from, ChainLink& to) noexcept {
    from.previous = std::exchange(ring_.previous, &to);
    from.previous->next = &from;
    to.next = &ring_;
  }

  ChainLink ring_;
};

}  // namespace weir::detail
