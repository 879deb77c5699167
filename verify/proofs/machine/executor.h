// Runs machine code of either ISA on symbolic words, one instruction at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "verify/proofs/terms/term.h"
#include "weir/operands.h"

namespace weir::testing::proofs {

// The vector registers of a CPU. xsave and vzeroupper depend on them.
struct VectorUnit {
  int count = 0;
  int lanes = 0;       // of 64 bits, in each
  int mask_count = 0;  // AVX-512's k0 to k7

  // Those that this process's thunks are emitted for.
  static VectorUnit of(Isa isa);
};

// Each is one bit. One that the ISA leaves undefined is a new variable. One that is not modelled is
// no term, and an instruction that reads it is refused.
struct Flags {
  static Flags of(Term negative, Term zero, Term below, Term overflow);
  bool operator==(const Flags&) const = default;

  Term negative;
  Term zero;
  Term below;  // the carry on x86-64, and its inverse on AArch64
  Term overflow;

  // These follow from the others. After a comparison they are said of its operands, as in C++.
  Term less;
  Term greater;
  Term above;
};

struct Cpu {
  // Every register and flag is a variable, named after it with `prefix` in front.
  static Cpu unknown(Isa isa, const std::string& prefix = "");
  static Cpu unknown(Isa isa, const VectorUnit& unit, const std::string& prefix);

  Term& operator[](Reg reg) { return general.at(reg.id()); }
  Term operator[](Reg reg) const { return general.at(reg.id()); }
  Term& lane(int vector, int index) {
    return lanes.at(std::size_t(vector) * std::size_t(unit.lanes) + std::size_t(index));
  }

  VectorUnit unit;
  std::vector<Term> general;  // by hardware number, the stack pointer included
  std::vector<Term> lanes;    // of all vectors, the lowest first
  std::vector<Term> masks;
  std::vector<Term> x87;  // with MXCSR, as the first words of what fxsave writes; none on AArch64
  Flags flags;
  std::uint64_t pc = 0;  // an address

  Term reservation;             // the address of an exclusive load, until the next exclusive store
  int reservation_bytes = 0;    // and its size
  std::uint32_t undefined = 0;  // numbers the variables for undefined flags
};

enum class Order : std::uint8_t {
  kPlain,
  kAcquirePc,  // ldapr: unlike kAcquire, it may pass an earlier release
  kAcquire,
  kRelease,
};

enum class Atomicity : std::uint8_t {
  kNone,
  kExclusive,    // ldxr and stxr
  kInstruction,  // half of one instruction that reads and then writes, such as xchg or casal
};

// Little-endian, of 1, 2, 4 or 8 bytes. A vector moves as its lanes.
struct Access {
  Term address;
  int bytes = 8;
  Order order = Order::kPlain;  // always so on x86-64, whose order is implied
  Atomicity atomicity = Atomicity::kNone;
};

enum class Fence : std::uint8_t {
  kFull,    // mfence, dmb ish
  kStores,  // sfence, dmb ishst
  kLoads,   // lfence, dmb ishld
};

// All that lies outside the CPU. Any of these may throw, to abandon a run.
class Environment {
 public:
  virtual ~Environment() = default;

  // Values have the width of the access.
  virtual Term load(const Access& access) = 0;
  virtual void store(const Access& access, Term value) = 0;
  virtual void fence(Fence fence) = 0;
  // Whether a condition holds on this path. It is never a constant. Besides branches, a
  // compare-and-swap asks, and so does an access that must be aligned.
  virtual bool decide(Term condition) = 0;
  // An exclusive store may fail for no reason that the program can see.
  virtual bool exclusive_store_succeeds() = 0;
};

struct Step {
  enum class Kind : std::uint8_t {
    kNext,  // pc is in the code
    // The next three go to `target`, which is symbolic or outside the code. pc is not changed,
    // except that after kCall it is the return address. The call has pushed that, or set x30.
    kCall,
    kJump,
    kReturn,
    kTrap,     // ud2, int3, brk or udf
    kFault,    // a misaligned access, or the end of the code
    kRefused,  // an instruction that the executor does not know
  };

  Kind kind = Kind::kNext;
  Term target = {};
  std::string reason = {};  // of the last three, with the instruction and its offset
};

// Decodes each instruction once. Like a Term, it belongs to one thread.
class Executor {
 public:
  // `origin` is the address of bytes[0]. Code that reads its own bytes asks the Environment.
  Executor(Isa isa, std::span<const std::uint8_t> bytes, std::uint64_t origin);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  // Runs the instruction at cpu.pc. A branch over nothing but a vzeroupper runs with it as one, and
  // asks for no decision.
  Step step(Cpu& cpu, Environment& environment);

  // Of the instruction at `pc`: its mnemonic and kinds of operands, such as "add r64, m64".
  std::string form_at(std::uint64_t pc);
  // Of the same: as a listing shows it.
  std::string text_at(std::uint64_t pc);
  std::uint32_t size_at(std::uint64_t pc);

  // Every form that step() runs. It refuses all others.
  static std::vector<std::string> accepted_forms(Isa isa);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::testing::proofs
