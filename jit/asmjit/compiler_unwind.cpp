#include "jit/asmjit/compiler_unwind.h"

#include "stubs/stack_probes.h"

namespace weir::detail {
namespace {

using X64Id = asmjit::x86::Inst::Id;
using A64Id = asmjit::a64::Inst::Id;

asmjit::InstNode* as_instruction(asmjit::BaseNode* node) {
  const bool is_instruction =
      node->type() == asmjit::NodeType::kInst || node->type() == asmjit::NodeType::kJump;
  return is_instruction ? node->as<asmjit::InstNode>() : nullptr;
}

// Gives a push, a pop or a return its second byte: see unwind_rows.h.
void add_idle_prefix(asmjit::InstNode& node) {
  node.WEIR_ASMJIT(addOptions, add_options)(asmjit::InstOptions::kX86_Rex);
}

}  // namespace

bool CompiledFrameSteps::is(const asmjit::InstNode& node, asmjit::InstId x64,
                            asmjit::InstId a64) const {
  return compat::id_of(node) == (target_.isa == Isa::kX64 ? x64 : a64);
}

// What an add or a sub adds to sp, and 0 for any other instruction.
std::int32_t CompiledFrameSteps::sp_adjustment(const asmjit::InstNode& node) const {
  const bool adds = is(node, X64Id::kIdAdd, A64Id::kIdAdd);
  if (!adds && !is(node, X64Id::kIdSub, A64Id::kIdSub)) return 0;
  const auto operands = compat::operands_of(node);
  if (operands.front() != compat::gp(target_.isa, target_.sp)) return 0;
  const auto bytes = static_cast<std::int32_t>(operands.back().as<asmjit::Imm>().value());
  return adds ? bytes : -bytes;
}

// Only the frame's own registers count: a prologue also moves arguments.
void CompiledFrameSteps::note_move(Reg reg, bool is_fp, bool is_save) {
  std::optional<std::int32_t> offset;
  if (!is_fp && reg == target_.link) offset = layout_.return_pc_offset;
  for (const FrameLayout::Spill& spill : layout_.spills) {
    if (Reg(spill.reg) == reg && spill.is_fp == is_fp) offset = spill.offset;
  }
  if (!offset) return;
  backend_.note(is_save ? FrameStep::save(reg, *offset, is_fp) : FrameStep::restore(reg, is_fp));
}

void CompiledFrameSteps::follow_x64(asmjit::InstNode& node) {
  const asmjit::InstId id = compat::id_of(node);
  const auto operands = compat::operands_of(node);
  const bool has_fp = layout_.cfa_register == target_.fp;
  if (id == X64Id::kIdPush || id == X64Id::kIdPop) {
    const bool is_push = id == X64Id::kIdPush;
    const Reg reg(operands[0].id());
    add_idle_prefix(node);
    backend_.note(has_fp && !is_push && reg == target_.fp
                      ? FrameStep::rebase(target_.fp, target_.sp, -8)
                      : FrameStep::adjust(target_.sp, is_push ? -8 : 8));
    note_move(reg, false, is_push);
  } else if (has_fp && id == X64Id::kIdMov && operands[0] == asmjit::x86::rbp) {
    backend_.note(FrameStep::rebase(target_.sp, target_.fp, 0));
  }
}

void CompiledFrameSteps::follow_a64(const asmjit::InstNode& node, bool is_save) {
  const asmjit::InstId id = compat::id_of(node);
  const bool is_core = is_save ? id == A64Id::kIdStp || id == A64Id::kIdStr
                               : id == A64Id::kIdLdp || id == A64Id::kIdLdr;
  const bool is_fp = is_save ? id == A64Id::kIdStp_v || id == A64Id::kIdStr_v
                             : id == A64Id::kIdLdp_v || id == A64Id::kIdLdr_v;
  if (!is_core && !is_fp) return;
  const auto operands = compat::operands_of(node);
  const auto& place = operands.back().as<asmjit::a64::Mem>();
  if (place.WEIR_ASMJIT(isPreOrPost, is_pre_or_post)()) {
    backend_.note(FrameStep::adjust(target_.sp, static_cast<std::int32_t>(place.offset())));
  }
  for (const asmjit::Operand& reg : operands.first(operands.size() - 1)) {
    note_move(Reg(reg.id()), is_fp, is_save);
  }
}

void CompiledFrameSteps::follow_prologue(asmjit::FuncNode& function, const asmjit::BaseNode& body) {
  const auto drop_bytes =
      static_cast<std::int32_t>(function.frame().WEIR_ASMJIT(stackAdjustment, stack_adjustment)());
  bool has_dropped = false;
  compat::emit_after(cc_, function.prev());
  backend_.note(FrameStep::enter());
  for (asmjit::BaseNode *node = function.next(), *next = nullptr; node != &body; node = next) {
    next = node->next();
    asmjit::InstNode* const instruction = as_instruction(node);
    if (instruction == nullptr) continue;
    compat::emit_after(cc_, node);
    const std::int32_t bytes = sp_adjustment(*instruction);
    if (bytes == 0) {
      target_.isa == Isa::kX64 ? follow_x64(*instruction) : follow_a64(*instruction, true);
    } else if (drop_bytes <= kMaxUnprobedBytes) {
      backend_.note(FrameStep::adjust(target_.sp, bytes));
    } else {
      // On AArch64 the drop may be two instructions.
      if (!std::exchange(has_dropped, true)) backend_.grow_stack(drop_bytes);
      cc_.WEIR_ASMJIT(removeNode, remove_node)(node);
    }
  }
}

void CompiledFrameSteps::follow_epilogue(asmjit::BaseNode& before) {
  for (asmjit::BaseNode *node = before.next(), *next = nullptr; node != nullptr; node = next) {
    next = node->next();
    asmjit::InstNode* const instruction = as_instruction(node);
    if (instruction == nullptr) continue;
    compat::emit_after(cc_, node);
    const bool returns = is(*instruction, X64Id::kIdRet, A64Id::kIdRet);
    if (returns && target_.isa == Isa::kX64) add_idle_prefix(*instruction);
    if (returns || is(*instruction, X64Id::kIdJmp, A64Id::kIdB) ||
        is(*instruction, X64Id::kIdJmp, A64Id::kIdBr)) {
      return backend_.note(FrameStep::leave());
    }
    if (const std::int32_t bytes = sp_adjustment(*instruction)) {
      backend_.note(FrameStep::adjust(target_.sp, bytes));
    } else {
      target_.isa == Isa::kX64 ? follow_x64(*instruction) : follow_a64(*instruction, false);
    }
  }
}

}  // namespace weir::detail
