// Turns the steps that selection noted into unwind rows for each range.
//
// After a signal at pc, libgcc and gdb read the row for pc, but LLVM's libunwind reads the row for
// pc - 1, as it would for a return address. So each row starts one byte early, inside the
// instruction that makes it true, where all three agree. That instruction is never a call, and on
// x86-64 it gets an idle prefix if it would be one byte long.
#pragma once

#include <vector>

#include "stubs/frame_step.h"
#include "weir/code_info.h"

namespace weir::detail {

// Gives rows to each range that has a frame. Steps at one offset keep their order. Such a range
// must not end in a call or an instruction of one byte, since the next range's rows cover its last,
// unless the caller has set its UnwindRows::has_last_byte.
void add_unwind_rows(CodeInfo& info, std::vector<PlacedStep> steps);

// False for a range that was filled in or edited by hand.
bool has_unwind_rows(const CodeRange& range);

}  // namespace weir::detail
