// What the executors of the two ISAs share: a decoded instruction, the table of accepted forms, and
// the context that an instruction runs in.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "verify/proofs/machine/executor.h"
#include "verify/report/capstone.h"

namespace weir::testing::proofs {

// In pairs: each odd one is the opposite of the one before it.
// clang-format off
enum class Condition : std::uint8_t {
  kOverflow, kNoOverflow, kBelow, kNotBelow, kEqual, kNotEqual, kAbove, kNotAbove,
  kNegative, kNotNegative, kLess, kNotLess, kGreater, kNotGreater, kAlways,
};
// clang-format on

enum class Shift : std::uint8_t { kLeft, kRight, kRightSigned };

// What is done to a register or an immediate before it is used: first an extension, then a shift.
struct Modifier {
  int from_width = 0;  // 0: no extension
  bool is_signed = false;
  Shift shift = Shift::kLeft;
  std::uint32_t amount = 0;
};

struct Argument {
  enum class Kind : std::uint8_t { kRegister, kVector, kImmediate, kMemory };
  enum class Writeback : std::uint8_t { kNone, kBefore, kAfter };

  Kind kind = Kind::kImmediate;
  int width = 64;
  Reg reg = {};              // or a base. None reads as zero
  Reg index = {};            // of an address
  Modifier modifier = {};    // of an address's index, or else of the argument itself
  std::uint64_t number = 0;  // an immediate, a displacement, or a branch's target
  Writeback writeback = Writeback::kNone;
};

class Execution;
using Semantics = void (*)(Execution&);

struct Decoded {
  std::string form;  // decides whether it is accepted, so it must show all that is unusual
  std::string text;
  std::uint32_t size_bytes = 0;
  std::vector<Argument> arguments = {};
  Condition condition = Condition::kAlways;
  bool is_locked = false;
  Order load_order = Order::kPlain;
  Order store_order = Order::kPlain;
  Semantics semantics = nullptr;  // none: refused

  // Starts the form with its mnemonic, as Capstone has it.
  static Decoded of(const cs_insn& instruction);
  // For bytes that are no instruction.
  static Decoded of_bytes(std::span<const std::uint8_t> bytes);
  void add(const Argument& argument, std::string_view kind);
};

class Forms {
 public:
  // Accepts each mnemonic with each shape in each size. Each list is divided by '|', and a size
  // takes the place of a shape's '#'.
  void accept(std::string_view mnemonics, std::string_view shapes, std::string_view sizes,
              Semantics semantics);

  const std::map<std::string, Semantics>& all() const { return semantics_; }

 private:
  std::map<std::string, Semantics> semantics_;
};

// Thrown to end an instruction with a trap, a fault or a refusal.
struct Halt {
  Step::Kind kind;
  std::string cause;
};

// One run of one instruction.
class Execution {
 public:
  Execution(const Decoded& instruction, Cpu& state, Environment& outside)
      : in(instruction), cpu(state), environment(outside) {}

  const Argument& operator[](std::size_t index) const { return in.arguments.at(index); }
  int width() const { return in.arguments.at(0).width; }
  std::uint64_t next_pc() const { return cpu.pc + in.size_bytes; }

  bool decide(Term condition);
  Term condition() const;  // the instruction's own
  Term undefined_flag();
  void require_alignment(Term address, int bytes);
  void go(Step::Kind kind, Term target) { transfer = {kind, target}; }

  // Between a vector's lowest lanes and memory.
  void load_lanes(int vector, int count, Term address);
  void store_lanes(int vector, int count, Term address);
  void clear_lanes_from(int vector, int first);

  const Decoded& in;
  Cpu& cpu;
  Environment& environment;
  Step transfer;
};

inline Term sign_of(Term value) { return extract(value, value.width() - 1, 1); }
Term shifted(Term value, Shift shift, Term count);
// `value` after `modifier`, with `width` bits.
Term modified(Term value, const Modifier& modifier, int width);

Flags flags_of_subtraction(Term a, Term b);
// An addition's carry counts as `below` on x86-64, and as the opposite on AArch64.
Flags flags_of_addition(Term a, Term b, Isa isa);
Flags flags_of_logic(Term result, Isa isa);

// Instructions that mean the same on both ISAs.
void do_nothing(Execution& x);
void trap(Execution& x);
void branch_on_flags(Execution& x);
template <Fence kFence>
void fence(Execution& x) {
  x.environment.fence(kFence);
}

namespace x64 {
Decoded decode(Capstone& capstone, std::span<const std::uint8_t> bytes, std::uint64_t pc);
// Mnemonics' endings, in the order of Condition.
inline constexpr std::string_view kConditionNames[] = {"o",  "no", "b",  "ae", "e",  "ne", "a",
                                                       "be", "s",  "ns", "l",  "ge", "g",  "le"};
Term address_of(Execution& x, const Argument& memory);
void accept_integer_forms(Forms& forms);
void accept_vector_forms(Forms& forms);
}  // namespace x64

namespace a64 {
Decoded decode(Capstone& capstone, std::span<const std::uint8_t> bytes, std::uint64_t pc);
Term read(const Execution& x, const Argument& argument, int width);
void write(Execution& x, const Argument& argument, Term value);
void accept_integer_forms(Forms& forms);
void accept_memory_forms(Forms& forms);
}  // namespace a64

}  // namespace weir::testing::proofs
