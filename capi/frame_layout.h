// Frames that the caller has laid out by its own rules.
#pragma once

#include <optional>
#include <vector>

#include "capi/bridge.h"
#include "stubs/frame_step.h"

namespace weir::capi {

// That of the range with this index, if it has one.
std::optional<weir_frame_layout> given_layout(const weir_code& code, std::size_t index);

// Checks the layout and its rows against the range.
FrameLayout frame_layout_of(const weir_frame_layout& layout, const CodeRange& range);

// Appends the steps that take an unwinder through `piece`, a part of the range at `range_begin`.
void add_row_steps(const weir_frame_layout& layout, std::uint32_t range_begin,
                   const CodeRange& piece, std::vector<detail::PlacedStep>& steps);

}  // namespace weir::capi
