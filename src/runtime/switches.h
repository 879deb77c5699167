// A thread's switches from one stack to another.
#pragma once

#include "weir/detail/stack_block.h"

namespace weir::detail {

// For StackBlock::transfer.
decltype(StackBlock::transfer) transfer_entry();

}  // namespace weir::detail
