// The part of a compiled Java method that is HotSpot's own: its entry, its frame, and what JVMCI
// must be told about it. Everything else comes from Weir's recipes.
#pragma once

#include <asmjit/x86.h>

#include <cstdint>
#include <optional>
#include <ostream>

#include "weir/asmjit.h"

namespace hotspot {

// HotSpot's calling convention on x86-64. Only rbp is callee-saved; r12 and r15 are fixed.
inline constexpr auto kArg0 = asmjit::x86::rsi;
inline constexpr auto kArg1 = asmjit::x86::rdx;
inline constexpr auto kArg2 = asmjit::x86::rcx;
inline constexpr auto kArg3 = asmjit::x86::r8;
inline constexpr auto kArg4 = asmjit::x86::r9;
inline constexpr auto kResult = asmjit::x86::rax;

class JavaMethod {
 public:
  // Emits the prologue. `guard_offset` is where a thread holds the value that disarms a method's
  // entry barrier, on a JVM that has them. The body may use the 16 bytes at rsp.
  JavaMethod(const weir::VmConfig& config, std::optional<std::int8_t> guard_offset);

  asmjit::x86::Assembler& assembler() { return assembler_; }
  weir::Emitter& emitter() { return emitter_; }

  // Ends the method, and writes it in the lines that Installer.java reads.
  void finish(std::ostream& out);

 private:
  struct Buffer : asmjit::CodeHolder {
    Buffer() { init(asmjit::Environment(asmjit::Arch::kX64)); }
  };

  void emit_entry_barrier(std::int8_t guard_offset);

  Buffer buffer_;
  asmjit::x86::Assembler assembler_{&buffer_};
  weir::AsmjitEmitter emitter_;
  std::size_t frame_complete_ = 0;
  std::optional<std::size_t> barrier_compare_;
  std::size_t barrier_call_ = 0;
};

}  // namespace hotspot
