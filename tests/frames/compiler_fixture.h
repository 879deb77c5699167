// A Compiler for either ISA, with its emitter.
#pragma once

#include "jit/asmjit/compiler_compat.h"
#include "tests/frames/fixture.h"
#include "weir/asmjit_compiler.h"

namespace weir::test {

// Chooses between two spellings, of which only the host's need compile.
#if defined(__x86_64__)
#define WEIR_FOR_HOST(x64, a64) x64
#else
#define WEIR_FOR_HOST(x64, a64) a64
#endif
using HostGp = asmjit::WEIR_FOR_HOST(x86, a64)::Gp;

template <Isa kIsa = kHostIsa>
class Compiling {
 public:
  explicit Compiling(const VmConfig& config, const EmitterOptions& options = {})
      : gc(attached(), config, options) {}

  Reg word() { return cc.WEIR_ASMJIT(newIntPtr, new_gp64)(); }
  Reg word(detail::Operand content) {
    const Reg reg = word();
    ops.move(reg, content);
    return reg;
  }
  Reg ref() { return gc.holds_ref(word()); }
  Reg value() { return gc.holds_value(word()); }

  // Begins a function of the thread and `parameters`.
  asmjit::FuncNode& begin(std::string_view name, std::vector<Reg> parameters = {}) {
    parameters.insert(parameters.begin(), word());
    return gc.begin_function(name, parameters);
  }
  void end(Reg result = {}) {
    gc.leave(result);
    gc.end_function();
  }
  // Gives the open function a stack area, and takes an address in it.
  void use_stack(std::uint32_t size_bytes, std::uint32_t alignment) {
    const auto area = cc.WEIR_ASMJIT(newStack, new_stack)(size_bytes, alignment);
    const HostGp address = cc.WEIR_ASMJIT(newIntPtr, new_gp64)();
    cc.WEIR_FOR_HOST(lea, WEIR_ASMJIT(loadAddressOf, load_address_of))(address, area);
  }
  void collect(const Safepoint& at = {}) {
    gc.call_runtime({}, Address::of(collect_young), {gc.thread()}, at);
  }

  asmjit::CodeHolder holder;
  std::conditional_t<kIsa == Isa::kX64, asmjit::x86::Compiler, asmjit::a64::Compiler> cc;
  CompilerEmitter gc;
  detail::Builder& ops = gc.builder();  // for the plain instructions between Weir's operations

 private:
  asmjit::BaseCompiler& attached() {
    asmjit::Environment environment = asmjit::Environment::host();
    environment.WEIR_ASMJIT(
        setArch, set_arch)(kIsa == Isa::kX64 ? asmjit::Arch::kX64 : asmjit::Arch::kAArch64);
    holder.init(environment);
    holder.attach(&cc);
    return cc;
  }
};

}  // namespace weir::test
