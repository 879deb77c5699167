// A Compiler for either ISA, with its emitter.
#pragma once

#include "jit/asmjit/compat.h"
#include "tests/frames/fixture.h"
#include "weir/asmjit_compiler.h"

namespace weir::test {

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
