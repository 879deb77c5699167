#include "jit/asmjit/x64_encoder.h"

#include "jit/x64/selector.h"

namespace weir::detail {
namespace {

namespace x86 = asmjit::x86;

// In the order of x64::Mnemonic.
constexpr std::array<asmjit::InstId, 27> kX64Instructions = {
    x86::Inst::kIdMov,     x86::Inst::kIdMovzx,   x86::Inst::kIdLea,  x86::Inst::kIdAdd,
    x86::Inst::kIdSub,     x86::Inst::kIdAnd,     x86::Inst::kIdOr,   x86::Inst::kIdXor,
    x86::Inst::kIdImul,    x86::Inst::kIdNeg,     x86::Inst::kIdShl,  x86::Inst::kIdShr,
    x86::Inst::kIdBts,     x86::Inst::kIdCmp,     x86::Inst::kIdTest, x86::Inst::kIdXchg,
    x86::Inst::kIdCmpxchg, x86::Inst::kIdAdd,     x86::Inst::kIdPush, x86::Inst::kIdPop,
    x86::Inst::kIdCall,    x86::Inst::kIdJmp,     x86::Inst::kIdRet,  x86::Inst::kIdUd2,
    x86::Inst::kIdMovsd,   x86::Inst::kIdVmovaps, x86::Inst::kIdVorps};

WEIR_ALWAYS_INLINE asmjit::Operand x86_operand(const x64::Arg& arg) {
  using Kind = x64::Arg::Kind;
  const std::uint32_t id = arg.mem.base.id();
  switch (arg.kind) {
    case Kind::kReg:
      if (arg.bytes == 8) return x86::gpq(id);
      if (arg.bytes == 4) return x86::gpd(id);
      if (arg.bytes == 2) return x86::gpw(id);
      return x86::gpb(id);
    case Kind::kMem:
      if (!arg.mem.index.is_valid()) return x86::ptr(x86::gpq(id), arg.mem.displacement, arg.bytes);
      return x86::ptr(x86::gpq(id), x86::gpq(arg.mem.index.id()), arg.mem.shift,
                      arg.mem.displacement, arg.bytes);
    case Kind::kImm:
      return asmjit::Imm(arg.imm);
    case Kind::kXmm:
      return x86::xmm(id);
    case Kind::kYmm:
      return x86::ymm(id);
    case Kind::kNone:
      break;
  }
  return {};
}

constexpr std::array<asmjit::Operand, 3> kNoOperands{};

// _emit is what asmjit's emit() calls, after copying the operands once more.
WEIR_ALWAYS_INLINE void encode(asmjit::BaseEmitter& emitter, asmjit::InstId id,
                               const asmjit::Operand& a, const asmjit::Operand& b = kNoOperands[0],
                               const asmjit::Operand& c = kNoOperands[0]) {
  check(emitter._emit(id, a, b, c, kNoOperands.data()));
}

WEIR_ALWAYS_INLINE void encode(asmjit::BaseEmitter& emitter, x64::Mnemonic mnemonic,
                               const x64::Arg& a, const x64::Arg& b, const x64::Arg& c) {
  if (mnemonic == x64::Mnemonic::kLockCmpxchg || mnemonic == x64::Mnemonic::kLockAdd) {
    compat::add_options(emitter, asmjit::InstOptions::kX86_Lock);
  }
  const asmjit::InstId id = kX64Instructions[static_cast<std::size_t>(mnemonic)];
  if (c.kind == x64::Arg::Kind::kNone) return encode(emitter, id, x86_operand(a), x86_operand(b));
  encode(emitter, id, x86_operand(a), x86_operand(b), x86_operand(c));
}

class InlinedX64Encoder final : public AsmjitX64Encoder {
 public:
  using AsmjitX64Encoder::AsmjitX64Encoder;

  WEIR_ALWAYS_INLINE void emit(x64::Mnemonic mnemonic, const x64::Arg& a = {},
                               const x64::Arg& b = {}, const x64::Arg& c = {}) override {
    encode(emitter_, mnemonic, a, b, c);
  }
};

}  // namespace

std::unique_ptr<Backend> make_x64_backend(asmjit::BaseAssembler& assembler) {
  return std::make_unique<x64::Selector<InlinedX64Encoder>>(
      std::make_unique<InlinedX64Encoder>(assembler));
}

void AsmjitX64Encoder::emit(x64::Mnemonic mnemonic, const x64::Arg& a, const x64::Arg& b,
                            const x64::Arg& c) {
  encode(emitter_, mnemonic, a, b, c);
}

void AsmjitX64Encoder::jump(x64::Condition condition, Label label, bool is_near) {
  if (is_near) compat::add_options(emitter_, asmjit::InstOptions::kShortForm);
  const asmjit::InstId id = condition == x64::Condition::kAlways
                                ? x86::Inst::kIdJmp
                                : x86::Inst::WEIR_ASMJIT(jccFromCond, jcc_from_cond)(
                                      static_cast<x86::CondCode>(condition));
  encode(emitter_, id, to_asmjit(label));
}

void AsmjitX64Encoder::call(Label label) { encode(emitter_, x86::Inst::kIdCall, to_asmjit(label)); }

void AsmjitX64Encoder::load_address(Reg dst, Label label) {
  encode(emitter_, x86::Inst::kIdLea, x86::gpq(dst.id()), x86::ptr(to_asmjit(label)));
}

void AsmjitX64Encoder::load_word(Reg dst, Label label) {
  encode(emitter_, x86::Inst::kIdMov, x86::gpq(dst.id()), x86::qword_ptr(to_asmjit(label)));
}

}  // namespace weir::detail
