// Calls, frames and thunks on AArch64.
#include <algorithm>

#include "jit/a64/selector.h"
#include "stubs/stack_probes.h"

namespace weir::detail::a64 {
namespace {

constexpr std::int32_t kSavedRegisterBytes = 31 * 8;
constexpr std::int32_t kKeptVectorBytes = 8 * 8;
constexpr std::int32_t kBelowFpBytes = kSavedRegisterBytes + 24 + kKeptVectorBytes;  // see SiteArea
constexpr std::int32_t kVectorBytes = 32 * 16;
static_assert(kBelowFpBytes % 16 == 0);

constexpr Mem saved_word(std::uint32_t id) {
  return {kFp, 8 * static_cast<std::int32_t>(id) - kSavedRegisterBytes};
}

// In a thunk, the offset from the CFA of the pair that x29 points to.
constexpr std::int32_t kThunkPairOffset = -16;

// The part of a frame that sp drops by before the spills are stored: all, if stp reaches them then.
std::int32_t first_drop_bytes(const FrameInfo& frame) {
  return static_cast<std::int32_t>(frame.size_bytes <= 512 ? frame.size_bytes
                                                           : (frame.saved_bytes() + 15) & ~15U);
}

}  // namespace

std::int32_t Selector::site_bytes() const {
  return out_->has_virtual_registers() ? 0 : SiteArea::kBytes;
}

// Each instruction takes twelve bits, shifted by 0 or 12.
void Selector::adjust_sp(std::int32_t bytes) {
  for (const std::int32_t part : {bytes - bytes % 0x1000, bytes % 0x1000}) {
    if (part == 0) continue;
    add_constant(kSp, kSp, static_cast<std::uint64_t>(part), kIp0);
    note(FrameStep::adjust(kSp, part));
  }
}

// x16 holds the last sp, and the CFA is reckoned from it meanwhile.
void Selector::probe_in_loop(std::int32_t bytes) {
  add_constant(kIp0, kSp, static_cast<std::uint64_t>(-bytes), kIp0);
  note(FrameStep::rebase(kSp, kIp0, bytes));
  const Label next = out_->new_label();
  out_->bind(next);
  out_->emit(Mnemonic::kSub, reg(kSp), reg(kSp), imm(kProbeIntervalBytes));
  store({kSp}, 0, 8);
  move(kIp1, kSp);  // a plain cmp cannot read sp
  out_->emit(Mnemonic::kCmp, reg(kIp1), reg(kIp0));
  out_->branch(Condition::kNotEqual, next);
  note(FrameStep::rebase(kIp0, kSp, 0));
}

void Selector::grow_stack(std::int32_t bytes) {
  if (bytes <= kMaxUnprobedBytes) return adjust_sp(-bytes);
  if (bytes / kProbeIntervalBytes > kMaxUnrolledProbes) {
    probe_in_loop(bytes - bytes % kProbeIntervalBytes);
    bytes %= kProbeIntervalBytes;
  }
  for (; bytes > 0; bytes -= kProbeIntervalBytes) {
    adjust_sp(-std::min(bytes, kProbeIntervalBytes));
    store({kSp}, 0, 8);
  }
}

void Selector::emit_return() {
  out_->emit(Mnemonic::kRet, reg(kLr));
  note_exit();
}

void Selector::transfer(const Op& op) {
  const bool is_call = op.code == OpCode::kCall;
  if (op.label.is_valid()) {
    out_->emit(is_call ? Mnemonic::kBl : Mnemonic::kB, label(op.label));
    note_selected_use(op.label);
  } else {
    // Through a register: the code can then be placed at any distance.
    out_->emit(is_call ? Mnemonic::kBlr : Mnemonic::kBr, reg(in_register(op.b, kIp0)));
  }
  place_mark(op);
  if (!is_call) note_exit();
}

void Selector::call_thunk(const Op& op, EntryId entry) {
  adjust_sp(-site_bytes());
  if (op.label.is_valid()) {
    const Reg callee = scratch(kIp0);
    // adr reaches 1 MiB, so a label that may be farther is called through a branch beside it.
    const Label near = far_branches_ ? out_->new_label() : op.label;
    out_->emit(Mnemonic::kAdr, reg(callee), label(near));
    if (far_branches_) {
      const Label past = out_->new_label();
      out_->emit(Mnemonic::kB, label(past));
      out_->bind(near);
      out_->emit(Mnemonic::kB, label(op.label));
      out_->bind(past);
    }
    store({kSp, SiteArea::kFirst}, callee, 8);
  } else if (argument_count(entry) > 0) {
    store({kSp, SiteArea::kFirst}, op.b, 8);
  }
  if (argument_count(entry) > 1) store({kSp, SiteArea::kSecond}, op.a, 8);
  if (entry == EntryId::kCopyingExitTrampoline) {
    store({kSp, SiteArea::kSecond}, op.mem.displacement, 8);
  }
  store({kSp, SiteArea::kThread}, op.mem.base, 8);
  store({kSp, SiteArea::kLink}, kLr, 8);
  // A Compiler's function has always saved x30 itself.
  const bool notes_link = !out_->has_virtual_registers();
  if (notes_link) {
    note({.kind = FrameStep::Kind::kSaveLink, .bytes = SiteArea::kLink - SiteArea::kBytes});
  }
  out_->emit(Mnemonic::kBl, label(thunk(entry)));
  note_selected_use(thunk(entry));
  place_mark(op);
  load(kLr, {kSp, SiteArea::kLink}, 8);
  if (notes_link) note({.kind = FrameStep::Kind::kRestoreLink});
  if (op.dst.is_valid()) load(op.dst, {kSp, SiteArea::kFirst}, 8);
  adjust_sp(site_bytes());
}

// Saves or restores x30 and the spills, in pairs where two neighbours are of one kind.
void Selector::move_spills(const FrameInfo& frame, std::int32_t cfa_offset, bool is_save) {
  using enum Mnemonic;
  std::vector<FrameLayout::Spill> spills = layout_of(frame, target()).spills;
  spills.insert(spills.begin(), {static_cast<std::uint8_t>(kLr.id()), false, -8});
  const auto arg_of = [](const FrameLayout::Spill& spill) {
    return spill.is_fp ? vector(spill.reg, 8) : reg(Reg(spill.reg));
  };
  const auto note_moved = [&](const FrameLayout::Spill& spill) {
    note(is_save ? FrameStep::save(Reg(spill.reg), spill.offset, spill.is_fp)
                 : FrameStep::restore(Reg(spill.reg), spill.is_fp));
  };
  for (std::size_t i = 0; i < spills.size(); i++) {
    const FrameLayout::Spill& high = spills[i];
    if (i + 1 < spills.size() && spills[i + 1].is_fp == high.is_fp) {
      const FrameLayout::Spill& low = spills[++i];
      const Mnemonic pair =
          high.is_fp ? (is_save ? kStpVector : kLdpVector) : (is_save ? kStp : kLdp);
      out_->emit(pair, arg_of(low), arg_of(high), mem({kSp, cfa_offset + low.offset}));
      note_moved(low);
    } else {
      const Mnemonic one =
          high.is_fp ? (is_save ? kStrVector : kLdrVector) : (is_save ? kStr : kLdr);
      out_->emit(one, arg_of(high), mem({kSp, cfa_offset + high.offset}));
    }
    note_moved(high);
  }
}

void Selector::prologue(const FrameInfo& frame) {
  const std::int32_t first = first_drop_bytes(frame);
  note(FrameStep::enter());
  adjust_sp(-first);
  move_spills(frame, first, true);
  grow_stack(static_cast<std::int32_t>(frame.size_bytes) - first);
}

void Selector::epilogue(const FrameInfo& frame) {
  const std::int32_t first = first_drop_bytes(frame);
  adjust_sp(static_cast<std::int32_t>(frame.size_bytes) - first);
  move_spills(frame, first, false);
  adjust_sp(first);
}

// Up to x27, and the vectors. x16 and x17 are among them, since a register allocator uses those.
void Selector::move_thunk_state(Saved saved, bool is_save) {
  using enum Mnemonic;
  for (std::uint32_t id = saved == Saved::kForSwitch ? 18 : 0; id < 28; id += 2) {
    out_->emit(is_save ? kStp : kLdp, reg(Reg(id)), reg(Reg(id + 1)), mem(saved_word(id)));
  }
  for (std::uint32_t id = 0; saved >= Saved::kVectors && id < 32; id += 2) {
    out_->emit(is_save ? kStpVector : kLdpVector, vector(id, 16), vector(id + 1, 16),
               mem({kSp, 16 * static_cast<std::int32_t>(id)}));
  }
}

void Selector::enter_thunk(Saved saved) {
  in_thunk_ = true;
  note(FrameStep::enter());
  adjust_sp(-16);
  out_->emit(Mnemonic::kStp, reg(kFp), reg(kLr), mem({kSp}));
  note(FrameStep::save(kFp, kThunkPairOffset));
  note(FrameStep::save(kLr, kThunkPairOffset + 8));
  move(kFp, kSp);
  note(FrameStep::rebase(kSp, kFp, 0));
  adjust_sp(-kBelowFpBytes - (saved >= Saved::kVectors ? kVectorBytes : 0));
  move_thunk_state(saved, true);
  // Only a landing pad reads these. The frames that it skips may have saved them anywhere.
  for (std::uint32_t i = 0; i < 8; i += 2) {
    out_->emit(Mnemonic::kStpVector, vector(8 + i, 8), vector(9 + i, 8),
               mem({kFp, 8 * static_cast<std::int32_t>(i) - kBelowFpBytes}));
  }
  load(kIp0, {kFp}, 8);
  out_->emit(Mnemonic::kStp, reg(Reg(28)), reg(kIp0), mem(saved_word(28)));
  for (std::uint32_t id = 0; id <= kFp.id(); id++) {
    if (!target().callee_saved.contains(Reg(id))) continue;
    note(FrameStep::save(Reg(id), kThunkPairOffset + saved_word(id).displacement));
  }
}

void Selector::leave_thunk(Saved saved) {
  // The collector may have changed any word, so x29's goes to where the last ldp finds it.
  out_->emit(Mnemonic::kLdp, reg(Reg(28)), reg(kIp0), mem(saved_word(28)));
  store({kFp}, kIp0, 8);
  note(FrameStep::save(kFp, kThunkPairOffset));
  move_thunk_state(saved, false);
  for (std::uint32_t id = 0; id < kFp.id(); id++) {
    if (target().callee_saved.contains(Reg(id))) note(FrameStep::restore(Reg(id)));
  }
  move(kSp, kFp);
  note(FrameStep::rebase(kFp, kSp, 0));
  out_->emit(Mnemonic::kLdp, reg(kFp), reg(kLr), mem({kSp}));
  note(FrameStep::restore(kFp));
  note(FrameStep::restore(kLr));
  adjust_sp(16);
  emit_return();
  in_thunk_ = false;
}

}  // namespace weir::detail::a64
