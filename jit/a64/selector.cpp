// x17 is the scratch register for addresses, and x16 for data.
#include "jit/a64/selector.h"

#include <algorithm>
#include <bit>

namespace weir::detail::a64 {
namespace {

constexpr Target kA64Target = [] {
  Target target{traits_of(Isa::kA64)};
  target.arguments = {Reg(0), Reg(1), Reg(2), Reg(3)};
  target.results = {Reg(0), Reg(1)};
  target.stub_result = Reg(9);
  target.stub_temps = {Reg(10), Reg(11), Reg(12), Reg(13)};
  target.thunk_temps = {Reg(19), Reg(20)};
  target.min_displacement = -256;
  target.max_displacement = 4095;
  return target;
}();

// In the order of Cond.
constexpr std::array kConditionCodes = {
    Condition::kEqual,  Condition::kNotEqual,    Condition::kLower, Condition::kHigherOrSame,
    Condition::kHigher, Condition::kLowerOrSame, Condition::kLess,  Condition::kGreaterOrEqual,
    Condition::kEqual,  Condition::kNotEqual};

constexpr std::uint64_t kInnerShareable = 0xb;
constexpr std::uint64_t kInnerShareableStores = 0xa;

// Twelve bits, shifted by 0 or 12.
constexpr bool is_arithmetic_immediate(std::uint64_t number) {
  return number < 0x1000 || (number & ~std::uint64_t{0xfff000}) == 0;
}

// One rotated run of ones. The repeating patterns that the ISA also has never come up.
constexpr bool is_logical_immediate(std::uint64_t bits) {
  return std::popcount(bits ^ std::rotl(bits, 1)) == 2;
}

constexpr bool fits_offset(std::int32_t offset, std::uint8_t bytes) {
  return (offset >= -256 && offset < 256) ||
         (offset >= 0 && offset % bytes == 0 && offset / bytes < 4096);
}

constexpr std::uint8_t register_bytes(std::uint8_t bytes) { return bytes == 8 ? 8 : 4; }

// Whether the label of ops[at] is bound close by, where any branch reaches it.
bool is_bound_nearby(std::span<const Op> ops, std::size_t at) {
  constexpr std::size_t kWindow = 64;
  const std::size_t first = at - std::min(at, kWindow);
  return std::ranges::any_of(
      ops.subspan(first, std::min(2 * kWindow, ops.size() - first)),
      [&](const Op& op) { return op.code == OpCode::kBind && op.label == ops[at].label; });
}

}  // namespace

std::unique_ptr<Backend> make_backend(std::unique_ptr<Encoder> encoder, bool far_branches) {
  return std::make_unique<Selector>(std::move(encoder), far_branches);
}

Selector::Selector(std::unique_ptr<Encoder> encoder, bool far_branches)
    : Backend(kA64Target, *encoder), out_(std::move(encoder)), far_branches_(far_branches) {}

void Selector::lower(std::span<const Op> ops) {
  for (std::size_t i = 0; i < ops.size(); i++) {
    if (i + 1 < ops.size() && store_pair(ops[i], ops[i + 1])) {
      i++;
    } else {
      lower_one(ops[i], !far_branches_ || is_bound_nearby(ops, i));
    }
  }
}

void Selector::lower_one(const Op& op, bool is_local_branch) {
  using enum Mnemonic;
  const bool constant = !op.b.is_reg();
  // clang-format off
  switch (op.code) {
    case OpCode::kMove: return move(op.dst, op.b);
    case OpCode::kAddress: return address(op.dst, op.mem, kIp1);
    case OpCode::kLoad: return load(op.dst, op.mem, op.bytes);
    case OpCode::kLoadWord: return out_->emit(kLdr, reg(op.dst), label(op.label));
    case OpCode::kStore: return store(op.mem, op.b, op.bytes);
    case OpCode::kLoadAcquire: return out_->emit(kLdar, reg(op.dst, op.bytes), mem(bare(op.mem)));
    case OpCode::kStoreRelease: {
      const Mem place = bare(op.mem);
      return out_->emit(kStlr, reg(in_register(op.b, kIp0), op.bytes), mem(place));
    }
    case OpCode::kStoreStoreFence: return out_->emit(kDmb, imm(kInnerShareableStores));
    case OpCode::kStoreLoadFence: return out_->emit(kDmb, imm(kInnerShareable));

    case OpCode::kAdd:
      return constant ? add_constant(op.dst, op.a, op.b.imm, kIp0) : three_address(kAdd, op, false);
    case OpCode::kSub:
      return constant ? add_constant(op.dst, op.a, 0 - op.b.imm, kIp0)
                      : three_address(kSub, op, false);
    case OpCode::kMul: return three_address(kMul, op, false);
    case OpCode::kAnd: return three_address(kAnd, op, is_logical_immediate(op.b.imm));
    case OpCode::kOr: return three_address(kOrr, op, is_logical_immediate(op.b.imm));
    case OpCode::kXor: return three_address(kEor, op, is_logical_immediate(op.b.imm));
    case OpCode::kShiftLeft: return three_address(kLsl, op, op.b.imm < 64);
    case OpCode::kShiftRight: return three_address(kLsr, op, op.b.imm < 64);
    case OpCode::kAddMem: {
      const Reg addend = scratch(kIp0);
      load(addend, op.mem, 8);
      return out_->emit(kAdd, reg(op.dst), reg(op.dst), reg(addend));
    }
    case OpCode::kExchange:
    case OpCode::kCompareAndSwap: return atomic_update(op);

    case OpCode::kBind: return out_->bind(op.label);
    case OpCode::kMark: return place_mark(op);
    case OpCode::kJump: return out_->emit(kB, label(op.label));
    case OpCode::kBranch:
    case OpCode::kBranchMem: return branch(op, is_local_branch);
    case OpCode::kTrap: return out_->emit(kBrk, imm(0));

    case OpCode::kSlowCall:
    case OpCode::kCallRuntime: return call_thunk(op, static_cast<EntryId>(op.index));
    case OpCode::kCall:
    case OpCode::kTailJump: return transfer(op);
    case OpCode::kReturn: return emit_return();
    case OpCode::kPrologue: return prologue(frame_of(op));
    case OpCode::kEpilogue: return epilogue(frame_of(op));
    case OpCode::kEnterThunk: return enter_thunk(Saved{op.index});
    case OpCode::kLeaveThunk: return leave_thunk(Saved{op.index});
  }
  // clang-format on
}

// ---- Operands

Reg Selector::scratch(Reg hardware) {
  return out_->has_virtual_registers() && !in_thunk_ ? out_->new_virtual_register() : hardware;
}

// May be the zero register, which an add, a cmp or an address would read as sp.
Reg Selector::in_register(const Operand& operand, Reg hardware) {
  if (operand.is_reg()) return operand.reg;
  if (operand.imm == 0) return kZero;
  const Reg holder = scratch(hardware);
  move(holder, operand);
  return holder;
}

void Selector::move(Reg dst, const Operand& src) {
  if (dst != src.reg)
    out_->emit(Mnemonic::kMov, reg(dst), src.is_reg() ? reg(src.reg) : imm(src.imm));
}

void Selector::add_constant(Reg dst, Reg a, std::uint64_t number, Reg hardware) {
  if (number == 0) return move(dst, a);
  const bool negative = static_cast<std::int64_t>(number) < 0;
  const std::uint64_t magnitude = negative ? 0 - number : number;
  if (magnitude >> 24 == 0) {
    for (const std::uint64_t part : {magnitude & 0xfff000, magnitude & 0xfff}) {
      if (part == 0) continue;
      out_->emit(negative ? Mnemonic::kSub : Mnemonic::kAdd, reg(dst), reg(a), imm(part));
      a = dst;
    }
    return;
  }
  out_->emit(Mnemonic::kAdd, reg(dst), reg(a), reg(in_register(number, hardware)));
}

// Overwrites `hardware` too, which must not be `dst` if the place has an index.
void Selector::address(Reg dst, const Mem& place, Reg hardware) {
  Reg base = place.base;
  if (place.index.is_valid()) {
    // The shifted-register form cannot read sp.
    if (base == kSp) move(base = scratch(hardware), kSp);
    out_->emit(Mnemonic::kAdd, reg(dst), reg(base), reg(place.index), imm(place.shift));
    base = dst;
  }
  add_constant(dst, base, static_cast<std::uint64_t>(place.displacement), hardware);
}

// `place` as a plain base register. May overwrite both scratch registers.
Mem Selector::bare(const Mem& place) {
  if (place.displacement == 0 && !place.index.is_valid()) return place;
  const Reg base = scratch(kIp1);
  address(base, place, kIp0);
  return {base};
}

// `place` in a form that an access of `bytes` has. May overwrite both scratch registers.
Mem Selector::addressable(const Mem& place, std::uint8_t bytes) {
  if (!place.index.is_valid()) {
    if (fits_offset(place.displacement, bytes)) return place;
    return {place.base, 0, in_register(place.displacement, kIp1)};
  }
  if (place.displacement == 0 && (place.shift == 0 || 1 << place.shift == bytes)) return place;
  if (!fits_offset(place.displacement, bytes)) return bare(place);
  return {bare({place.base, 0, place.index, place.shift}).base, place.displacement};
}

// ---- Data

void Selector::load(Reg dst, const Mem& place, std::uint8_t bytes) {
  using enum Mnemonic;
  const Mnemonic mnemonic = bytes == 1 ? kLdrb : bytes == 2 ? kLdrh : kLdr;
  out_->emit(mnemonic, reg(dst, register_bytes(bytes)), mem(addressable(place, bytes)));
}

void Selector::store(const Mem& place, const Operand& src, std::uint8_t bytes) {
  using enum Mnemonic;
  const Mnemonic mnemonic = bytes == 1 ? kStrb : bytes == 2 ? kStrh : kStr;
  const Mem legal = addressable(place, bytes);
  out_->emit(mnemonic, reg(in_register(src, kIp0), register_bytes(bytes)), mem(legal));
}

// Two stores of neighbouring words become one stp.
bool Selector::store_pair(const Op& first, const Op& second) {
  const auto is_word_store = [](const Op& op) {
    return op.code == OpCode::kStore && op.bytes == 8 && !op.mem.index.is_valid();
  };
  const std::int32_t offset = first.mem.displacement;
  if (!is_word_store(first) || !is_word_store(second) || first.mem.base != second.mem.base ||
      offset < -512 || offset > 504 || offset % 8 != 0 || second.mem.displacement != offset + 8) {
    return false;
  }
  const Reg low = in_register(first.b, kIp0);
  const Reg high = in_register(second.b, kIp1);
  out_->emit(Mnemonic::kStp, reg(low), reg(high), mem(first.mem));
  return true;
}

void Selector::three_address(Mnemonic mnemonic, const Op& op, bool immediate_fits) {
  const bool inline_immediate = !op.b.is_reg() && immediate_fits;
  out_->emit(mnemonic, reg(op.dst), reg(op.a),
             inline_immediate ? imm(op.b.imm) : reg(in_register(op.b, kIp0)));
}

void Selector::atomic_update(const Op& op) {
  const Mem place = bare(op.mem);
  const Reg status = scratch(kIp0);
  const Label retry = out_->new_label();
  const Label done = out_->new_label();
  out_->bind(retry);
  out_->emit(Mnemonic::kLdaxr, reg(op.dst, op.bytes), mem(place));
  if (op.code == OpCode::kCompareAndSwap) {
    out_->emit(Mnemonic::kCmp, reg(op.dst, op.bytes), reg(op.a, op.bytes));
    out_->branch(Condition::kNotEqual, done);
  }
  out_->emit(Mnemonic::kStlxr, reg(status, 4), reg(op.b.reg, op.bytes), mem(place));
  out_->emit(Mnemonic::kCbnz, reg(status, 4), label(retry));
  out_->bind(done);
}

// ---- Branches

// Never tbz, whose 32 KiB would not reach many a cold path.
void Selector::branch_near(Reg a, Cond cond, const Op& op, Label target) {
  using enum Mnemonic;
  const std::uint8_t bytes = register_bytes(op.bytes);
  const bool constant = !op.b.is_reg();
  const std::uint64_t number = op.b.imm & (~std::uint64_t{0} >> (64 - 8 * op.bytes));
  const Arg left = reg(a, bytes);

  if (constant && number == 0 && (cond == Cond::kEqual || cond == Cond::kNotEqual)) {
    return out_->emit(cond == Cond::kEqual ? kCbz : kCbnz, left, label(target));
  }
  const bool bit_test = cond == Cond::kNoBits || cond == Cond::kAnyBits;
  const Mnemonic mnemonic = bit_test ? kTst : kCmp;
  if (!constant) {
    out_->emit(mnemonic, left, reg(op.b.reg, bytes));
  } else if (bit_test ? is_logical_immediate(number) && number != 0xffff'ffff
                      : is_arithmetic_immediate(number)) {
    out_->emit(mnemonic, left, imm(number));
  } else {
    out_->emit(mnemonic, left, reg(in_register(number, kIp1), bytes));
  }
  out_->branch(kConditionCodes[static_cast<std::size_t>(cond)], target);
}

void Selector::branch(const Op& op, bool is_local) {
  Reg a = op.a;
  if (op.code == OpCode::kBranchMem) load(a = scratch(kIp0), op.mem, op.bytes);
  if (is_local) return branch_near(a, op.cond, op, op.label);

  const Label not_taken = out_->new_label();
  branch_near(a, negate(op.cond), op, not_taken);
  out_->emit(Mnemonic::kB, label(op.label));
  out_->bind(not_taken);
}

}  // namespace weir::detail::a64
