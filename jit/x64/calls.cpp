#include "jit/x64/calls.h"

#include <algorithm>

#include "jit/x64/moves.h"
#include "jit/x64/vector_state.h"
#include "stubs/stack_probes.h"

namespace weir::detail::x64 {
namespace {

constexpr Target kTarget = [] {
  Target target{traits_of(Isa::kX64)};
  target.arguments = {kRdi, kRsi, kRdx, kRcx};
  target.results = {kRax, kRdx};
  target.stub_result = kRax;
  target.stub_temps = {kR8, kR9, kR10, kR11};
  target.thunk_temps = {kRbx, kR12};
  target.min_displacement = INT32_MIN;
  target.max_displacement = INT32_MAX;
  return target;
}();

constexpr std::int32_t kRedZoneBytes = 128;
constexpr std::int32_t kRegisterBytes = 16 * 8;
constexpr std::int32_t kRecordBytes = 24;

// An empty REX. It gives a push, a pop or a return its second byte: see unwind_rows.h.
constexpr std::array<std::uint8_t, 1> kIdlePrefix = {0x40};

// In a thunk, as offsets from the CFA: the word that rbp points to, and a register's own.
constexpr std::int32_t kThunkFpOffset = -16;
constexpr std::int32_t thunk_offset_of(Reg saved) {
  return kThunkFpOffset - kRegisterBytes + 8 * static_cast<std::int32_t>(saved.id());
}

constexpr Mem thunk_word_of(Reg saved) { return {kRbp, thunk_offset_of(saved) - kThunkFpOffset}; }

// What lies below the pushed registers: the FP spills and the locals.
std::int32_t unpushed_bytes(const FrameInfo& frame) {
  return static_cast<std::int32_t>(frame.return_pc_offset()) - 8 * frame.core_spills.size();
}

}  // namespace

CallSelector::CallSelector(Encoder& encoder)
    : Backend(kTarget, encoder),
      out_(encoder),
      site_bytes_(encoder.has_virtual_registers() ? 0 : kRedZoneBytes + SiteArea::kBytes) {}

void CallSelector::transfer(Mnemonic mnemonic, const Op& op) {
  if (op.label.is_valid()) {
    mnemonic == Mnemonic::kCall ? out_.call(op.label)
                                : out_.jump(Condition::kAlways, op.label, false);
    note_selected_use(op.label);
  } else {
    // Through r11, which is no argument: the code can then be placed at any distance.
    if (!op.b.is_reg()) move(out_, kR11, op.b);
    out_.emit(mnemonic, reg(op.b.is_reg() ? op.b.reg : kR11));
  }
  place_mark(op);
}

void CallSelector::load_word(const Op& op) {
  out_.load_word(op.dst, op.label);
  note_selected_use(op.label);
}

void CallSelector::tail_jump(const Op& op) {
  transfer(Mnemonic::kJmp, op);
  note_exit();
}

void CallSelector::emit_return() {
  out_.embed(kIdlePrefix);
  out_.emit(Mnemonic::kRet);
  note_exit();
}

void CallSelector::move_sp(std::int32_t bytes) {
  if (bytes == 0) return;
  adjust_sp(out_, bytes);
  note(FrameStep::adjust(kRsp, bytes));
}

// For one that changes the unwind row.
void CallSelector::push_or_pop(Mnemonic mnemonic, Reg saved) {
  if (saved.id() < kR8.id()) out_.embed(kIdlePrefix);
  out_.emit(mnemonic, reg(saved));
}

// r11 holds the last sp, and the CFA is reckoned from it meanwhile. Its own value waits in the
// first new word.
void CallSelector::probe_in_loop(std::int32_t bytes) {
  store(out_, {kRsp, -8}, kR11, 8);
  address(out_, kR11, {kRsp, -bytes});
  note(FrameStep::rebase(kRsp, kR11, bytes));
  const Label next = out_.new_label();
  out_.bind(next);
  adjust_sp(out_, -kProbeIntervalBytes);
  out_.emit(Mnemonic::kTest, mem({kRsp}, 4), reg(kRax, 4));
  out_.emit(Mnemonic::kCmp, reg(kRsp), reg(kR11));
  out_.jump(Condition::kNotEqual, next, true);
  note(FrameStep::rebase(kR11, kRsp, 0));
  load(out_, kR11, {kRsp, bytes - 8}, 8);
}

void CallSelector::grow_stack(std::int32_t bytes) {
  if (bytes <= kMaxUnprobedBytes) return move_sp(-bytes);
  if (bytes / kProbeIntervalBytes > kMaxUnrolledProbes) {
    probe_in_loop(bytes - bytes % kProbeIntervalBytes);
    bytes %= kProbeIntervalBytes;
  }
  for (; bytes > 0; bytes -= kProbeIntervalBytes) {
    move_sp(-std::min(bytes, kProbeIntervalBytes));
    out_.emit(Mnemonic::kTest, mem({kRsp}, 4), reg(kRax, 4));
  }
}

void CallSelector::prologue(const FrameInfo& frame) {
  const FrameLayout layout = layout_of(frame, target());
  note(FrameStep::enter());
  for (const FrameLayout::Spill& spill : layout.spills) {
    if (spill.is_fp) continue;
    push_or_pop(Mnemonic::kPush, Reg(spill.reg));
    note(FrameStep::adjust(kRsp, -8));
    note(FrameStep::save(Reg(spill.reg), spill.offset));
  }
  grow_stack(unpushed_bytes(frame));
  for (const FrameLayout::Spill& spill : layout.spills) {
    if (!spill.is_fp) continue;
    out_.emit(Mnemonic::kMovsd, mem({kRsp, layout.cfa_offset + spill.offset}), xmm(spill.reg));
  }
}

void CallSelector::epilogue(const FrameInfo& frame) {
  const FrameLayout layout = layout_of(frame, target());
  for (const FrameLayout::Spill& spill : layout.spills) {
    if (!spill.is_fp) continue;
    out_.emit(Mnemonic::kMovsd, xmm(spill.reg), mem({kRsp, layout.cfa_offset + spill.offset}));
  }
  move_sp(unpushed_bytes(frame));
  for (auto spill = layout.spills.rbegin(); spill != layout.spills.rend(); ++spill) {
    if (spill->is_fp) continue;
    push_or_pop(Mnemonic::kPop, Reg(spill->reg));
    note(FrameStep::adjust(kRsp, 8));
    note(FrameStep::restore(Reg(spill->reg)));
  }
}

void CallSelector::push_registers() {
  for (std::uint32_t id = 16; id-- > 0;) {
    const bool own = Reg(id) == kRbp || Reg(id) == kRsp;
    out_.emit(Mnemonic::kPush, own ? mem({kRbp}) : reg(Reg(id)));
  }
  adjust_sp(out_, -kRecordBytes);
}

// rax is free, since a switch has no argument there.
void CallSelector::store_callee_saved() {
  adjust_sp(out_, -kRegisterBytes - kRecordBytes);
  load(out_, kRax, {kRbp}, 8);
  for (std::uint32_t id = 0; id < 16; id++) {
    if (kTarget.callee_saved.contains(Reg(id)))
      store(out_, thunk_word_of(Reg(id)), Reg(id) == kRbp ? kRax : Reg(id), 8);
  }
}

// A processor predicts that `ret` goes back to the last `call`, which was on another stack. It
// predicts a jump from history. For unwinders, the return address stays in the red zone.
void CallSelector::leave_switch_thunk() {
  for (std::uint32_t id = 0; id < 16; id++) {
    if (!kTarget.callee_saved.contains(Reg(id)) || Reg(id) == kRbp) continue;
    load(out_, Reg(id), thunk_word_of(Reg(id)), 8);
    note(FrameStep::restore(Reg(id)));
  }
  load(out_, kR11, thunk_word_of(kRbp), 8);
  address(out_, kRsp, {kRbp, 8});
  note(FrameStep::rebase(kRbp, kRsp, -8));
  move(out_, kRbp, kR11);
  note(FrameStep::restore(kRbp));
  push_or_pop(Mnemonic::kPop, kR11);
  note(FrameStep::adjust(kRsp, 8));
  out_.emit(Mnemonic::kJmp, reg(kR11));
  note_exit();
}

void CallSelector::enter_thunk(Saved saved) {
  note(FrameStep::enter());
  push_or_pop(Mnemonic::kPush, kRbp);
  note(FrameStep::adjust(kRsp, -8));
  note(FrameStep::save(kRbp, kThunkFpOffset));
  move(out_, kRbp, kRsp);
  note(FrameStep::rebase(kRsp, kRbp, 0));
  saved == Saved::kForSwitch ? store_callee_saved() : push_registers();
  // Only now, since none of them has changed yet.
  for (std::uint32_t id = 0; id < 16; id++) {
    if (kTarget.callee_saved.contains(Reg(id)))
      note(FrameStep::save(Reg(id), thunk_offset_of(Reg(id))));
  }
  save_vector_state(out_, saved);
}

void CallSelector::leave_thunk(Saved saved) {
  if (saved == Saved::kForSwitch) return leave_switch_thunk();
  restore_vector_state(out_, saved);
  // The collector may have changed any word, so rbp's goes to where the last pop finds it.
  address(out_, kRsp, {kRbp, -kRegisterBytes});
  for (std::uint32_t id = 0; id < 16; id++) {
    const Reg popped(id);
    if (popped == kRbp || popped == kRsp) {
      out_.emit(Mnemonic::kPop, mem({kRbp}));
      if (popped == kRbp) note(FrameStep::save(kRbp, kThunkFpOffset));
    } else if (kTarget.callee_saved.contains(popped)) {
      push_or_pop(Mnemonic::kPop, popped);
      note(FrameStep::restore(popped));
    } else {
      out_.emit(Mnemonic::kPop, reg(popped));
    }
  }
  push_or_pop(Mnemonic::kPop, kRbp);
  note(FrameStep::rebase(kRbp, kRsp, -8));
  note(FrameStep::restore(kRbp));
  emit_return();
}

}  // namespace weir::detail::x64
