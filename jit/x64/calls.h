// The part of x86-64 selection that knows the calling convention: calls, frames and thunks.
#pragma once

#include "jit/x64/encoder.h"

namespace weir::detail::x64 {

class CallSelector : public Backend {
 public:
  explicit CallSelector(Encoder& encoder);

  std::int32_t site_bytes() const final { return site_bytes_; }
  void grow_stack(std::int32_t bytes) final;

 protected:
  void transfer(Mnemonic mnemonic, const Op& op);
  void load_word(const Op& op);
  void tail_jump(const Op& op);
  void emit_return();
  void prologue(const FrameInfo& frame);
  void epilogue(const FrameInfo& frame);
  void enter_thunk(Saved saved);
  void leave_thunk(Saved saved);

 private:
  void move_sp(std::int32_t bytes);
  void push_or_pop(Mnemonic mnemonic, Reg saved);
  void probe_in_loop(std::int32_t bytes);
  void push_registers();
  void store_callee_saved();
  void leave_switch_thunk();

  Encoder& out_;
  std::int32_t site_bytes_;
};

}  // namespace weir::detail::x64
