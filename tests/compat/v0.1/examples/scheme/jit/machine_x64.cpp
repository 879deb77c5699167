#include <array>

#include "machine.h"

namespace scheme {

Gp Machine::stack_pointer() {
  const Gp result = new_register();
  cc_.mov(result, isa::rsp);
  return result;
}

Gp Machine::load(const Gp& base, std::int32_t offset) {
  const Gp result = new_register();
  cc_.mov(result, isa::qword_ptr(base, offset));
  return result;
}

void Machine::store(const Gp& base, std::int32_t offset, const Gp& word) {
  cc_.mov(isa::qword_ptr(base, offset), word);
}

Gp Machine::bit_and(const Gp& word, std::uint32_t mask) {
  const Gp result = new_register();
  cc_.mov(result, word);
  cc_.and_(result, mask);
  return result;
}

Gp Machine::shift_right(const Gp& word, int bits) {
  const Gp result = new_register();
  cc_.mov(result, word);
  cc_.sar(result, bits);
  return result;
}

Gp Machine::add(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp result = new_register();
  cc_.mov(result, a);
  cc_.add(result, b);
  cc_.jo(overflow);
  return result;
}

Gp Machine::subtract(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp result = new_register();
  cc_.mov(result, a);
  cc_.sub(result, b);
  cc_.jo(overflow);
  return result;
}

Gp Machine::multiply(const Gp& a, const Gp& b, const Label& overflow) {
  const Gp result = new_register();
  cc_.mov(result, a);
  cc_.imul(result, b);
  cc_.jo(overflow);
  return result;
}

void Machine::jump(const Label& target) { cc_.jmp(target); }

void Machine::branch_on_flags(Condition condition, const Label& target) {
  using enum isa::CondCode;
  constexpr std::array kCodes = {kE, kNE, kL, kLE, kG, kGE, kB, kAE};
  cc_.j(kCodes[static_cast<std::size_t>(condition)], target);
}

}  // namespace scheme
