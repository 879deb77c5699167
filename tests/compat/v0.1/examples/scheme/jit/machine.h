// The few instructions that the JIT needs besides Weir's, on virtual registers. machine_x64.cpp and
// machine_a64.cpp are the only files that know an instruction set.
#pragma once

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>
#include <asmjit/x86.h>

#include <cstdint>

namespace scheme {

#if defined(__aarch64__)
namespace isa = asmjit::a64;
#else
namespace isa = asmjit::x86;
#endif

using asmjit::Label;
using isa::Gp;

// Signed, except for the last two.
enum class Condition : std::uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kBelow,
  kAboveOrEqual,
};

// A function that gives a register has made a new one, and leaves its operands as they were.
class Machine {
 public:
  explicit Machine(asmjit::CodeHolder& holder) : cc_(&holder) {}

  asmjit::BaseCompiler& compiler() { return cc_; }
  Gp new_register() { return cc_.newIntPtr(); }
  Label new_label() { return cc_.newLabel(); }
  void bind(const Label& label) { cc_.bind(label); }

  void move(const Gp& to, const Gp& from) { cc_.mov(to, from); }
  void move(const Gp& to, std::uint64_t bits) { cc_.mov(to, bits); }
  Gp word(std::uint64_t bits) {
    const Gp result = new_register();
    move(result, bits);
    return result;
  }
  Gp stack_pointer();

  // For plain data only. Whatever may be a reference goes through Weir.
  Gp load(const Gp& base, std::int32_t offset);
  void store(const Gp& base, std::int32_t offset, const Gp& word);

  Gp bit_and(const Gp& word, std::uint32_t mask);
  Gp shift_right(const Gp& word, int bits);  // keeps the sign
  Gp add(const Gp& a, const Gp& b, const Label& overflow);
  Gp subtract(const Gp& a, const Gp& b, const Label& overflow);
  Gp multiply(const Gp& a, const Gp& b, const Label& overflow);

  void jump(const Label& target);
  // `b` is a register, or a number below 4096.
  void branch(const Gp& a, Condition condition, const auto& b, const Label& target) {
    cc_.cmp(a, b);
    branch_on_flags(condition, target);
  }

 private:
  void branch_on_flags(Condition condition, const Label& target);

  isa::Compiler cc_;
};

}  // namespace scheme
