// How the collector copes when malloc fails. Half a collection cannot be undone, so a pause either
// has its memory beforehand, or has a slower way to do without.
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace weir::detail {

// Runs `action`, which changes nothing if it throws. False if native memory has run out.
template <class Action>
[[nodiscard]] bool try_allocating(Action&& action) {
  try {
    action();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

// If this gives false, `item` has not been moved from.
template <class List, class T>
[[nodiscard]] bool try_append(List& list, T&& item) {
  return try_allocating([&] { list.push_back(std::forward<T>(item)); });
}

// An empty list that can take `count` items without allocating.
template <class T>
std::vector<T> with_room_for(std::size_t count) {
  std::vector<T> list;
  list.reserve(count);
  return list;
}

}  // namespace weir::detail
