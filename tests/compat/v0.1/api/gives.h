#pragma once

#include <type_traits>

namespace frozen {

// Compiles only if the argument has exactly this type. That of an lvalue is a reference.
template <class Expected, class Actual>
void gives(Actual&& /*result*/) {
  static_assert(std::is_same_v<Expected, Actual>);
}

template <class T>
inline constexpr bool kMoves =
    std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T>;

}  // namespace frozen
