// For tests of code that is right for one thread in the usual state, and wrong all the same. Each
// test proves the right code beside it. Both ISAs run on any host.
#pragma once

#include <functional>
#include <vector>

#include "tests/prove/matchers.h"
#include "weir/asmjit.h"

namespace weir::testing {

namespace a64 = asmjit::a64;
namespace x86 = asmjit::x86;

template <class Assembler>
std::vector<std::uint8_t> assemble(asmjit::Arch arch, const auto& write) {
  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment(arch));
  Assembler a(&holder);
  write(a, a.newLabel());
  const asmjit::CodeBuffer& buffer = holder.textSection()->buffer();
  return {buffer.data(), buffer.data() + buffer.size()};
}

// Each is a C function. `write` gets a label to use.
using WriteX64 = std::function<void(x86::Assembler&, const asmjit::Label&)>;
using WriteA64 = std::function<void(a64::Assembler&, const asmjit::Label&)>;

inline Proof prove_x64(const Prover& prover, const Stub& stub, const WriteX64& write) {
  return prover.prove(stub, Isa::kX64, assemble<x86::Assembler>(asmjit::Arch::kX64, write));
}
inline Proof prove_a64(const Prover& prover, const Stub& stub, const WriteA64& write) {
  return prover.prove(stub, Isa::kA64, assemble<a64::Assembler>(asmjit::Arch::kAArch64, write));
}

inline const Prover& plain_prover() {
  static const Prover prover{VmConfig({})};
  return prover;
}

// A root has no barrier.
inline Stub on_root(Recipe recipe) { return {.recipe = recipe, .offset = 0, .facts = kRoot}; }

inline void dmb(a64::Assembler& a, std::uint32_t kind) { a.dmb(asmjit::Imm(kind)); }

// Falls through if the queue is full. It changes rcx.
inline void push_and_return(x86::Assembler& a, std::int32_t index_offset,
                            std::int32_t buffer_offset, const x86::Gp& item) {
  using namespace x86;
  const asmjit::Label full = a.newLabel();
  a.mov(rcx, ptr(rdi, index_offset));
  a.sub(rcx, 8);
  a.jb(full);
  a.mov(ptr(rdi, index_offset), rcx);
  a.add(rcx, ptr(rdi, buffer_offset));
  a.mov(ptr(rcx), item);
  a.ret();
  a.bind(full);
}

}  // namespace weir::testing
