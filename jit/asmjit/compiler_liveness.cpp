// Where there is doubt, a register counts as live: that keeps an object too long, and no worse.
#include "jit/asmjit/compiler_liveness.h"

#include <algorithm>
#include <utility>

namespace weir::detail {
namespace {

using asmjit::BaseNode;
using asmjit::InstNode;
using asmjit::NodeType;

enum class Flow : std::uint8_t { kNext, kBranch, kJump, kReturn };

bool is_instruction(const BaseNode& node) {
  return node.type() == NodeType::kInst || node.type() == NodeType::kJump;
}

Flow flow_of(Isa isa, const BaseNode& node) {
  if (node.type() == NodeType::kFuncRet) return Flow::kReturn;
  if (!is_instruction(node)) return Flow::kNext;

  using X64 = asmjit::x86::Inst::Id;
  using A64 = asmjit::a64::Inst::Id;
  const asmjit::InstId id = compat::id_of(*node.as<InstNode>());
  const auto is = [&](X64 x64, A64 a64) {
    return id == (isa == Isa::kX64 ? asmjit::InstId{x64} : asmjit::InstId{a64});
  };
  if (is(X64::kIdRet, A64::kIdRet)) return Flow::kReturn;
  if (is(X64::kIdJmp, A64::kIdB) || is(X64::kIdJmp, A64::kIdBr)) return Flow::kJump;
  if (is(X64::kIdCall, A64::kIdBl) || is(X64::kIdCall, A64::kIdAdr)) return Flow::kNext;
  const auto operands = compat::operands_of(*node.as<InstNode>());
  const bool names_label = !operands.empty() && operands.back().WEIR_ASMJIT(isLabel, is_label)();
  return names_label ? Flow::kBranch : Flow::kNext;
}

// xor r, r and sub r, r do not depend on what r held.
bool is_zeroing_idiom(Isa isa, const InstNode& node) {
  const asmjit::InstId id = compat::id_of(node);
  const auto operands = compat::operands_of(node);
  return isa == Isa::kX64 && (id == asmjit::x86::Inst::kIdXor || id == asmjit::x86::Inst::kIdSub) &&
         operands.size() == 2 && operands[0] == operands[1];
}

}  // namespace

Liveness::Liveness(Isa isa, const asmjit::FuncNode& function) : isa_(isa) {
  const BaseNode* const exit = function.WEIR_ASMJIT(exitNode, exit_node)();
  const BaseNode* const end = function.WEIR_ASMJIT(endNode, end_node)();
  bool falls_through = false;
  for (const BaseNode* node = &function; node != end; node = node->next()) {
    const auto step = static_cast<StepIndex>(steps_.size());
    steps_.push_back({node, falls_through});
    step_of_[node] = step;
    if (node->type() == NodeType::kLabel) {
      step_of_label_[node->as<asmjit::LabelNode>()->label().id()] = step;
    }
    note_accesses(step);
    falls_through = node != exit && flow_of(isa, *node) <= Flow::kBranch;
  }
  link_jumps();
}

// ---- Control flow

std::vector<Liveness::StepIndex> Liveness::jump_targets(const InstNode& jump) const {
  std::vector<StepIndex> targets;
  const auto add = [&](std::uint32_t label) {
    const auto step = step_of_label_.find(label);
    if (step != step_of_label_.end()) targets.push_back(step->second);
  };
  const auto operands = compat::operands_of(jump);
  const asmjit::JumpAnnotation* annotation =
      jump.type() == NodeType::kJump ? jump.as<asmjit::JumpNode>()->annotation() : nullptr;
  if (!operands.empty() && operands.back().WEIR_ASMJIT(isLabel, is_label)()) {
    add(operands.back().id());
  } else if (annotation != nullptr) {
    for (const std::uint32_t label : annotation->WEIR_ASMJIT(labelIds, label_ids)()) add(label);
  } else {
    refuse("an indirect jump needs a JumpAnnotation, or Weir cannot tell what is live across it");
  }
  return targets;
}

void Liveness::link_jumps() {
  for (StepIndex step = 0; step < steps_.size(); ++step) {
    const Flow flow = flow_of(isa_, *steps_[step].node);
    if (flow != Flow::kBranch && flow != Flow::kJump) continue;
    for (const StepIndex target : jump_targets(*steps_[step].node->as<InstNode>())) {
      steps_[target].jumps_here.push_back(step);
    }
  }
}

// ---- Reads and writes

void Liveness::note_reads(StepIndex step, const asmjit::Operand_& operand) {
  const auto read = [&](std::uint32_t id) {
    if (Reg(id).is_virtual()) accesses_[id].reads.push_back(step);
  };
  if (operand.WEIR_ASMJIT(isReg, is_reg)()) read(operand.id());
  if (!operand.WEIR_ASMJIT(isMem, is_mem)()) return;
  const auto& mem = operand.as<asmjit::BaseMem>();
  if (mem.WEIR_ASMJIT(hasBaseReg, has_base_reg)()) read(mem.WEIR_ASMJIT(baseId, base_id)());
  if (mem.WEIR_ASMJIT(hasIndexReg, has_index_reg)()) read(mem.WEIR_ASMJIT(indexId, index_id)());
}

void Liveness::note_write(StepIndex step, std::uint32_t id, bool is_whole) {
  if (!Reg(id).is_virtual()) return;
  accesses_[id].writes.push_back(step);
  if (is_whole) accesses_[id].assigns.push_back(step);
}

void Liveness::note_instruction(StepIndex step, const InstNode& instruction) {
  const auto operands = compat::operands_of(instruction);
  asmjit::InstRWInfo info;
  check(asmjit::InstAPI::WEIR_ASMJIT(queryRWInfo, query_rw_info)(
      isa_ == Isa::kX64 ? asmjit::Arch::kX64 : asmjit::Arch::kAArch64, instruction.baseInst(),
      operands.data(), operands.size(), &info));

  const bool zeroes = is_zeroing_idiom(isa_, instruction);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const asmjit::OpRWInfo& use = info.operand(i);
    const bool writes =
        operands[i].WEIR_ASMJIT(isReg, is_reg)() && use.WEIR_ASMJIT(isWrite, is_write)();
    const std::uint64_t bytes_written = use.WEIR_ASMJIT(writeByteMask, write_byte_mask)() |
                                        use.WEIR_ASMJIT(extendByteMask, extend_byte_mask)();
    const bool is_whole =
        writes && (bytes_written & 0xff) == 0xff && (zeroes || !use.WEIR_ASMJIT(isRead, is_read)());
    if (writes) note_write(step, operands[i].id(), is_whole);
    if (!is_whole && !zeroes) note_reads(step, operands[i]);
  }
}

