// Instruction selection for x86-64, shared by every assembler.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <memory>
#include <utility>

#include "jit/x64/calls.h"
#include "jit/x64/moves.h"
#include "stubs/inlining.h"

namespace weir::detail::x64 {

constexpr bool is_low_mask(std::uint64_t bits) { return (bits & (bits + 1)) == 0; }

bool needs_scratch(const Op& op);
// The register that the zero flag describes after `ops`, if any.
Reg zero_flag_after(std::span<const Op> ops);
// Whether `label` is bound among `following`, where a short jump is sure to reach it.
bool is_in_short_reach(Label label, std::span<const Op> following);

// Selector<Encoder> serves any assembler. Over a final encoder class it is faster: the encoder is
// inlined, and turning each Arg into the assembler's own operand folds away.
template <std::derived_from<Encoder> Out>
class Selector : public CallSelector {
 public:
  explicit Selector(std::unique_ptr<Out> encoder)
      : CallSelector(*encoder), out_(std::move(encoder)) {}

  WEIR_INLINE_CALLEES void lower(std::span<const Op> ops) override {
    for (const Op& op : ops) lower_one(op, {ops.data(), &op}, {&op + 1, ops.data() + ops.size()});
  }
  bool needs_scratch(const Op& op) const override { return x64::needs_scratch(op); }

 private:
  using enum Mnemonic;

  // In the order of Cond.
  static constexpr std::array kConditions = {
      Condition::kEqual, Condition::kNotEqual,     Condition::kBelow, Condition::kAboveOrEqual,
      Condition::kAbove, Condition::kBelowOrEqual, Condition::kLess,  Condition::kGreaterOrEqual,
      Condition::kEqual, Condition::kNotEqual};

  void lower_one(const Op& op, std::span<const Op> preceding, std::span<const Op> following) {
    // clang-format off
    switch (op.code) {
      case OpCode::kMove: return move(*out_, op.dst, op.b);
      case OpCode::kAddress: return address(*out_, op.dst, op.mem);
      // Every x86 load acquires and every store releases, and stores keep their order.
      case OpCode::kLoad:
      case OpCode::kLoadAcquire: return load(*out_, op.dst, op.mem, op.bytes);
      case OpCode::kLoadWord: return load_word(op);
      case OpCode::kStore:
      case OpCode::kStoreRelease: return store(*out_, op.mem, op.b, op.bytes);
      case OpCode::kStoreStoreFence: return;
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
        move(*out_, op.dst, op.b);
        return out_->emit(kXchg, mem(op.mem, op.bytes), reg(op.dst, op.bytes));

      case OpCode::kBind: return out_->bind(op.label);
      case OpCode::kJump:
        return out_->jump(Condition::kAlways, op.label, is_near(op.label, following));
      case OpCode::kBranch:
      case OpCode::kBranchMem:
        compare(op, preceding);
        return out_->jump(kConditions[static_cast<std::size_t>(op.cond)], op.label,
                          is_near(op.label, following));
      case OpCode::kTrap: return out_->emit(kUd2);

      case OpCode::kSlowCall:
      case OpCode::kCallRuntime: return call_thunk(op, static_cast<EntryId>(op.index));
      case OpCode::kCall: return transfer(kCall, op);
      case OpCode::kTailJump: return tail_jump(op);
      case OpCode::kReturn: return emit_return();
      case OpCode::kPrologue: return prologue(frame_of(op));
      case OpCode::kEpilogue: return epilogue(frame_of(op));
      case OpCode::kEnterThunk: return enter_thunk(static_cast<Saved>(op.index));
      case OpCode::kLeaveThunk: return leave_thunk(static_cast<Saved>(op.index));
      case OpCode::kMark: return place_mark(op);
    }
    // clang-format on
  }

  // ---- Arithmetic

  // The op's b, in its scratch register if no instruction can hold it.
  Arg source(const Op& op) {
    if (op.b.is_reg()) return reg(op.b.reg, op.bytes);
    if (op.bytes < 8 || fits_int32(op.b.imm)) return sized_imm(op.b.imm, op.bytes);
    move(*out_, op.scratch, op.b);
    return reg(op.scratch);
  }

  void commutative(Mnemonic mnemonic, const Op& op) {
    const bool wide = !op.b.is_reg() && !fits_int32(op.b.imm);
    if (op.dst != op.a && (wide || op.dst == op.b.reg)) {
      move(*out_, op.dst, op.b);
      return out_->emit(mnemonic, reg(op.dst), reg(op.a));
    }
    move(*out_, op.dst, op.a);
    out_->emit(mnemonic, reg(op.dst), source(op));
  }

