#include <array>

#include "machine.h"

namespace scheme {

Gp Machine::stack_pointer() {
  const Gp result = new_register();
  cc_.mov(result, isa::sp);
  return result;
}

Gp Machine::load(const Gp& base, std::int32_t offset) {
  const Gp result = new_register();
  cc_.ldr(result, isa::ptr(base, offset));
  return result;
}

void Machine::store(const Gp& base, std::int32_t offset, const Gp& word) {
  cc_.str(word, isa::ptr(base, offset));
}

Gp Machine::bit_and(const Gp& word, std::uint32_t mask) {
  const Gp result = new_register();
  cc_.and_(result, word, mask);
  return result;
}

Gp Machine::shift_right(const Gp& word, int bits) {
  const Gp result = new_register();
  cc_.asr(result, word, bits);
  return result;
}

Gp Machine::add(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp result = new_register();
  cc_.adds(result, a, b);
  cc_.b_vs(overflow);
  return result;
}

Gp Machine::subtract(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp result = new_register();
  cc_.subs(result, a, b);
  cc_.b_vs(overflow);
  return result;
}

// The product fits if its high word only repeats the sign of its low word.
Gp Machine::multiply(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp low = new_register();
  const Gp high = new_register();
  cc_.mul(low, a, b);
  cc_.smulh(high, a, b);
  branch(high, Condition::kNotEqual, shift_right(low, 63), overflow);
  return low;
}

void Machine::jump(const Label& target) { cc_.b(target); }

void Machine::branch_on_flags(Condition condition, const Label& target) {
  using enum asmjit::arm::CondCode;
  constexpr std::array kCodes = {kEQ, kNE, kLT, kLE, kGT, kGE, kLO, kHS};
  cc_.b(kCodes[static_cast<std::size_t>(condition)], target);
}

}  // namespace scheme
