#include "examples/hotspot/java_method.h"

#include <array>
#include <iomanip>

namespace hotspot {
namespace {

namespace x86 = asmjit::x86;

// Two words for the body, and one where the JVM keeps the pc of a frame that it deoptimises. Its
// stack walk expects the caller's rbp right below the return address.
constexpr std::int32_t kRescueSlot = 16;
weir::FrameInfo java_frame() { return weir::FrameInfo::with(kRescueSlot + 8, {x86::rbp}); }

// The stack that the JVM keeps free for its runtime: 20 pages, unless StackShadowPages is set.
constexpr std::int32_t kShadowBytes = 20 * 4096;

}  // namespace

JavaMethod::JavaMethod(const weir::VmConfig& config, std::optional<std::int8_t> guard_offset)
    : emitter_(assembler_, config,
               {.thread = x86::r15, .temps = {x86::r10, x86::r11, x86::r13, x86::r14, x86::rbx}}) {
  // Overflow the stack here, if at all. This is also long enough for the jump that the JVM writes
  // over the entry of a method that it retires.
  assembler_.mov(x86::dword_ptr(x86::rsp, -kShadowBytes), x86::eax);
  emitter_.begin_function("java_method", java_frame());
  if (guard_offset) emit_entry_barrier(*guard_offset);
  frame_complete_ = assembler_.offset();
}

// The JVM patches the comparison and links the call, so both have exactly these encodings.
void JavaMethod::emit_entry_barrier(std::int8_t guard_offset) {
  // cmp dword [r15 + guard_offset], imm32
  assembler_.align(asmjit::AlignMode::kCode, 4);
  barrier_compare_ = assembler_.offset();
  const std::array<std::uint8_t, 8> compare{0x41, 0x81, 0x7f,
                                            static_cast<std::uint8_t>(guard_offset)};
  assembler_.embed(compare.data(), compare.size());

  // je over; call rel32; over:
  constexpr std::array<std::uint8_t, 7> kSkipOrCall{0x74, 5, 0xe8};
  barrier_call_ = assembler_.offset() + 2;
  assembler_.embed(kSkipOrCall.data(), kSkipOrCall.size());
}

void JavaMethod::finish(std::ostream& out) {
  emitter_.end_function();
  emitter_.flush_cold_paths();

  out << "frame " << java_frame().size_bytes << ' ' << kRescueSlot << ' ' << frame_complete_
      << '\n';
  if (barrier_compare_) out << "barrier " << *barrier_compare_ << ' ' << barrier_call_ << '\n';
  const weir::CodeInfo info = emitter_.info();
  for (const weir::StackMap& map : info.stack_maps) {
    out << "safepoint " << map.return_offset;
    for (const weir::Location& ref : map.refs) {
      if (ref.reg.is_valid()) throw weir::Error("the JVM cannot find a reference in a register");
      out << ' ' << ref.stack_offset;
    }
    out << '\n';
  }
  out << "code " << std::hex << std::setfill('0');
  for (const int byte : emitter_.bytes()) out << std::setw(2) << byte;
  out << '\n';
}

}  // namespace hotspot
