// Checks that an aggregate still starts with its released fields, of the same types and in the
// same order, as positional and designated initialisers need. Later fields may follow them.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace frozen {

template <class Released, class Current>
struct Member {
  static_assert(std::is_same_v<Released, Current>, "a released field has another type");
  std::size_t offset;
};

// The field `name` of T, which the use defines, and then its released type.
#define FIELD(name, ...) \
  frozen::Member<__VA_ARGS__, decltype(T::name)> { offsetof(T, name) }

// Converts to T, and not to what T converts to.
template <class T>
struct Exactly {
  template <class U>
    requires std::is_same_v<U, T>
  operator U() const;
};

template <class T>
using Initialiser = std::conditional_t<std::is_scalar_v<T>, Exactly<T>, T>;

// A field that is slipped in either moves the next one, or fits into padding and so has another
// type than the next one.
template <class Aggregate, class... Types, class... Current>
constexpr bool starts_with(Member<Types, Current>... members) {
  std::size_t end = 0;
  const auto is_next = [&end]<class T>(Member<T, T> member) {
    struct Holder {
      T field;  // has a size even if T is a reference
    };
    const std::size_t start = (end + alignof(Holder) - 1) / alignof(Holder) * alignof(Holder);
    end = start + sizeof(Holder);
    return member.offset == start;
  };
  return std::is_aggregate_v<Aggregate> && (is_next(members) && ...) &&
         requires { Aggregate{std::declval<Initialiser<Types>>()...}; };
}

}  // namespace frozen
