// The Machine's harness on AArch64.

#include <asmjit/arm/a64assembler.h>
#include <asmjit/core.h>

#include <cstddef>
#include <cstring>

#include "jit/asmjit/compat.h"
#include "verify/sandbox/calling_convention.h"
#include "verify/sandbox/machine.h"

namespace weir::testing {
namespace {

namespace a64 = asmjit::a64;

// Leaves x16 and x17 on the stack, and the address that follows these words in x16.
constexpr std::array<std::uint32_t, 3> kJumpWords{
    0xa9bf'47f0,  // stp x16, x17, [sp, #-16]!
    0x5800'0050,  // ldr x16, .+8
    0xd61f'0200,  // br x16
};

class HarnessWriter {
 public:
  explicit HarnessWriter(MachineState& state) : state_(state) {
    code_.init(asmjit::Environment::host());
    code_.attach(&a_);
    harness_.vector_count = 32;
    harness_.vector_bytes = 16;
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
  static constexpr int kSavedBytes = 8 * (12 + 8);  // x19 to x30, and d8 to d15

  std::uint32_t here() const { return static_cast<std::uint32_t>(a_.offset()); }
  // A member of the state, whose address is in x16.
  asmjit::arm::Mem at(const void* member) const {
    return a64::ptr(a64::x16,
                    static_cast<std::int32_t>(Address::of(member) - Address::of(&state_)));
  }
  void find_state() { a_.mov(a64::x16, Address::of(&state_).bits()); }

  void move_callee_saved(asmjit::InstId id) {
    int offset = 0;
    for (std::uint32_t i = 19; i <= 30; ++i, offset += 8) {
      a_.emit(id, a64::x(i), a64::ptr(a64::sp, offset));
    }
    for (std::uint32_t i = 8; i <= 15; ++i, offset += 8) {
      a_.emit(id == a64::Inst::kIdLdr ? a64::Inst::kIdLdr_v : a64::Inst::kIdStr_v, a64::d(i),
              a64::ptr(a64::sp, offset));
    }
  }

  void write_enter() {
    harness_.enter = here();
    a_.sub(a64::sp, a64::sp, kSavedBytes);
    move_callee_saved(a64::Inst::kIdStr);
    find_state();
    a_.mov(a64::x0, a64::sp);
    a_.str(a64::x0, at(&state_.native_sp));

    for (std::uint32_t i = 0; i < 32; ++i) a_.ldr(a64::v(i), at(&state_.in.vectors[i]));
    a_.ldr(a64::x0, at(&state_.in.general[31]));
    a_.mov(a64::sp, a64::x0);
    for (std::uint32_t i = 0; i < 31; ++i) {
      if (i != 16) a_.ldr(a64::x(i), at(&state_.in.general[i]));
    }
    a_.ldr(a64::x16, at(&state_.target));
    a_.br(a64::x16);
  }

  void write_leave() {
    harness_.landing = here();
    a_.embedUInt32(kJumpWords[0]);

    harness_.leave = here();
    find_state();
    for (std::uint32_t i = 0; i < 31; ++i) a_.str(a64::x(i), at(&state_.out.general[i]));
    a_.ldp(a64::x0, a64::x1, a64::ptr_post(a64::sp, 16));
    a_.str(a64::x0, at(&state_.out.general[16]));
    a_.str(a64::x1, at(&state_.out.general[17]));
    a_.mov(a64::x0, a64::sp);
    a_.str(a64::x0, at(&state_.out.general[31]));
    for (std::uint32_t i = 0; i < 32; ++i) a_.str(a64::v(i), at(&state_.out.vectors[i]));

    // The watchdog may send us here again, until native_sp is cleared.
    harness_.abandon = here();
    a_.bind(abandon_ = detail::compat::new_label(a_));
    find_state();
    a_.ldr(a64::x0, at(&state_.native_sp));
    a_.mov(a64::sp, a64::x0);
    a_.str(a64::xzr, at(&state_.native_sp));
    move_callee_saved(a64::Inst::kIdLdr);
    a_.add(a64::sp, a64::sp, kSavedBytes);
    a_.ret(a64::x30);
  }

  void write_gates(std::uint64_t (*on_call)(void*), void* context) {
    const asmjit::Label shared = detail::compat::new_label(a_);
    for (std::size_t i = 0; i < harness_.gates.size(); ++i) {
      harness_.gates[i] = here();
      a_.mov(a64::x3, i);
      a_.b(shared);
    }

    a_.bind(shared);
    find_state();
    a_.str(a64::x3, at(&state_.call.gate));
    for (std::uint32_t i = 0; i < 3; ++i) a_.str(a64::x(i), at(&state_.call.arguments[i]));
    a_.mov(a64::x0, a64::sp);
    a_.str(a64::x0, at(&state_.call.sp));

    // C++ runs on the thread's own stack, where the interpreter path already is.
    a_.stp(a64::x29, a64::x30, a64::ptr_pre(a64::sp, -16));
    a_.mov(a64::x29, a64::sp);
    const asmjit::Label is_native = detail::compat::new_label(a_);
    a_.ldr(a64::x0, at(&state_.native_sp));
    a_.cbz(a64::x0, is_native);
    a_.mov(a64::sp, a64::x0);
    a_.bind(is_native);
    a_.mov(a64::x0, Address::of(context).bits());
    a_.mov(a64::x1, Address::of(on_call).bits());
    a_.blr(a64::x1);
    a_.mov(a64::sp, a64::x29);
    a_.ldp(a64::x29, a64::x30, a64::ptr_post(a64::sp, 16));

    find_state();
    a_.ldr(a64::x1, at(&state_.stop));
    a_.cbnz(a64::x1, abandon_);
    for (std::uint32_t i = 0; i < 32; ++i) {
      // A C function keeps the low halves of v8 to v15.
      const bool is_half_kept = i >= 8 && i <= 15;
      if (is_half_kept) a_.mov(a64::v(i).d(1), a64::x16);
      if (!is_half_kept) a_.ldr(a64::v(i), at(&state_.garbage.vectors[i]));
    }
    for (std::uint32_t i = 1; i <= 18; ++i) {
      if (i != 16) a_.ldr(a64::x(i), at(&state_.garbage.general[i]));
    }
    a_.ldr(a64::x16, at(&state_.garbage.general[16]));
    a_.ret(a64::x30);
  }

  MachineState& state_;
  Harness harness_;
  asmjit::CodeHolder code_;
  a64::Assembler a_;
  asmjit::Label abandon_;
};

}  // namespace

Harness build_harness(MachineState& state, std::uint64_t (*on_call)(void*), void* context) {
  return HarnessWriter(state).write(on_call, context);
}

std::vector<std::uint8_t> jump_to_harness(Address leave) {
  std::vector<std::uint8_t> bytes(sizeof kJumpWords + sizeof leave);
  std::memcpy(bytes.data(), kJumpWords.data(), sizeof kJumpWords);
  std::memcpy(bytes.data() + sizeof kJumpWords, &leave, sizeof leave);
  return bytes;
}

}  // namespace weir::testing
