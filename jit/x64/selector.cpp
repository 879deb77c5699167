#include "jit/x64/selector.h"

#include <bit>
#include <utility>

namespace weir::detail::x64 {
namespace {

using enum Mnemonic;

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

// In the order of Cond.
constexpr std::array kConditions = {
    Condition::kEqual, Condition::kNotEqual,     Condition::kBelow, Condition::kAboveOrEqual,
    Condition::kAbove, Condition::kBelowOrEqual, Condition::kLess,  Condition::kGreaterOrEqual,
    Condition::kEqual, Condition::kNotEqual};

constexpr bool is_low_mask(std::uint64_t bits) { return (bits & (bits + 1)) == 0; }

// An immediate as an instruction of `bytes` takes it.
constexpr Arg sized_imm(std::uint64_t bits, std::uint8_t bytes) {
  const int unused = 64 - 8 * bytes;
  return imm(static_cast<std::int64_t>(bits << unused) >> unused);
}

// No op's instructions are longer than this. Those that this does not list count as too long.
int max_bytes(const Op& op) {
  const int wide = op.b.is_reg() || fits_int32(op.b.imm) ? 0 : 12;
  switch (op.code) {
    case OpCode::kBind:
    case OpCode::kMark:
    case OpCode::kStoreStoreFence:
      return 0;
    case OpCode::kMove:
    case OpCode::kAddress:
    case OpCode::kLoad:
    case OpCode::kAddMem:
    case OpCode::kShiftRight:
    case OpCode::kJump:
      return 10;
    case OpCode::kStore:
    case OpCode::kAdd:
    case OpCode::kSub:
    case OpCode::kAnd:
    case OpCode::kOr:
    case OpCode::kXor:
    case OpCode::kShiftLeft:
    case OpCode::kBranch:
      return 14 + wide;
    case OpCode::kBranchMem:
      return 18 + wide;
    default:
      return 128;
  }
}

}  // namespace

std::unique_ptr<Backend> make_backend(std::unique_ptr<Encoder> encoder) {
  return std::make_unique<Selector>(std::move(encoder));
}

Selector::Selector(std::unique_ptr<Encoder> encoder)
    : Backend(kTarget, *encoder), out_(std::move(encoder)) {}

bool Selector::needs_scratch(const Op& op) const {
  switch (op.code) {
    case OpCode::kShiftLeft:
      return op.b.is_reg();
    case OpCode::kAnd:
      return op.dst == op.a && !is_low_mask(op.b.imm);
    case OpCode::kAdd:
    case OpCode::kSub:
    case OpCode::kMul:
    case OpCode::kOr:
    case OpCode::kXor:
      return op.dst == op.a;
    case OpCode::kBranch:
    case OpCode::kBranchMem:
      return op.bytes == 8;
    default:
      return false;
  }
}

void Selector::lower(std::span<const Op> ops) {
  // The caller's own instructions may have come between.
  zero_flag_of_ = {};
  for (std::size_t i = 0; i < ops.size(); i++) lower_one(ops[i], ops.subspan(i + 1));
}

void Selector::lower_one(const Op& op, std::span<const Op> following) {
  if (op.code == OpCode::kMark) return place_mark(op);
  const Reg zero_flag_of = std::exchange(zero_flag_of_, Reg());

  // clang-format off
  switch (op.code) {
    case OpCode::kMove: return move(op.dst, op.b);
    case OpCode::kAddress: return address(op.dst, op.mem);
    // Every x86 load acquires and every store releases, and stores keep their order.
    case OpCode::kLoad:
    case OpCode::kLoadAcquire: return load(op.dst, op.mem, op.bytes);
    case OpCode::kStore:
    case OpCode::kStoreRelease: return store(op.mem, op.b, op.bytes);
    case OpCode::kStoreStoreFence:
    case OpCode::kMark: return;
    // Cheaper than mfence, and adding 0 leaves the red zone as it was.
    case OpCode::kStoreLoadFence: return out_->emit(kLockAdd, mem({kRsp, -64}, 4), imm(0));

    case OpCode::kAdd: return add(op);
    case OpCode::kSub: return subtract(op);
    case OpCode::kMul: return multiply(op);
    case OpCode::kAnd: return bit_and(op);
    case OpCode::kOr: return commutative(kOr, op);
    case OpCode::kXor: return commutative(kXor, op);
    case OpCode::kShiftLeft: return shift(kShl, op);
    case OpCode::kShiftRight: return shift(kShr, op);
    case OpCode::kAddMem: return out_->emit(kAdd, reg(op.dst), mem(op.mem));
    case OpCode::kCompareAndSwap: return compare_and_swap(op);
    case OpCode::kExchange:
      move(op.dst, op.b);
      return out_->emit(kXchg, mem(op.mem, op.bytes), reg(op.dst, op.bytes));

    case OpCode::kBind: return out_->bind(op.label);
    case OpCode::kJump:
      return out_->jump(Condition::kAlways, op.label, is_near(op.label, following));
    case OpCode::kBranch:
    case OpCode::kBranchMem:
      compare(op, zero_flag_of);
      return out_->jump(kConditions[static_cast<std::size_t>(op.cond)], op.label,
                        is_near(op.label, following));
    case OpCode::kTrap: return out_->emit(kUd2);

    case OpCode::kSlowCall: return call_thunk(op, static_cast<EntryId>(op.index));
    case OpCode::kCallRuntime: return call_thunk(op, EntryId::kExitTrampoline);
    case OpCode::kCall: return transfer(kCall, op);
    case OpCode::kTailJump: return transfer(kJmp, op);
    case OpCode::kReturn: return out_->emit(kRet);
    case OpCode::kPrologue: return prologue(frame_of(op));
    case OpCode::kEpilogue: return epilogue(frame_of(op));
    case OpCode::kEnterThunk: return enter_thunk(op.b.imm != 0);
    case OpCode::kLeaveThunk: return leave_thunk(op.b.imm != 0);
  }
  // clang-format on
}

// ---- Moves

void Selector::move(Reg dst, const Operand& src) {
  if (src.is_reg()) {
    if (dst != src.reg) out_->emit(kMov, reg(dst), reg(src.reg));
  } else if (src.imm == 0) {
    out_->emit(kXor, reg(dst, 4), reg(dst, 4));
  } else {
    out_->emit(kMov, reg(dst, src.imm >> 32 == 0 ? 4 : 8), imm(src.imm));
  }
}

void Selector::address(Reg dst, const Mem& place) {
  if (place.displacement == 0 && !place.index.is_valid()) return move(dst, place.base);
  out_->emit(kLea, reg(dst), mem(place));
}

void Selector::load(Reg dst, const Mem& place, std::uint8_t bytes) {
  out_->emit(bytes < 4 ? kMovzx : kMov, reg(dst, bytes == 8 ? 8 : 4), mem(place, bytes));
}

void Selector::store(const Mem& place, const Operand& src, std::uint8_t bytes) {
  if (src.is_reg()) return out_->emit(kMov, mem(place, bytes), reg(src.reg, bytes));
  if (bytes < 8 || fits_int32(src.imm)) {
    return out_->emit(kMov, mem(place, bytes), sized_imm(src.imm, bytes));
  }
  Mem upper = place;
  upper.displacement += 4;
  store(place, src.imm, 4);
  store(upper, src.imm >> 32, 4);
}

// ---- Arithmetic

// The op's b, in its scratch register if no instruction can hold it.
Arg Selector::source(const Op& op) {
  if (op.b.is_reg()) return reg(op.b.reg, op.bytes);
  if (op.bytes < 8 || fits_int32(op.b.imm)) return sized_imm(op.b.imm, op.bytes);
  move(op.scratch, op.b);
  return reg(op.scratch);
}

void Selector::commutative(Mnemonic mnemonic, const Op& op) {
  const bool wide = !op.b.is_reg() && !fits_int32(op.b.imm);
  if (op.dst != op.a && (wide || op.dst == op.b.reg)) {
    move(op.dst, op.b);
    return out_->emit(mnemonic, reg(op.dst), reg(op.a));
  }
  move(op.dst, op.a);
  out_->emit(mnemonic, reg(op.dst), source(op));
}

void Selector::add(const Op& op) {
  if (op.dst == op.a) return commutative(kAdd, op);
  if (op.b.is_reg()) return address(op.dst, {op.a, 0, op.b.reg});
  if (fits_int32(op.b.imm)) return address(op.dst, {op.a, static_cast<std::int32_t>(op.b.imm)});
  commutative(kAdd, op);
}

void Selector::subtract(const Op& op) {
  if (op.dst == op.a) return out_->emit(kSub, reg(op.dst), source(op));
  if (!op.b.is_reg()) return add({.dst = op.dst, .a = op.a, .b = 0 - op.b.imm});
  if (op.dst == op.b.reg) {
    out_->emit(kNeg, reg(op.dst));
    return out_->emit(kAdd, reg(op.dst), reg(op.a));
  }
  move(op.dst, op.a);
  out_->emit(kSub, reg(op.dst), reg(op.b.reg));
}

void Selector::multiply(const Op& op) {
  if (op.b.is_reg() || !fits_int32(op.b.imm)) return commutative(kImul, op);
  out_->emit(kImul, reg(op.dst), reg(op.a), imm(op.b.imm));
}

void Selector::bit_and(const Op& op) {
  if (op.b.is_reg() || fits_int32(op.b.imm) || !is_low_mask(op.b.imm)) return commutative(kAnd, op);
  const int high_bits = std::countl_zero(op.b.imm);
  if (high_bits == 32) return out_->emit(kMov, reg(op.dst, 4), reg(op.a, 4));
  if (op.dst != op.a) return commutative(kAnd, op);
  out_->emit(kShl, reg(op.dst), imm(high_bits));
  out_->emit(kShr, reg(op.dst), imm(high_bits));
}

void Selector::shift(Mnemonic mnemonic, const Op& op) {
  if (op.b.is_reg()) {
    // Multiplying by 1 << b needs neither rcx nor BMI2.
    move(op.scratch, 0);
    out_->emit(kBts, reg(op.scratch), reg(op.b.reg));
    return commutative(kImul, {.dst = op.dst, .a = op.a, .b = op.scratch});
  }
  const std::uint64_t bits = op.b.imm & 63;
  move(op.dst, op.a);
  if (bits == 0) return;
  out_->emit(mnemonic, reg(op.dst), imm(bits));
  zero_flag_of_ = op.dst;
}

void Selector::compare_and_swap(const Op& op) {
  out_->emit(kMov, reg(op.dst, op.bytes), reg(op.a, op.bytes));
  // cmpxchg compares with rax, so the result and rax trade places around it.
  const bool trade = !op.dst.is_virtual() && op.dst != kRax;
  const auto renamed = [&](Reg operand) { return trade && operand == kRax ? op.dst : operand; };
  Mem place = op.mem;
  place.base = renamed(place.base);
  place.index = renamed(place.index);

  if (trade) out_->emit(kXchg, reg(kRax), reg(op.dst));
  out_->emit(kLockCmpxchg, mem(place, op.bytes), reg(renamed(op.b.reg), op.bytes),
             reg(trade ? kRax : op.dst, op.bytes));
  if (trade) out_->emit(kXchg, reg(kRax), reg(op.dst));
}

// ---- Branches

void Selector::compare(const Op& op, Reg zero_flag_of) {
  const bool in_memory = op.code == OpCode::kBranchMem;
  Arg left = in_memory ? mem(op.mem, op.bytes) : reg(op.a, op.bytes);
  if (op.cond == Cond::kNoBits || op.cond == Cond::kAnyBits) {
    if (!op.b.is_reg() && op.b.imm < 0x80) left.bytes = 1;
    return out_->emit(kTest, left, source(op));
  }
  if (in_memory || op.b.is_reg() || op.b.imm != 0) return out_->emit(kCmp, left, source(op));

  // Against 0, `test` sets the same flags as `cmp`, and a shift has set the zero flag already.
  const bool only_zero_flag = op.cond == Cond::kEqual || op.cond == Cond::kNotEqual;
  if (!only_zero_flag || op.bytes != 8 || op.a != zero_flag_of) out_->emit(kTest, left, left);
}

bool Selector::is_near(Label label, std::span<const Op> following) const {
  // A register allocator may put any amount of code between.
  if (out_->has_virtual_registers()) return false;
  int distance = 0;
  for (const Op& op : following) {
    if (op.code == OpCode::kBind && op.label == label) return true;
    distance += max_bytes(op);
    if (distance > 127) break;
  }
  return false;
}

}  // namespace weir::detail::x64
