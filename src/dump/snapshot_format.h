// The vocabulary of a .heapsnapshot file.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weir::dump {

// An index into kNodeKindNames. Rawheap metadata uses the same numbers.
enum class NodeKind : std::uint8_t {
  kHidden = 0,
  kArray = 1,
  kObject = 3,
  kNative = 8,
  kSynthetic = 9,
  kFramework = 14,
};

inline constexpr std::array<std::string_view, 15> kNodeKindNames = {"hidden",
                                                                    "array",
                                                                    "string",
                                                                    "object",
                                                                    "code",
                                                                    "closure",
                                                                    "regexp",
                                                                    "number",
                                                                    "native",
                                                                    "synthetic",
                                                                    "concatenated string",
                                                                    "sliced string",
                                                                    "symbol",
                                                                    "bigint",
                                                                    "framework"};

enum class EdgeKind : std::uint8_t {
  kContext,
  kElement,
  kProperty,
  kInternal,
  kHidden,
  kShortcut,
  kWeak,
};

inline constexpr std::array<std::string_view, 7> kEdgeKindNames = {
    "context", "element", "property", "internal", "hidden", "shortcut", "weak"};

// Whether an edge's label is a number, rather than an index into the strings.
constexpr bool is_indexed(EdgeKind kind) {
  return kind == EdgeKind::kElement || kind == EdgeKind::kHidden;
}

// The id of node 0. Objects have odd ids above it, and nodes that a writer invents have even ones.
inline constexpr std::uint64_t kRootId = 1;
// In a rawheap and in Weir's snapshots, the upper half of an id is an identity hash.
inline constexpr int kIdHashShift = 32;
inline constexpr std::uint64_t kMaxId = 0xffff'ffff;

struct Node {
  std::uint64_t id = 0;
  std::uint64_t self_bytes = 0;
  std::uint64_t native_bytes = 0;
  std::uint32_t name = 0;  // these two are indexes into the strings
  std::uint32_t type_name = 0;
  NodeKind kind = NodeKind::kObject;
};

}  // namespace weir::dump
