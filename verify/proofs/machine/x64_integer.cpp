// What x86-64's instructions on general registers do.
#include <functional>

#include "verify/proofs/machine/instruction.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs::x64 {
namespace {

constexpr Reg kAccumulator{0}, kStackPointer{4}, kFramePointer{5};

// ---- Operands

Access access_of(Execution& x, const Argument& memory) {
  return {address_of(x, memory), memory.width / 8, Order::kPlain,
          x.in.is_locked ? Atomicity::kInstruction : Atomicity::kNone};
}

// An immediate has the width of the first argument.
Term read(Execution& x, const Argument& argument) {
  if (argument.kind == Argument::Kind::kImmediate) return constant(argument.number, x.width());
  if (argument.kind == Argument::Kind::kMemory) return x.environment.load(access_of(x, argument));
  return extract(x.cpu[argument.reg], 0, argument.width);
}

// A write of 32 bits clears the rest of the register, and a narrower one keeps it.
void write(Execution& x, Reg reg, Term value) {
  const int width = value.width();
  x.cpu[reg] =
      width >= 32 ? zero_extend(value, 64) : concat(extract(x.cpu[reg], width, 64 - width), value);
}

void write(Execution& x, const Argument& argument, Term value) {
  if (argument.kind == Argument::Kind::kMemory)
    return x.environment.store(access_of(x, argument), value);
  write(x, argument.reg, value);
}

// ---- Moves

void move(Execution& x) { write(x, x[0], zero_extend(read(x, x[1]), x.width())); }
void move_signed(Execution& x) { write(x, x[0], sign_extend(read(x, x[1]), x.width())); }
void load_address(Execution& x) { write(x, x[0], extract(address_of(x, x[1]), 0, x.width())); }
void set_if(Execution& x) { write(x, x[0], zero_extend(x.condition(), 8)); }
void move_if(Execution& x) { write(x, x[0], select(x.condition(), read(x, x[1]), read(x, x[0]))); }
void extend_accumulator(Execution& x) {
  write(x, kAccumulator, sign_extend(extract(x.cpu[kAccumulator], 0, 32), 64));
}

// ---- Arithmetic

enum class Result : std::uint8_t { kWritten, kDropped };

void add(Execution& x) {
  const Term a = read(x, x[0]);
  const Term b = read(x, x[1]);
  x.cpu.flags = flags_of_addition(a, b, Isa::kX64);
  write(x, x[0], a + b);
}

template <Result kResult>
void subtract(Execution& x) {
  const Term a = read(x, x[0]);
  const Term b = read(x, x[1]);
  x.cpu.flags = flags_of_subtraction(a, b);
  if (kResult == Result::kWritten) write(x, x[0], a - b);
}

template <class Operation, Result kResult = Result::kWritten>
void logic(Execution& x) {
  const Term result = Operation()(read(x, x[0]), read(x, x[1]));
  x.cpu.flags = flags_of_logic(result, Isa::kX64);
  if (kResult == Result::kWritten) write(x, x[0], result);
}

// inc and dec keep the carry.
template <int kBy>
void count(Execution& x) {
  const Term a = read(x, x[0]);
  const Term by = constant(static_cast<std::uint64_t>(kBy), x.width());
  const Flags sum = flags_of_addition(a, by, Isa::kX64);
  x.cpu.flags = Flags::of(sum.negative, sum.zero, x.cpu.flags.below, sum.overflow);
  write(x, x[0], a + by);
}

void negate(Execution& x) {
  const Term zero = constant(0, x.width());
  const Term a = read(x, x[0]);
  x.cpu.flags = flags_of_subtraction(zero, a);
  write(x, x[0], zero - a);
}

void invert(Execution& x) { write(x, x[0], ~read(x, x[0])); }

// The carry and the overflow would need a product of 128 bits.
void multiply(Execution& x) {
  const std::size_t last = x.in.arguments.size() - 1;
  write(x, x[0], read(x, x[last - 1]) * read(x, x[last]));
  const Term negative = x.undefined_flag();
  x.cpu.flags = Flags::of(negative, x.undefined_flag(), {}, {});
}

Term bit_number(Execution& x) {
  return zero_extend(read(x, x[1]), x.width()) & static_cast<std::uint64_t>(x.width() - 1);
}

// A count of 0 changes no flag. The overflow is defined only for a count of 1.
template <Shift kShift>
void shift(Execution& x) {
  const Term a = read(x, x[0]);
  const Term by = bit_number(x);
  const Term result = shifted(a, kShift, by);
  const Term almost = shifted(a, kShift, by - 1);
  const Term carry = kShift == Shift::kLeft ? sign_of(almost) : extract(almost, 0, 1);
  const Term overflow = select(equal(by, 1), sign_of(a) ^ sign_of(result), x.undefined_flag());

  const auto unless_zero = [is_zero = equal(by, 0)](Term old, Term changed) {
    if (is_zero.value() == 0) return changed;
    return old.is_valid() ? select(is_zero, old, changed) : old;
  };
  const Flags old = x.cpu.flags;
  x.cpu.flags =
      Flags::of(unless_zero(old.negative, sign_of(result)), unless_zero(old.zero, equal(result, 0)),
                unless_zero(old.below, carry), unless_zero(old.overflow, overflow));
  write(x, x[0], result);
}

// Returns the first argument, and the bit. Intel keeps the zero flag, but AMD leaves it undefined.
std::pair<Term, Term> test_bit(Execution& x) {
  const Term a = read(x, x[0]);
  const Term number = bit_number(x);
  const Term negative = x.undefined_flag();
  const Term zero = x.undefined_flag();
  x.cpu.flags = Flags::of(negative, zero, extract(a >> number, 0, 1), x.undefined_flag());
  return {a, constant(1, x.width()) << number};
}

template <bool kValue>
void test_and_set_bit(Execution& x) {
  const auto [a, bit] = test_bit(x);
  write(x, x[0], kValue ? a | bit : a & ~bit);
}

// ---- Exchanges

void exchange_registers(Execution& x) {
  const Term a = read(x, x[0]);
  write(x, x[0], read(x, x[1]));
  write(x, x[1], a);
}

// It is locked with or without the prefix.
void exchange_with_memory(Execution& x) {
  Access access = access_of(x, x[0]);
  access.atomicity = Atomicity::kInstruction;
  const Term old = x.environment.load(access);
  x.environment.store(access, read(x, x[1]));
  write(x, x[1], old);
}

void exchange_and_add(Execution& x) {
  const Term old = read(x, x[0]);
  const Term addend = read(x, x[1]);
  x.cpu.flags = flags_of_addition(old, addend, Isa::kX64);
  write(x, x[0], old + addend);
  write(x, x[1], old);
}

// One that fails writes the old value back. No thread can see that if it is locked.
void compare_and_exchange(Execution& x) {
  const Term old = read(x, x[0]);
  x.cpu.flags = flags_of_subtraction(extract(x.cpu[kAccumulator], 0, x.width()), old);
  if (x.decide(x.cpu.flags.zero)) return write(x, x[0], read(x, x[1]));
  if (!x.in.is_locked) write(x, x[0], old);
  write(x, kAccumulator, old);
}

// ---- The stack, and control

void push_word(Execution& x, Term value) {
  x.cpu[kStackPointer] = x.cpu[kStackPointer] - 8;
  x.environment.store({x.cpu[kStackPointer]}, value);
}

Term pop_word(Execution& x) {
  const Term value = x.environment.load({x.cpu[kStackPointer]});
  x.cpu[kStackPointer] = x.cpu[kStackPointer] + 8;
  return value;
}

void push(Execution& x) { push_word(x, read(x, x[0])); }
void pop(Execution& x) { write(x, x[0], pop_word(x)); }
void jump(Execution& x) { x.go(Step::Kind::kJump, read(x, x[0])); }
void return_to_caller(Execution& x) { x.go(Step::Kind::kReturn, pop_word(x)); }

void call(Execution& x) {
  x.go(Step::Kind::kCall, read(x, x[0]));
  push_word(x, constant(x.next_pc()));
}

void leave(Execution& x) {
  x.cpu[kStackPointer] = x.cpu[kFramePointer];
  x.cpu[kFramePointer] = pop_word(x);
}

}  // namespace

