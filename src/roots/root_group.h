// The name of some roots.
#pragma once

#include <string>
#include <string_view>

namespace weir::detail {

// What messages and dumps call some roots: "globals", or "handles of " a thread.
struct RootGroup {
  std::string_view kind;
  std::string_view owner = {};

  std::string name() const { return std::string(kind).append(owner); }
  bool operator==(const RootGroup&) const = default;
};

}  // namespace weir::detail
