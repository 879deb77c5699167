// Reads a statepoint's record in .llvm_stackmaps.
#pragma once

#include <llvm/Object/StackMapParser.h>

#include "weir/code_info.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {

using StackMapSection = llvm::StackMapParser<llvm::endianness::little>;
using StackMapRecord = StackMapSection::RecordAccessor;

// Whether mark_frames made it. A patchpoint's record is none of Weir's business.
bool is_marked_statepoint(const StackMapRecord& record);

// Also tells `frame` where the map's offsets count from. Throws an Error that says what cannot be
// described, but not where.
StackMap read_statepoint(const IsaTraits& isa, const StackMapRecord& record, FrameLayout& frame);

}  // namespace weir::detail
