// What the library keeps of a fragment besides its public members.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "capi/bridge.h"
#include "capi/fragment_links.h"
#include "stubs/frame_step.h"
#include "weir/code_info.h"
#include "weir/weir.h"

namespace weir::capi {

struct Fragment : weir_fragment {
  std::vector<std::uint8_t> buffer;
  std::vector<weir_relocation> relocation_list;
  // Offsets are within the part. Thunks lie at the end of the cold one.
  std::array<std::vector<detail::PlacedStep>, 2> steps;
  std::vector<CodeRange> thunks;
  bool is_prologue = false;

  // What only a code space can complete.
  std::shared_ptr<detail::SharedSpace> space;  // null unless it has thunk_calls
  std::vector<PendingThunkCall> thunk_calls;
  std::optional<PendingSite> site;

  // Where a part begins in `buffer`.
  std::uint8_t* part_bytes(std::size_t part) {
    return buffer.data() + (part == WEIR_HOT ? 0 : buffer.size() - size_bytes[WEIR_COLD]);
  }
};

inline const Fragment& fragment_of(const weir_placement& placement) {
  return *static_cast<const Fragment*>(required(placement.fragment, "a placement's fragment"));
}

// The last four bytes of a branch, `word`, with its distance replaced. That is in bytes from where
// the word starts.
std::uint32_t relocated(std::uint32_t kind, std::uint32_t word, std::int64_t distance);

// The ranges of `info`, divided where the fragments of `code` require, with unwind rows for each
// piece whose frame is known. `info` is from code_info_of(code), and its ranges must be in order.
CodeInfo unwind_info_of(const CodeInfo& info, const weir_code& code);

}  // namespace weir::capi
