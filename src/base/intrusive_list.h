// A list whose items hold their own links, so that it never needs memory.
#pragma once

#include <concepts>

namespace weir::detail {

// The base of an item. It is on at most one list, and leaves that when it is destroyed.
class ListLink {
 public:
  ListLink() = default;
  ListLink(const ListLink&) = delete;
  ListLink& operator=(const ListLink&) = delete;
  ~ListLink() { unlink(); }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class Item>
  friend class IntrusiveList;

  ListLink* previous_ = this;
  ListLink* next_ = this;
};

// It does not own its items.
template <class Item>
class IntrusiveList {
 public:
  bool is_empty() const { return head_.next_ == &head_; }
  Item& front() const { return static_cast<Item&>(*head_.next_); }

  // Takes the item off the list that it was on.
  void push_back(Item& item) {
    ListLink& link = item;
    link.unlink();
    link.previous_ = head_.previous_;
    link.next_ = &head_;
    head_.previous_->next_ = &link;
    head_.previous_ = &link;
  }

  // `visit` may unlink its item, or move it to another list.
  template <std::invocable<Item&> Visit>
  void for_each(Visit&& visit) const {
    for (ListLink* link = head_.next_; link != &head_;) {
      ListLink* const next = link->next_;
      visit(static_cast<Item&>(*link));
      link = next;
    }
  }

 private:
  ListLink head_;
};

}  // namespace weir::detail