void Liveness::note_accesses(StepIndex step) {
  const BaseNode& node = *steps_[step].node;
  if (is_instruction(node)) {
    note_instruction(step, *node.as<InstNode>());
  } else if (node.type() == NodeType::kFuncRet) {
    for (const auto& result : compat::operands_of(*node.as<InstNode>())) note_reads(step, result);
  } else if (node.type() == NodeType::kFunc) {
    const auto& function = *node.as<asmjit::FuncNode>();
    for (std::size_t i = 0; i < function.WEIR_ASMJIT(argCount, arg_count)(); ++i) {
      note_write(step, function.WEIR_ASMJIT(argPack, arg_pack)(i)[0].id(), true);
    }
  } else if (compat::is_invoke(node)) {
    const auto& call = *node.as<asmjit::InvokeNode>();
    note_reads(step, call.target());
    for (std::size_t i = 0; i < call.WEIR_ASMJIT(argCount, arg_count)(); ++i) {
      note_reads(step, call.arg(i, 0));
    }
    if (call.ret().WEIR_ASMJIT(isReg, is_reg)()) note_write(step, call.ret().id(), true);
  }
}

// ---- Questions

std::vector<Reg> Liveness::registers() const {
  std::vector<Reg> all;
  all.reserve(accesses_.size());
  for (const auto& entry : accesses_) all.emplace_back(entry.first);
  std::ranges::sort(all, [](Reg a, Reg b) { return a.id() < b.id(); });
  return all;
}

void Liveness::add_read(Reg reg, const BaseNode* node) {
  accesses_[reg.id()].reads.push_back(step_of_.at(node));
}

bool Liveness::writes(const BaseNode* node, Reg reg) const {
  const auto found = accesses_.find(reg.id());
  return found != accesses_.end() &&
         std::ranges::binary_search(found->second.writes, step_of_.at(node));
}

// Searches backwards from each read, as far as the assignments that reach it.
Liveness::Range Liveness::range_of(Reg reg) {
  const Accesses& accesses = accesses_[reg.id()];
  Range range;
  ++search_;
  std::vector<StepIndex> pending = accesses.reads;
  const auto is_live_after = [&](StepIndex step) {
    if (std::exchange(steps_[step].live_after, search_) == search_) return;
    if (std::ranges::binary_search(accesses.assigns, step)) return;
    range.crossed.push_back(steps_[step].node);
    pending.push_back(step);
  };
  while (!pending.empty()) {
    const StepIndex step = pending.back();
    pending.pop_back();
    if (std::exchange(steps_[step].live_before, search_) == search_) continue;
    if (steps_[step].is_fallen_into) is_live_after(step - 1);
    for (const StepIndex jump : steps_[step].jumps_here) is_live_after(jump);
  }
  range.is_read_unassigned = steps_.front().live_before == search_;
  return range;
}

}  // namespace weir::detail
