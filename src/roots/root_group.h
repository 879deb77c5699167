// The name of some roots.
#pragma once

#include <cstdint>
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

// The objects that a visit of roots is for. It may skip roots that it knows to hold none of those.
enum class Ages : std::uint8_t { kAll, kYoung };

}  // namespace weir::detail
