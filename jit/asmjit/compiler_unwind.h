// Notes the steps of the prologues and epilogues that asmjit's Compiler has emitted.
#pragma once

#include "jit/asmjit/compiler_compat.h"
#include "stubs/backend.h"

namespace weir::detail {

// For one function, after allocation.
class CompiledFrameSteps {
 public:
  CompiledFrameSteps(asmjit::BaseCompiler& cc, Backend& backend, const FrameLayout& layout)
      : cc_(cc), backend_(backend), target_(backend.target()), layout_(layout) {}

  // The prologue lies between `function` and `body`. A large drop of sp is replaced by a probed
  // one.
  void follow_prologue(asmjit::FuncNode& function, const asmjit::BaseNode& body);
  // The epilogue starts after `before`, and ends with a return or a jump.
  void follow_epilogue(asmjit::BaseNode& before);

 private:
  bool is(const asmjit::InstNode& node, asmjit::InstId x64, asmjit::InstId a64) const;
  std::int32_t sp_adjustment(const asmjit::InstNode& node) const;
  void follow_x64(asmjit::InstNode& node);
  void follow_a64(const asmjit::InstNode& node, bool is_save);
  void note_move(Reg reg, bool is_fp, bool is_save);

  asmjit::BaseCompiler& cc_;
  Backend& backend_;
  const Target& target_;
  const FrameLayout& layout_;
};

}  // namespace weir::detail
