// A global that is never destroyed, since a thread may load code while the process exits.
#pragma once

namespace weir::detail {

template <class T>
union Immortal {
  constexpr Immortal() : value() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  T value;
};

}  // namespace weir::detail
