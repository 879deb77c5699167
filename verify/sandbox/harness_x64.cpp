// The Machine's harness on x86-64.

#include <asmjit/x86.h>

#include <cstddef>
#include <cstring>

#include "jit/asmjit/compat.h"
#include "verify/sandbox/calling_convention.h"
#include "verify/sandbox/machine.h"

namespace weir::testing {
namespace {

namespace x86 = asmjit::x86;

class HarnessWriter {
 public:
  explicit HarnessWriter(MachineState& state) : state_(state) {
    code_.init(asmjit::Environment::host());
    code_.attach(&a_);
    const bool has_avx512 = __builtin_cpu_supports("avx512bw");
    harness_.vector_count = has_avx512 ? 32 : 16;
    harness_.vector_bytes = has_avx512 ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    harness_.mask_count = has_avx512 ? 8 : 0;
  }

  Harness write(std::uint64_t (*on_call)(void*), void* context) {
    write_enter();
    write_leave();
    write_gates(on_call, context);
    const asmjit::CodeBuffer& buffer = code_.WEIR_ASMJIT(textSection, text_section)()->buffer();
    harness_.bytes.assign(buffer.begin(), buffer.end());
    return harness_;
  }

 private:
  static constexpr std::array kCalleeSaved{3U, 5U, 12U, 13U, 14U, 15U};

  std::uint32_t here() const { return static_cast<std::uint32_t>(a_.offset()); }
  // A member of the state, whose address is in `base`.
  x86::Mem at(const void* member, const x86::Gp& base = x86::rax) const {
    return x86::ptr(base, static_cast<std::int32_t>(Address::of(member) - Address::of(&state_)));
  }
  void find_state(const x86::Gp& base = x86::rax) { a_.mov(base, Address::of(&state_).bits()); }
  void leave_avx() {
    if (harness_.vector_bytes > 16) a_.vzeroupper();
  }

  void move_vectors(const RegisterFile& file, bool is_load, const x86::Gp& base = x86::rax) {
    const auto move = [&](asmjit::InstId id, const asmjit::Operand& reg, const x86::Mem& mem) {
      is_load ? a_.emit(id, reg, mem) : a_.emit(id, mem, reg);
    };
    for (std::uint32_t i = 0; i < std::uint32_t(harness_.vector_count); ++i) {
      const x86::Mem mem = at(&file.vectors[i], base);
      if (harness_.vector_bytes == 64) move(x86::Inst::kIdVmovups, x86::zmm(i), mem);
      if (harness_.vector_bytes == 32) move(x86::Inst::kIdVmovups, x86::ymm(i), mem);
      if (harness_.vector_bytes == 16) move(x86::Inst::kIdMovups, x86::xmm(i), mem);
    }
    for (std::uint32_t i = 0; i < std::uint32_t(harness_.mask_count); ++i) {
      move(x86::Inst::kIdKmovq, x86::k(i), at(&file.masks[i], base));
    }
  }

  void write_enter() {
    harness_.enter = here();
    for (const std::uint32_t id : kCalleeSaved) a_.push(x86::gpq(id));
    find_state();
    a_.mov(at(&state_.native_sp), x86::rsp);
    move_vectors(state_.in, true);

    // No register is left for the target, so it waits on the new stack, far below the red zone.
    const x86::Mem target = x86::qword_ptr(x86::rsp, -1024);
    a_.mov(x86::rsp, at(&state_.in.general[4]));
    a_.mov(x86::rcx, at(&state_.target));
    a_.mov(target, x86::rcx);
    for (std::uint32_t id = 16; id-- > 0;) a_.mov(x86::gpq(id), at(&state_.in.general[id]));
    a_.jmp(target);
  }

  void write_leave() {
    harness_.leave = harness_.landing = here();
    a_.movabs(x86::ptr(Address::of(state_.out.general.data()).bits()), x86::rax);
    find_state();
    for (std::uint32_t id = 1; id < 16; ++id) a_.mov(at(&state_.out.general[id]), x86::gpq(id));
    move_vectors(state_.out, false);

    // The watchdog may send us here again, until native_sp is cleared.
    harness_.abandon = here();
    a_.bind(abandon_ = detail::compat::new_label(a_));
    find_state();
    a_.mov(x86::rsp, at(&state_.native_sp));
    a_.xor_(x86::ecx, x86::ecx);
    a_.mov(at(&state_.native_sp), x86::rcx);
    leave_avx();
    a_.cld();
    for (auto id = kCalleeSaved.rbegin(); id != kCalleeSaved.rend(); ++id) a_.pop(x86::gpq(*id));
    a_.ret();
  }

  void write_gates(std::uint64_t (*on_call)(void*), void* context) {
    const asmjit::Label shared = detail::compat::new_label(a_);
    for (std::size_t i = 0; i < harness_.gates.size(); ++i) {
      harness_.gates[i] = here();
      a_.mov(x86::ecx, i);
      a_.jmp(shared);
    }

    a_.bind(shared);
    find_state();
    a_.mov(at(&state_.call.gate), x86::rcx);
    for (std::size_t i = 0; i < state_.call.arguments.size(); ++i) {
      a_.mov(at(&state_.call.arguments[i]), x86::gpq(kSystemVAbi.arguments[i].id()));
    }
    a_.lea(x86::rcx, x86::ptr(x86::rsp, 8));
    a_.mov(at(&state_.call.sp), x86::rcx);

    // C++ runs on the thread's own stack, where the interpreter path already is.
    a_.push(x86::rbp);
    a_.mov(x86::rbp, x86::rsp);
    a_.mov(x86::rcx, at(&state_.native_sp));
    a_.test(x86::rcx, x86::rcx);
    a_.cmovnz(x86::rsp, x86::rcx);
    a_.and_(x86::rsp, -16);
    leave_avx();
    a_.mov(x86::rdi, Address::of(context).bits());
    a_.mov(x86::rax, Address::of(on_call).bits());
    a_.call(x86::rax);
    a_.leave();

    find_state(x86::r11);
    a_.mov(x86::rcx, at(&state_.stop, x86::r11));
    a_.test(x86::rcx, x86::rcx);
    a_.jnz(abandon_);
    move_vectors(state_.garbage, true, x86::r11);
    for (std::uint32_t id = 1; id <= 11; ++id) {
      if (!kSystemVAbi.caller_saved.contains(Reg(id))) continue;
      a_.mov(x86::gpq(id), at(&state_.garbage.general[id], x86::r11));
    }
    a_.ret();
  }

  MachineState& state_;
  Harness harness_;
  asmjit::CodeHolder code_;
  x86::Assembler a_;
  asmjit::Label abandon_;
};

}  // namespace

Harness build_harness(MachineState& state, std::uint64_t (*on_call)(void*), void* context) {
  return HarnessWriter(state).write(on_call, context);
}

std::vector<std::uint8_t> jump_to_harness(Address leave) {
  // jmp [rip]; .quad leave
  std::vector<std::uint8_t> bytes{0xff, 0x25, 0, 0, 0, 0};
  for (int i = 0; i < 8; ++i) bytes.push_back(static_cast<std::uint8_t>(leave.bits() >> 8 * i));
  return bytes;
}

}  // namespace weir::testing
