// What the library keeps of a fragment besides its public members.
#pragma once

#include <array>
#include <span>
#include <vector>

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
};

// The ranges of `code`, divided where its fragments require, with unwind rows for each piece whose
// frame is known. The ranges must be in order.
CodeInfo unwind_info_of(const CodeInfo& code, std::span<const weir_placement> placements);

}  // namespace weir::capi
