#include "jit/x64/calls.h"

#include "jit/x64/moves.h"
#include "jit/x64/vector_state.h"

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
  } else {
    // Through r11, which is no argument: the code can then be placed at any distance.
    if (!op.b.is_reg()) move(out_, kR11, op.b);
    out_.emit(mnemonic, reg(op.b.is_reg() ? op.b.reg : kR11));
  }
  place_mark(op);
}

void CallSelector::prologue(const FrameInfo& frame) {
  const FrameLayout layout = layout_of(frame, target());
  for (const FrameLayout::Spill& spill : layout.spills) {
    if (!spill.is_fp) out_.emit(Mnemonic::kPush, reg(Reg(spill.reg)));
  }
  adjust_sp(out_, -unpushed_bytes(frame));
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
  adjust_sp(out_, unpushed_bytes(frame));
  for (auto spill = layout.spills.rbegin(); spill != layout.spills.rend(); ++spill) {
    if (!spill->is_fp) out_.emit(Mnemonic::kPop, reg(Reg(spill->reg)));
  }
}

void CallSelector::enter_thunk(Saved saved) {
  out_.emit(Mnemonic::kPush, reg(kRbp));
  move(out_, kRbp, kRsp);
  for (std::uint32_t id = 16; id-- > 0;) {
    const bool own = Reg(id) == kRbp || Reg(id) == kRsp;
    out_.emit(Mnemonic::kPush, own ? mem({kRbp}) : reg(Reg(id)));
  }
  adjust_sp(out_, -kRecordBytes);
  save_vector_state(out_, saved);
}

void CallSelector::leave_thunk(Saved saved) {
  restore_vector_state(out_, saved);
  // The collector may have changed any word, so rbp's goes to where the last pop finds it.
  address(out_, kRsp, {kRbp, -kRegisterBytes});
  for (std::uint32_t id = 0; id < 16; id++) {
    const bool own = Reg(id) == kRbp || Reg(id) == kRsp;
    out_.emit(Mnemonic::kPop, own ? mem({kRbp}) : reg(Reg(id)));
  }
  out_.emit(Mnemonic::kPop, reg(kRbp));
  out_.emit(Mnemonic::kRet);
}

}  // namespace weir::detail::x64
