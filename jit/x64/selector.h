// Instruction selection for x86-64, shared by every assembler.
#pragma once

#include <memory>

#include "jit/x64/encoder.h"

namespace weir::detail::x64 {

inline constexpr Reg kRax{0}, kRcx{1}, kRdx{2}, kRbx{3}, kRsp{4}, kRbp{5}, kRsi{6}, kRdi{7}, kR8{8},
    kR9{9}, kR10{10}, kR11{11}, kR12{12}, kR13{13}, kR14{14}, kR15{15};

class Selector : public Backend {
 public:
  explicit Selector(std::unique_ptr<Encoder> encoder);

  void lower(std::span<const Op> ops) override;
  bool needs_scratch(const Op& op) const override;
  std::int32_t site_bytes() const override;

 private:
  // selector.cpp: data and branches
  void lower_one(const Op& op, std::span<const Op> following);
  void move(Reg dst, const Operand& src);
  void address(Reg dst, const Mem& place);
  void load(Reg dst, const Mem& place, std::uint8_t bytes);
  void store(const Mem& place, const Operand& src, std::uint8_t bytes);
  Arg source(const Op& op);
  void commutative(Mnemonic mnemonic, const Op& op);
  void add(const Op& op);
  void subtract(const Op& op);
  void multiply(const Op& op);
  void bit_and(const Op& op);
  void shift(Mnemonic mnemonic, const Op& op);
  void compare_and_swap(const Op& op);
  void compare(const Op& op, Reg zero_flag_of);
  bool is_near(Label label, std::span<const Op> following) const;

  // calls.cpp: calls, frames and thunks
  void adjust_sp(std::int32_t bytes);
  void transfer(Mnemonic mnemonic, const Op& op);
  void call_thunk(const Op& op, EntryId entry);
  void prologue(const FrameInfo& frame);
  void epilogue(const FrameInfo& frame);
  void enter_thunk(bool with_vectors);
  void leave_thunk(bool with_vectors);
  void select_vector_state();

  std::unique_ptr<Encoder> out_;
  // The register that the zero flag describes, after an op that leaves it so.
  Reg zero_flag_of_;
};

}  // namespace weir::detail::x64
