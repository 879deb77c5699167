#include "jit/asmjit/compiler_frame.h"

#include <algorithm>

namespace weir::detail {
namespace {

using asmjit::RegGroup;

// asmjit takes x30 for a register that calls preserve, and may keep a value there across one.
void let_calls_overwrite(Reg link, asmjit::FuncNode& function) {
  const asmjit::BaseNode* const end = function.WEIR_ASMJIT(endNode, end_node)();
  for (asmjit::BaseNode* node = &function; node != end; node = node->next()) {
    if (!compat::is_invoke(*node)) continue;
    asmjit::CallConv& convention =
        node->as<asmjit::InvokeNode>()->detail().WEIR_ASMJIT(_callConv, _call_conv);
    convention.WEIR_ASMJIT(setPreservedRegs, set_preserved_regs)(
        RegGroup::kGp, convention.WEIR_ASMJIT(preservedRegs, preserved_regs)(RegGroup::kGp) &
                           ~RegSet{link}.mask());
  }
}

// In the order that the prologue saves them: `first`, if there is a frame pointer, then ascending.
std::vector<std::uint8_t> saved_in_order(const asmjit::FuncFrame& frame, RegGroup group,
                                         RegSet first) {
  const std::uint32_t saved = frame.WEIR_ASMJIT(savedRegs, saved_regs)(group);
  const std::uint32_t early =
      frame.WEIR_ASMJIT(hasPreservedFP, has_preserved_fp)() ? first.mask() : 0;
  std::vector<std::uint8_t> order;
  for (const std::uint32_t mask : {early, saved & ~early}) {
    for (std::uint8_t id = 0; id < 32; ++id) {
      if ((mask >> id & 1) != 0) order.push_back(id);
    }
  }
  return order;
}

// The registers are pushed, and then sp drops. With a frame pointer it may also be aligned.
FrameLayout pushed_layout(const Target& target, const asmjit::FuncFrame& frame) {
  FrameLayout layout{target.fp, 16, -8, {}};
  std::int32_t offset = -8;
  for (const std::uint8_t id : saved_in_order(frame, RegGroup::kGp, {target.fp})) {
    layout.spills.push_back({id, false, offset -= 8});
  }
  if (frame.WEIR_ASMJIT(hasPreservedFP, has_preserved_fp)()) return layout;
  if (frame.WEIR_ASMJIT(hasDynamicAlignment, has_dynamic_alignment)()) {
    refuse("a function that aligns its stack above 16 bytes must preserve its frame pointer");
  }
  layout.cfa_register = target.sp;
  layout.cfa_offset =
      static_cast<std::int32_t>(frame.WEIR_ASMJIT(stackAdjustment, stack_adjustment)()) - offset;
  return layout;
}

// The general registers are stored upwards in pairs, the vectors above them, and then sp drops.
FrameLayout paired_layout(const Target& target, const asmjit::FuncFrame& frame) {
  FrameLayout layout{target.sp, 0, {}, {}};
  std::int32_t size = 0;
  for (const RegGroup group : {RegGroup::kGp, RegGroup::kVec}) {
    const bool is_fp = group == RegGroup::kVec;
    for (const std::uint8_t id :
         saved_in_order(frame, group, is_fp ? RegSet{} : RegSet{target.fp, target.link})) {
      if (!is_fp && Reg(id) == target.link) {
        layout.return_pc_offset = size;
      } else {
        layout.spills.push_back({id, is_fp, size});
      }
      size += 8;
    }
    size = (size + 15) & ~15;
  }
  for (FrameLayout::Spill& spill : layout.spills) spill.offset -= size;
  layout.return_pc_offset = layout.return_pc_offset.value() - size;
  layout.cfa_offset =
      static_cast<std::int32_t>(frame.WEIR_ASMJIT(stackAdjustment, stack_adjustment)()) + size;
  return layout;
}

// By now the function has read its own arguments. The register is no argument, and not the
// callee's.
void move_arguments_to_caller(asmjit::BaseCompiler& cc, const Target& target,
                              const FrameLayout& layout, std::uint32_t bytes) {
  namespace x86 = asmjit::x86;
  namespace arm = asmjit::a64;
  for (std::int32_t from = 0; from < static_cast<std::int32_t>(bytes); from += 8) {
    const std::int32_t to = layout.cfa_offset + from;
    if (target.isa == Isa::kX64) {
      check(cc.emit(x86::Inst::kIdMov, x86::r10, x86::ptr(x86::rsp, from)));
      check(cc.emit(x86::Inst::kIdMov, x86::ptr(x86::gpq(layout.cfa_register.id()), to), x86::r10));
    } else {
      check(cc.emit(arm::Inst::kIdLdr, arm::x17, arm::ptr(arm::sp, from)));
      check(cc.emit(arm::Inst::kIdStr, arm::x17, arm::ptr(arm::sp, to)));
    }
  }
}

}  // namespace

std::uint32_t stack_argument_bytes(const asmjit::FuncDetail& detail) {
  std::uint32_t bytes = 0;
  for (std::size_t i = 0; i < detail.WEIR_ASMJIT(argCount, arg_count)(); ++i) {
    if (detail.arg(i).WEIR_ASMJIT(isStack, is_stack)()) bytes += 8;
  }
  return bytes;
}

void place_stack_arguments(asmjit::FuncDetail& detail, std::int32_t first_offset) {
  std::int32_t offset = first_offset;
  for (std::size_t i = 0; i < detail.WEIR_ASMJIT(argCount, arg_count)(); ++i) {
    if (!detail.arg(i).WEIR_ASMJIT(isStack, is_stack)()) continue;
    detail.arg(i).WEIR_ASMJIT(setStackOffset, set_stack_offset)(offset);
    offset += 8;
  }
}

void prepare_frame(const asmjit::BaseCompiler& cc, const Target& target, asmjit::FuncNode& function,
                   const Liveness& liveness) {
  asmjit::FuncFrame& frame = function.frame();
  if (target.link.is_valid()) {
    frame.WEIR_ASMJIT(addDirtyRegs, add_dirty_regs)(RegGroup::kGp, RegSet{target.link}.mask());
    return let_calls_overwrite(target.link, function);
  }
  // To spill a wide vector asmjit aligns sp, which is then at no fixed distance from the caller's.
  const auto is_wide = [&](Reg reg) {
    const asmjit::VirtReg* virtual_register = compat::virtual_register(cc, reg);
    return virtual_register != nullptr && virtual_register->alignment() > 16;
  };
  if (std::ranges::any_of(liveness.registers(), is_wide)) {
    frame.WEIR_ASMJIT(setPreservedFP, set_preserved_fp)();
  }
}

FrameLayout compiled_layout(const Target& target, const asmjit::FuncFrame& frame) {
  return target.isa == Isa::kX64 ? pushed_layout(target, frame) : paired_layout(target, frame);
}

asmjit::BaseNode& make_tail_call(asmjit::BaseCompiler& cc, const Target& target,
                                 const asmjit::FuncFrame& frame, asmjit::InvokeNode& call) {
  namespace x86 = asmjit::x86;
  namespace arm = asmjit::a64;
  const bool is_x64 = target.isa == Isa::kX64;
  compat::emit_after(cc, call.prev());

  // The callee's address goes where the epilogue and the arguments leave it alone.
  asmjit::Operand callee = call.target();
  const bool is_direct = callee.WEIR_ASMJIT(isLabel, is_label)();
  if (!is_direct) {
    const compat::AnyReg holder = compat::gp(target.isa, Reg(is_x64 ? 11 : 16));
    check(is_x64 ? cc.emit(x86::Inst::kIdMov, holder, callee)
                 : cc.emit(arm::Inst::kIdMov, holder, callee));
    callee = holder;
  }

  move_arguments_to_caller(cc, target, compiled_layout(target, frame),
                           stack_argument_bytes(call.detail()));

  asmjit::BaseNode& before = *cc.cursor();
  check(cc.WEIR_ASMJIT(emitEpilog, emit_epilog)(frame));
  cc.WEIR_ASMJIT(removeNode, remove_node)(cc.cursor());  // the epilogue's return
  check(is_x64 ? cc.emit(x86::Inst::kIdJmp, callee)
               : cc.emit(is_direct ? arm::Inst::kIdB : arm::Inst::kIdBr, callee));
  cc.WEIR_ASMJIT(removeNode, remove_node)(&call);
  return before;
}

}  // namespace weir::detail
