// A thread's own buffer to allocate from (TLAB).
#pragma once

#include <cstdint>
#include <utility>

#include "src/object/object_model.h"
#include "weir/detail/thread_block.h"

namespace weir::detail {

// A thread as the allocator sees it. Inline allocation bumps tlab_top as far as tlab_end, so while
// tlab_end is null every allocation takes the slow path.
struct TlabOwner : ThreadBlock {
  Span tlab;                // the whole buffer
  bool hides_tlab = false;  // for stress, or a listener that watches objects
  Span last_outside_tlab;   // the newest object, if it is not in the buffer

  Span uninitialised;  // what the allocator gave, until it is an object

  // Null if the buffer lacks the room.
  Address take_from_tlab(std::uint64_t size_bytes) {
    if (size_bytes > tlab.end - tlab_top) return {};
    return std::exchange(tlab_top, tlab_top + size_bytes);
  }
  // Lets inline allocation use the buffer, unless that is hidden.
  void show_tlab() { tlab_end = hides_tlab ? Address() : tlab.end; }
  // Covers the rest of the buffer with a filler, which later allocations overwrite.
  void make_tlab_walkable() { write_filler({tlab_top, tlab.end}); }
  // Gives up the rest of the buffer. Unlike retiring it, this leaves the newest object fresh.
  void cut_tlab_short() {
    make_tlab_walkable();
    tlab.end = tlab_top;
    tlab_end = {};
  }
};

}  // namespace weir::detail
