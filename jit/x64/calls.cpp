#include "jit/x64/calls.h"

#include "jit/x64/moves.h"

namespace weir::detail::x64 {
namespace {

constexpr Target kTarget = {
    .isa = Isa::kX64,
    .register_count = 16,
    .sp = kRsp,
    .fp = kRbp,
    .link = {},
    .callee_saved = {kRbx, kRbp, kR12, kR13, kR14, kR15},
    .scratch = {},
    .arguments = {kRdi, kRsi, kRdx, kRcx},
    .results = {kRax, kRdx},
    .stub_result = kRax,
    .stub_temps = {kR8, kR9, kR10, kR11},
    .thunk_temps = {kRbx, kR12},
    .min_displacement = INT32_MIN,
    .max_displacement = INT32_MAX,
};

constexpr std::int32_t kRedZoneBytes = 128;
constexpr std::int32_t kRegisterBytes = 16 * 8;
constexpr std::int32_t kRecordBytes = 24;

// xsave's standard format, for x87, SSE, AVX and AVX-512.
constexpr std::uint32_t kXsaveComponents = 0xe7;
constexpr std::int32_t kXsaveLegacyBytes = 512;
constexpr std::int32_t kXsaveHeaderBytes = 64;
constexpr std::int32_t kXsaveBytes = 2688;

// As bytes, because xbyak has no xsave.
constexpr std::array<std::uint8_t, 5> kXsaveAtRsp = {0x48, 0x0f, 0xae, 0x24, 0x24};
constexpr std::array<std::uint8_t, 5> kXrstorAtRsp = {0x48, 0x0f, 0xae, 0x2c, 0x24};
constexpr std::array<std::uint8_t, 5> kFxsaveAtRsp = {0x48, 0x0f, 0xae, 0x04, 0x24};
constexpr std::array<std::uint8_t, 5> kFxrstorAtRsp = {0x48, 0x0f, 0xae, 0x0c, 0x24};
constexpr std::array<std::uint8_t, 3> kVzeroupper = {0xc5, 0xf8, 0x77};

// Without AVX there may be no xsave, and fxsave holds all there is.
bool has_avx() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx");
#else
  return true;
#endif
}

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

void CallSelector::select_vector_state() {
  move(out_, kRax, kXsaveComponents);
  move(out_, kRdx, 0);
}

void CallSelector::enter_thunk(bool with_vectors) {
  out_.emit(Mnemonic::kPush, reg(kRbp));
  move(out_, kRbp, kRsp);
  for (std::uint32_t id = 16; id-- > 0;) {
    const bool own = Reg(id) == kRbp || Reg(id) == kRsp;
    out_.emit(Mnemonic::kPush, own ? mem({kRbp}) : reg(Reg(id)));
  }
  adjust_sp(out_, -kRecordBytes);
  out_.emit(Mnemonic::kAnd, reg(kRsp), imm(with_vectors ? -64 : -16));
  if (!with_vectors) return;

  if (!has_avx()) {
    adjust_sp(out_, -kXsaveLegacyBytes);
    return out_.embed(kFxsaveAtRsp);
  }
  // xrstor faults unless the header's unused bytes are zero.
  select_vector_state();
  adjust_sp(out_, kXsaveLegacyBytes + kXsaveHeaderBytes - kXsaveBytes);
  for (int i = 0; i < kXsaveHeaderBytes / 8; i++) out_.emit(Mnemonic::kPush, reg(kRdx));
  adjust_sp(out_, -kXsaveLegacyBytes);
  out_.embed(kXsaveAtRsp);
  out_.embed(kVzeroupper);
}

void CallSelector::leave_thunk(bool with_vectors) {
  if (with_vectors) {
    if (has_avx()) select_vector_state();
    out_.embed(has_avx() ? kXrstorAtRsp : kFxrstorAtRsp);
  }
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
