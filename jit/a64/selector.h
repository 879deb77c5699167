// Instruction selection for AArch64. It keeps to ARMv8.0.
#pragma once

#include <memory>

#include "jit/a64/encoder.h"

namespace weir::detail::a64 {

inline constexpr Reg kIp0{16}, kIp1{17}, kFp{29}, kLr{30}, kSp{31};

class Selector : public Backend {
 public:
  Selector(std::unique_ptr<Encoder> encoder, bool far_branches);

  void lower(std::span<const Op> ops) override;
  bool needs_scratch(const Op&) const override { return false; }
  std::int32_t site_bytes() const override;
  void grow_stack(std::int32_t bytes) override;

 private:
  // selector.cpp: data and branches
  void lower_one(const Op& op, bool is_local_branch);
  Reg scratch(Reg hardware);
  Reg in_register(const Operand& operand, Reg hardware);
  void move(Reg dst, const Operand& src);
  void add_constant(Reg dst, Reg a, std::uint64_t number, Reg hardware);
  void address(Reg dst, const Mem& place, Reg hardware);
  Mem addressable(const Mem& place, std::uint8_t bytes);
  Mem bare(const Mem& place);
  void load(Reg dst, const Mem& place, std::uint8_t bytes);
  void store(const Mem& place, const Operand& src, std::uint8_t bytes);
  bool store_pair(const Op& first, const Op& second);
  void three_address(Mnemonic mnemonic, const Op& op, bool immediate_fits);
  void atomic_update(const Op& op);
  void branch(const Op& op, bool is_local);
  void branch_near(Reg a, Cond cond, const Op& op, Label target);

  // calls.cpp: calls, frames and thunks
  void adjust_sp(std::int32_t bytes);
  void probe_in_loop(std::int32_t bytes);
  void emit_return();
  void transfer(const Op& op);
  void call_thunk(const Op& op, EntryId entry);
  void move_spills(const FrameInfo& frame, std::int32_t cfa_offset, bool is_save);
  void prologue(const FrameInfo& frame);
  void epilogue(const FrameInfo& frame);
  void move_thunk_state(Saved saved, bool is_save);
  void enter_thunk(Saved saved);
  void leave_thunk(Saved saved);

  std::unique_ptr<Encoder> out_;
  bool far_branches_;
  bool in_thunk_ = false;  // thunks use hardware registers under a register allocator too
};

}  // namespace weir::detail::a64
