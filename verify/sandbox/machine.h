// Runs code with every register under our control, on a stack of its own, and survives its faults.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "weir/code.h"
#include "weir/operands.h"
#include "weir/value.h"

namespace weir::testing {

struct RegisterFile {
  static constexpr int kMaxVectorBytes = 64;

  std::array<std::uint64_t, 32> general{};  // by hardware number, the stack pointer included
  std::array<std::uint64_t, 8> masks{};     // AVX-512's k0 to k7
  std::array<std::array<std::uint8_t, kMaxVectorBytes>, 32> vectors{};
};

// What the code passed to a stand-in for a C function.
struct NativeCall {
  std::uint64_t gate = 0;
  std::array<std::uint64_t, 3> arguments{};
  Address sp;  // before any return address was pushed
};

enum class Ending : std::uint8_t { kFinished, kStopped, kFaulted, kTimedOut };

// The memory that the harness, the signal handlers and C++ share.
struct MachineState {
  RegisterFile in;
  RegisterFile out;
  RegisterFile garbage;  // what a gate leaves in the registers that a C function may change
  Address target;
  Address native_sp;  // not null while code runs
  NativeCall call;
  std::uint64_t stop = 0;  // makes the gate abandon the code

  Ending ending = Ending::kFinished;
  int signal = 0;
  Address fault_pc;
  Address fault_address;
  volatile int ticks = 0;  // of the watchdog, during this run
  volatile bool is_in_gate = false;
  Address abandon;  // code that returns from the run, whatever the registers hold
};

// The host's part: machine code that knows one MachineState by its address.
struct Harness {
  static constexpr int kGateCount = 9;

  std::vector<std::uint8_t> bytes;
  std::uint32_t enter = 0;    // void(): loads `in`, and jumps to `target`
  std::uint32_t leave = 0;    // saves `out`, and returns from `enter`
  std::uint32_t landing = 0;  // a return address that leads to `leave`
  std::uint32_t abandon = 0;
  std::array<std::uint32_t, kGateCount> gates{};  // each fills `call`, and calls on_call(context)

  int vector_count = 0;
  int vector_bytes = 0;
  int mask_count = 0;
};
Harness build_harness(MachineState& state, std::uint64_t (*on_call)(void*), void* context);
// Instructions that go to `leave` and lose no register.
std::vector<std::uint8_t> jump_to_harness(Address leave);

class Machine {
 public:
  Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  MachineState& state() { return state_; }
  const MachineState& state() const { return state_; }
  const Harness& harness() const { return harness_; }

  // A C function that asks the handler for its result, and then changes every register that the C
  // convention lets it change, and the stack below it. The handler must not allocate or throw.
  Address gate(int index) const { return code_.start() + harness_.gates.at(std::size_t(index)); }
  void set_handler(std::function<std::uint64_t(const NativeCall&)> handler);

  // What inline code ends with.
  std::vector<std::uint8_t> epilogue() const;
  // A 16-byte aligned stack pointer, with room on both sides.
  Address stack_top() const;
  bool is_on_stack(Address address, std::uint64_t size_bytes) const;

  // Both take the registers from state().in, and need a Containment. Code that is jumped to ends
  // with epilogue(), and code that is called returns.
  Ending jump(Address code);
  Ending call(Address code);

 private:
  static std::uint64_t on_call(void* context);

  MachineState state_;
  Harness harness_;
  Code code_;
  Address stack_;
  std::function<std::uint64_t(const NativeCall&)> handler_;
};

}  // namespace weir::testing
