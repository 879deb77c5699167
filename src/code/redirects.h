// The frames of one stack that return to a handler, and not to their code.
#pragma once

#include <map>
#include <memory>

#include "src/code/code_block.h"
#include "weir/detail/frame_place.h"
#include "weir/stack_frame.h"

namespace weir::detail {

// What a frame's return address said before it became redirected_pc(). The stack maps are
// shared, so they outlast the code.
struct Redirect {
  CodeSite site;  // without its owner
  CodeBlock::Pointer block;
  std::shared_ptr<const DeoptHandler> handler;
  // Where sp is when the call has returned: below the frame's own, if the call site lowered it.
  Address return_sp;
  bool is_from_thunk = false;
  bool is_landing = false;
  bool has_begun = false;  // its handler

  // Whether C++ will return into the frame's own block of code.
  bool needs_code() const { return is_from_thunk && !has_begun && block->has_thunks; }
};

// By the frame's sp, so the newest comes first.
using Redirects = std::map<Address, Redirect>;

}  // namespace weir::detail
