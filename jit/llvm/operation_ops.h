// From a call of one of Weir's functions to the ops of its recipe.
#pragma once

#include <vector>

#include "jit/llvm/recorder.h"
#include "jit/llvm/vocabulary.h"

namespace weir::ir {

// What is known of a call, from its place in the function.
struct Circumstances {
  Facts facts = {};
  // Of an instance's allocation: the fields that are written next. They are not zeroed, and the
  // object is not published.
  std::vector<Field> written_next = {};
};

// Whether the recipe takes such an argument in a register. It folds the others.
constexpr bool is_input(Role role) {
  return role != Role::kType && role != Role::kCell && role != Role::kTag;
}

// The operation has a recipe, and its constants are constants. Throws if the Emitter refuses.
RecordedOps record_operation(Recorder& recorder, const llvm::CallBase& call,
                             const Operation& operation, const Circumstances& circumstances);

}  // namespace weir::ir
