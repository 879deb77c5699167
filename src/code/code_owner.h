// What a stack walk knows of the object that some code belongs to.
#pragma once

#include <memory>

#include "weir/detail/code_holder.h"
#include "weir/value.h"

namespace weir::detail {

struct CodeOwner {
  Ref object;  // follows it as it moves, and is null once it is dead
  std::unique_ptr<CodeHolder> holder;
};

}  // namespace weir::detail