Term address_of(Execution& x, const Argument& memory) {
  Term address =
      memory.reg.is_valid() ? x.cpu[memory.reg] + memory.number : constant(memory.number);
  if (memory.index.is_valid())
    address = address + modified(x.cpu[memory.index], memory.modifier, 64);
  return address;
}

// rN is a general register of N bits, mN is memory, and i is an immediate or a branch's target.
void accept_integer_forms(Forms& forms) {
  constexpr std::string_view kAny = "8|16|32|64";
  constexpr std::string_view kWide = "32|64";
  constexpr std::string_view kBinary = "r#, r#|r#, m#|r#, i|m#, r#|m#, i";
  constexpr std::string_view kNarrowSource = "r#, r8|r#, m8|r#, r16|r#, m16";

  forms.accept("mov", kBinary, kAny, move);
  forms.accept("movabs", "r64, i", "", move);
  forms.accept("movzx", kNarrowSource, kWide, move);
  forms.accept("movsx", kNarrowSource, kWide, move_signed);
  forms.accept("movsxd", "r64, r32|r64, m32", "", move_signed);
  forms.accept("cdqe", "", "", extend_accumulator);
  forms.accept("lea", "r#, m", kWide, load_address);

  const auto accept_lockable = [&](const std::string& mnemonic, Semantics semantics) {
    forms.accept(mnemonic, kBinary, kAny, semantics);
    forms.accept("lock " + mnemonic, "m#, r#|m#, i", kAny, semantics);
  };
  accept_lockable("add", add);
  accept_lockable("sub", subtract<Result::kWritten>);
  accept_lockable("and", logic<std::bit_and<>>);
  accept_lockable("or", logic<std::bit_or<>>);
  accept_lockable("xor", logic<std::bit_xor<>>);
  forms.accept("cmp", kBinary, kAny, subtract<Result::kDropped>);
  forms.accept("test", "r#, r#|r#, i|m#, r#|m#, i", kAny, logic<std::bit_and<>, Result::kDropped>);
  forms.accept("inc", "r#|m#", kAny, count<1>);
  forms.accept("dec", "r#|m#", kAny, count<-1>);
  forms.accept("neg", "r#|m#", kAny, negate);
  forms.accept("not", "r#|m#", kAny, invert);
  forms.accept("imul", "r#, r#|r#, m#|r#, r#, i|r#, m#, i", kWide, multiply);
  forms.accept("shl", "r#, i|r#, r8", kWide, shift<Shift::kLeft>);
  forms.accept("shr", "r#, i|r#, r8", kWide, shift<Shift::kRight>);
  forms.accept("sar", "r#, i|r#, r8", kWide, shift<Shift::kRightSigned>);
  forms.accept("bt", "r#, r#|r#, i|m#, i", kWide, [](Execution& x) { test_bit(x); });
  forms.accept("bts", "r#, r#|r#, i", kWide, test_and_set_bit<true>);
  forms.accept("btr", "r#, r#|r#, i", kWide, test_and_set_bit<false>);

  forms.accept("xchg", "r#, r#", kWide, exchange_registers);
  forms.accept("xchg|lock xchg", "m#, r#", kAny, exchange_with_memory);
  forms.accept("lock xadd", "m#, r#", kAny, exchange_and_add);
  forms.accept("cmpxchg|lock cmpxchg", "m#, r#", kAny, compare_and_exchange);
  forms.accept("mfence", "", "", fence<Fence::kFull>);
  forms.accept("sfence", "", "", fence<Fence::kStores>);
  forms.accept("lfence", "", "", fence<Fence::kLoads>);

  for (const std::string_view name : kConditionNames) {
    forms.accept(detail::concat("j", name), "i", "", branch_on_flags);
    forms.accept(detail::concat("set", name), "r8", "", set_if);
    forms.accept(detail::concat("cmov", name), "r#, r#|r#, m#", kWide, move_if);
  }
  forms.accept("push", "r64|m64|i", "", push);
  forms.accept("pop", "r64|m64", "", pop);
  forms.accept("jmp", "r64|m64|i", "", jump);
  forms.accept("call", "r64|m64|i", "", call);
  forms.accept("ret", "", "", return_to_caller);
  forms.accept("leave", "", "", leave);
  forms.accept("ud2|int3", "", "", trap);
  forms.accept("nop|pause|endbr64", "", "", do_nothing);
  forms.accept("nop|prefetchw|prefetcht0|prefetchnta", "m", "", do_nothing);
}

}  // namespace weir::testing::proofs::x64
