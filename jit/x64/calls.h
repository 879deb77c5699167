// The part of x86-64 selection that knows the calling convention: calls, frames and thunks.
#pragma once

#include "jit/x64/encoder.h"

namespace weir::detail::x64 {

class CallSelector : public Backend {
 public:
  explicit CallSelector(Encoder& encoder);

  std::int32_t site_bytes() const final { return site_bytes_; }

 protected:
  void transfer(Mnemonic mnemonic, const Op& op);
  void prologue(const FrameInfo& frame);
  void epilogue(const FrameInfo& frame);
  void enter_thunk(Saved saved);
  void leave_thunk(Saved saved);

 private:
  Encoder& out_;
  std::int32_t site_bytes_;
};

}  // namespace weir::detail::x64
