// The instructions of a fragment that only a code space can complete: calls of its thunks, and
// patch sites.
//
// The fragment has a trap in place of each, so that code which is never loaded cannot run wild, and
// a marker that starts with that trap. Loading checks that each placement has its markers, puts the
// instructions back, and refuses code in which a marker is left.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "jit/code/links.h"
#include "weir/weir.h"

namespace weir::capi {

struct Fragment;

// Longer than any immediate, so that no number in the caller's code is mistaken for it.
using Marker = std::array<std::uint8_t, 12>;

struct PendingThunkCall {
  std::uint32_t part;
  std::uint32_t offset;  // where the call starts
  Address thunk;
  Marker covered;  // the call and what follows, which the marker stands in for
};

// Its use is the last instruction of the hot part. The cold part is a marker, and has room to align
// the stub and word that loading writes there.
struct PendingSite {
  bool is_call;
  std::uint64_t first_value;
  std::vector<std::uint8_t> use;
};

// Each takes the instructions out of a fragment that is otherwise finished.
void defer_thunk_call(Fragment& fragment, std::uint32_t part, std::uint32_t end, Address thunk);
void defer_site(Fragment& fragment, bool is_call);

// Refuses fragments that have either.
void check_need_no_loading(std::span<const weir_placement> placements);

// A copy of the caller's code, which lacks only what detail::link() does.
struct LinkableCode {
  std::vector<std::uint8_t> bytes;
  detail::CodeLinks links;  // each site has one use
};
// The placements must lie within `code`, and not overlap.
LinkableCode make_linkable(std::span<const std::uint8_t> code,
                           std::span<const weir_placement> placements,
                           const detail::SharedSpace& space);

// Unique within one block of code.
constexpr detail::SiteId site_id(std::uint32_t hot_offset, bool is_call) {
  return detail::SiteId{2 * std::uint64_t{hot_offset} + (is_call ? 2 : 1)};
}

}  // namespace weir::capi
