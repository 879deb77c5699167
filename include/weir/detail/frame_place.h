// Where a stack walk stands.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "weir/detail/frame_record.h"
#include "weir/detail/isa_traits.h"
#include "weir/value.h"

namespace weir::detail {

struct CodeBlock;
struct CodeOwner;
struct PackedMap;
struct PackedRange;

// What is known of a place in code.
struct CodeSite {
  Address start;                       // of the block; null outside registered code
  const CodeBlock* block = nullptr;    // likewise
  const PackedRange* range = nullptr;  // null between ranges
  const PackedMap* map = nullptr;      // null unless a call that may collect returns here
  const CodeOwner* owner = nullptr;    // null unless the code belongs to an object
};

// An emitted frame that stands at a call. It says where things are kept, and not what they are, so
// it holds across collections.
struct FramePlace {
  FrameRecord* exit = nullptr;  // the record of its run of frames
  Address* pc = nullptr;
  Address sp;
  std::array<std::uint64_t*, kHostTraits.register_count> registers{};
  std::array<std::uint64_t*, kKeptVectorCount> kept_vectors{};

  bool is_newest_of_run() const { return pc == &exit->pc; }
};

}  // namespace weir::detail