  void add(const Op& op) {
    if (op.dst == op.a) return commutative(kAdd, op);
    if (op.b.is_reg()) return address(*out_, op.dst, {op.a, 0, op.b.reg});
    if (fits_int32(op.b.imm)) {
      return address(*out_, op.dst, {op.a, static_cast<std::int32_t>(op.b.imm)});
    }
    commutative(kAdd, op);
  }

  void subtract(const Op& op) {
    if (op.dst == op.a) return out_->emit(kSub, reg(op.dst), source(op));
    if (!op.b.is_reg()) return add({.dst = op.dst, .a = op.a, .b = 0 - op.b.imm});
    if (op.dst == op.b.reg) {
      out_->emit(kNeg, reg(op.dst));
      return out_->emit(kAdd, reg(op.dst), reg(op.a));
    }
    move(*out_, op.dst, op.a);
    out_->emit(kSub, reg(op.dst), reg(op.b.reg));
  }

  void multiply(const Op& op) {
    if (op.b.is_reg() || !fits_int32(op.b.imm)) return commutative(kImul, op);
    out_->emit(kImul, reg(op.dst), reg(op.a), imm(op.b.imm));
  }

  void bit_and(const Op& op) {
    if (op.b.is_reg() || fits_int32(op.b.imm) || !is_low_mask(op.b.imm)) {
      return commutative(kAnd, op);
    }
    const int high_bits = std::countl_zero(op.b.imm);
    if (high_bits == 32) return out_->emit(kMov, reg(op.dst, 4), reg(op.a, 4));
    if (op.dst != op.a) return commutative(kAnd, op);
    out_->emit(kShl, reg(op.dst), imm(high_bits));
    out_->emit(kShr, reg(op.dst), imm(high_bits));
  }

  void shift(Mnemonic mnemonic, const Op& op) {
    if (op.b.is_reg()) {
      // Multiplying by 1 << b needs neither rcx nor BMI2.
      move(*out_, op.scratch, 0);
      out_->emit(kBts, reg(op.scratch), reg(op.b.reg));
      return commutative(kImul, {.dst = op.dst, .a = op.a, .b = op.scratch});
    }
    const std::uint64_t bits = op.b.imm & 63;
    move(*out_, op.dst, op.a);
    if (bits != 0) out_->emit(mnemonic, reg(op.dst), imm(bits));
  }

  void compare_and_swap(const Op& op) {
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

  // ---- Branches and slow calls

  void compare(const Op& op, std::span<const Op> preceding) {
    const bool in_memory = op.code == OpCode::kBranchMem;
    Arg left = in_memory ? mem(op.mem, op.bytes) : reg(op.a, op.bytes);
    if (op.cond == Cond::kNoBits || op.cond == Cond::kAnyBits) {
      if (!op.b.is_reg() && op.b.imm < 0x80) left.bytes = 1;
      return out_->emit(kTest, left, source(op));
    }
    if (in_memory || op.b.is_reg() || op.b.imm != 0) return out_->emit(kCmp, left, source(op));

    // Against 0, `test` sets the same flags as `cmp`, and a shift has set the zero flag already.
    const bool only_zero_flag = op.cond == Cond::kEqual || op.cond == Cond::kNotEqual;
    if (!only_zero_flag || op.bytes != 8 || op.a != zero_flag_after(preceding)) {
      out_->emit(kTest, left, left);
    }
  }

  bool is_near(Label label, std::span<const Op> following) const {
    // A register allocator may put any amount of code between.
    return !out_->has_virtual_registers() && is_in_short_reach(label, following);
  }

  void move_sp_at_site(std::int32_t bytes) {
    if (bytes == 0) return;
    adjust_sp(*out_, bytes);
    if (notes_steps()) note_at(out_->position(), FrameStep::adjust(kRsp, bytes));
  }

  void call_thunk(const Op& op, EntryId entry) {
    move_sp_at_site(-site_bytes());
    store(*out_, {kRsp, SiteArea::kThread}, op.mem.base, 8);
    if (op.label.is_valid()) out_->load_address(kR11, op.label);
    if (argument_count(entry) > 0) {
      store(*out_, {kRsp, SiteArea::kFirst}, op.label.is_valid() ? kR11 : op.b, 8);
    }
    if (argument_count(entry) > 1) store(*out_, {kRsp, SiteArea::kSecond}, op.a, 8);
    if (entry == EntryId::kCopyingExitTrampoline) {
      store(*out_, {kRsp, SiteArea::kSecond}, op.mem.displacement, 8);
    }
    const Label callee = thunk(entry);
    out_->call(callee);
    note_selected_use(callee);
    place_mark(op);
    if (op.dst.is_valid()) load(*out_, op.dst, {kRsp, SiteArea::kFirst}, 8);
    move_sp_at_site(site_bytes());
  }

  std::unique_ptr<Out> out_;
};

extern template class Selector<Encoder>;

}  // namespace weir::detail::x64
