#include "verify/sandbox/machine.h"

#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "verify/random.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/error.h"

namespace weir::testing {
namespace {

constexpr std::uint64_t kStackGuardBytes = 64 << 10;
constexpr std::uint64_t kStackBytes = 256 << 10;
constexpr std::uint64_t kStackMappingBytes = kStackBytes + 2 * kStackGuardBytes;

Address map_stack() {
  void* const mapping =
      mmap(nullptr, kStackMappingBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Address stack = Address::of(mapping) + kStackGuardBytes;
  if (mapping == MAP_FAILED || mprotect(stack.as<void>(), kStackBytes, PROT_READ | PROT_WRITE)) {
    throw Error("the checker cannot map a stack", Error::Kind::kSystem);
  }
  return stack;
}

void scramble(RegisterFile& registers, Random random) {
  for (std::uint64_t& bits : registers.general) bits = random.bits();
  for (std::uint64_t& bits : registers.masks) bits = random.bits();
  for (auto& vector : registers.vectors) {
    for (std::uint8_t& byte : vector) byte = static_cast<std::uint8_t>(random.bits());
  }
}

}  // namespace

Machine::Machine()
    : harness_(build_harness(state_, &on_call, this)),
      code_(load_bare(harness_.bytes)),
      stack_(map_stack()) {
  state_.abandon = code_.start() + harness_.abandon;
  scramble(state_.in, Random(1));
  scramble(state_.garbage, Random(2));
}

Machine::~Machine() { munmap((stack_ - kStackGuardBytes).as<void>(), kStackMappingBytes); }

void Machine::set_handler(std::function<std::uint64_t(const NativeCall&)> handler) {
  handler_ = std::move(handler);
}

std::vector<std::uint8_t> Machine::epilogue() const {
  return jump_to_harness(code_.start() + harness_.leave);
}

Address Machine::stack_top() const { return stack_ + (kStackBytes - 1024); }

bool Machine::is_on_stack(Address address, std::uint64_t size_bytes) const {
  return address - stack_ <= kStackBytes - size_bytes;
}

std::uint64_t Machine::on_call(void* context) {
  Machine& machine = *static_cast<Machine*>(context);
  MachineState& state = machine.state_;
  state.is_in_gate = true;

  // Use the stack as a real callee would, below the return address and the gate's own word.
  constexpr std::uint64_t kFrameBytes = 256;
  if (const Address frame = state.call.sp - 16 - kFrameBytes;
      machine.is_on_stack(frame, kFrameBytes)) {
    std::memset(frame.as<void>(), 0xdb, kFrameBytes);
  }
  const std::uint64_t result = machine.handler_(state.call);
  if (state.stop != 0) state.ending = Ending::kStopped;

  state.is_in_gate = false;
  return result;
}

Ending Machine::jump(Address code) {
  state_.target = code;
  // AArch64 cannot jump far without a register.
  if (kHostIsa == Isa::kA64) state_.in.general[16] = code.bits();
  state_.ending = Ending::kFinished;
  state_.ticks = 0;
  code_.entry<void()>(harness_.enter)();
  state_.stop = 0;
  return state_.ending;
}

Ending Machine::call(Address code) {
  const Address landing = code_.start() + harness_.landing;
  if constexpr (kHostAbi.link.is_valid()) {
    state_.in.general[kHostAbi.link.id()] = landing.bits();
    return jump(code);
  }
  std::uint64_t& sp = state_.in.general[kHostAbi.sp.id()];
  sp -= 8;
  *Address(sp).as<Address>() = landing;
  const Ending ending = jump(code);
  sp += 8;
  return ending;
}

}  // namespace weir::testing
