// Encodes x86-64 through asmjit.
#pragma once

#include <asmjit/x86.h>

#include "jit/asmjit/encoder.h"
#include "jit/x64/encoder.h"

namespace weir::detail {

class AsmjitX64Encoder : public AsmjitEncoder<x64::Encoder> {
 public:
  using AsmjitEncoder::AsmjitEncoder;

  void emit(x64::Mnemonic mnemonic, const x64::Arg& a, const x64::Arg& b,
            const x64::Arg& c) override;
  void jump(x64::Condition condition, Label label, bool is_near) override;
  void call(Label label) override;
  void load_address(Reg dst, Label label) override;
  void load_word(Reg dst, Label label) override;
};

// Selection with this encoder inlined.
std::unique_ptr<Backend> make_x64_backend(asmjit::BaseAssembler& assembler);

}  // namespace weir::detail
