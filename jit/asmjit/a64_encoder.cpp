#include <asmjit/arm/a64assembler.h>

#include "jit/asmjit/encoder.h"

namespace weir::detail {
namespace {

namespace arm = asmjit::a64;

// In the order of a64::Mnemonic. By id, because the method stlr() encodes STLLR.
constexpr std::array<asmjit::InstId, 37> kA64Instructions = {
    arm::Inst::kIdMov,   arm::Inst::kIdAdd,   arm::Inst::kIdSub,   arm::Inst::kIdMul,
    arm::Inst::kIdAnd,   arm::Inst::kIdOrr,   arm::Inst::kIdEor,   arm::Inst::kIdLsl,
    arm::Inst::kIdLsr,   arm::Inst::kIdCmp,   arm::Inst::kIdTst,   arm::Inst::kIdLdr,
    arm::Inst::kIdLdrb,  arm::Inst::kIdLdrh,  arm::Inst::kIdStr,   arm::Inst::kIdStrb,
    arm::Inst::kIdStrh,  arm::Inst::kIdLdp,   arm::Inst::kIdStp,   arm::Inst::kIdLdar,
    arm::Inst::kIdStlr,  arm::Inst::kIdLdaxr, arm::Inst::kIdStlxr, arm::Inst::kIdLdr_v,
    arm::Inst::kIdStr_v, arm::Inst::kIdLdp_v, arm::Inst::kIdStp_v, arm::Inst::kIdB,
    arm::Inst::kIdBl,    arm::Inst::kIdBr,    arm::Inst::kIdBlr,   arm::Inst::kIdRet,
    arm::Inst::kIdCbz,   arm::Inst::kIdCbnz,  arm::Inst::kIdAdr,   arm::Inst::kIdDmb,
    arm::Inst::kIdBrk};

asmjit::Operand arm_operand(const a64::Arg& arg) {
  using Kind = a64::Arg::Kind;
  const std::uint32_t id = arg.mem.base.id();
  switch (arg.kind) {
    case Kind::kReg:
      if (arg.bytes == 8) return arm::x(id);
      return arm::w(id);
    case Kind::kVector:
      if (arg.bytes == 8) return arm::d(id);
      return arm::v(id);
    case Kind::kMem:
      if (!arg.mem.index.is_valid()) return arm::ptr(arm::x(id), arg.mem.displacement);
      return arm::ptr(arm::x(id), arm::x(arg.mem.index.id()), arm::lsl(arg.mem.shift));
    case Kind::kImm:
      return asmjit::Imm(arg.imm);
    case Kind::kLabel:
      return to_asmjit(Label(arg.imm));
    case Kind::kNone:
      break;
  }
  return {};
}

}  // namespace

void AsmjitA64Encoder::emit(a64::Mnemonic mnemonic, const a64::Arg& a, const a64::Arg& b,
                            const a64::Arg& c, const a64::Arg& d) {
  a64::Arg first = a;
  // asmjit wants the status register spelt as wide as the data.
  if (mnemonic == a64::Mnemonic::kStlxr) first.bytes = b.bytes;
  // And a literal as a place in memory.
  const bool is_literal = mnemonic == a64::Mnemonic::kLdr && b.kind == a64::Arg::Kind::kLabel;
  const asmjit::Operand second =
      is_literal ? asmjit::Operand(arm::ptr(to_asmjit(Label(b.imm)))) : arm_operand(b);
  check(emitter_.emit(kA64Instructions[static_cast<std::size_t>(mnemonic)], arm_operand(first),
                      second, arm_operand(c), arm_operand(d)));
}

void AsmjitA64Encoder::branch(a64::Condition condition, Label label) {
  // asmjit numbers its conditions from AL and NA, two before the hardware's first.
  static_assert(static_cast<int>(asmjit::arm::CondCode::kEQ) == 2);
  const auto code = static_cast<asmjit::arm::CondCode>(static_cast<int>(condition) + 2);
  const asmjit::InstId id =
      asmjit::BaseInst::WEIR_ASMJIT(composeARMInstId, compose_arm_inst_id)(arm::Inst::kIdB, code);
  check(emitter_.emit(id, to_asmjit(label)));
}

}  // namespace weir::detail
