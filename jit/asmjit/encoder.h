// What asmjit's encoders for both ISAs share: labels and the buffer.
#pragma once

#include <memory>

#include "jit/a64/encoder.h"
#include "jit/asmjit/compat.h"
#include "jit/host/owning_emitter.h"
#include "weir/detail/message.h"

namespace weir::detail {

inline asmjit::Label to_asmjit(Label label) {
  return asmjit::Label(static_cast<std::uint32_t>(label.id()));
}

inline void check(asmjit::Error error) {
  if (compat::failed(error)) refuse("asmjit: ", compat::describe(error));
}

std::optional<std::uint32_t> offset_in(const asmjit::CodeHolder& code, Label label);
void bind_in(asmjit::BaseEmitter& emitter, Label label);
std::uint32_t seal_code(asmjit::CodeHolder& code);
void copy_code(asmjit::CodeHolder& code, std::span<std::uint8_t> bytes, Address start);

template <class IsaEncoder>
class AsmjitEncoder : public IsaEncoder {
 public:
  explicit AsmjitEncoder(asmjit::BaseEmitter& emitter) : emitter_(emitter) {}

  Label new_label() override { return Label(compat::new_label(emitter_).id()); }
  void bind(Label label) override { bind_in(emitter_, label); }
  std::optional<std::uint32_t> offset_of(Label label) override {
    return offset_in(*emitter_.code(), label);
  }
  void embed(std::span<const std::uint8_t> bytes) override {
    check(emitter_.embed(bytes.data(), bytes.size()));
  }
  void align(std::uint32_t bytes) override {
    check(emitter_.align(asmjit::AlignMode::kZero, bytes));
  }
  // An assembler's: the section in the upper half, and the offset within it in the lower.
  Position position() override {
    const auto& assembler = static_cast<const asmjit::BaseAssembler&>(emitter_);
    const std::uint64_t section =
        assembler.WEIR_ASMJIT(currentSection, current_section)()->WEIR_ASMJIT(id, section_id)();
    return Position{section << 32 | assembler.offset()};
  }
  std::uint32_t offset_at(Position position) override {
    const auto bits = static_cast<std::uint64_t>(position);
    const asmjit::Section* const section = emitter_.code()->WEIR_ASMJIT(
        sectionById, section_by_id)(static_cast<std::uint32_t>(bits >> 32));
    return static_cast<std::uint32_t>(section->offset() + bits);
  }
  std::uint32_t seal() override { return seal_code(*emitter_.code()); }
  void copy_to(std::span<std::uint8_t> bytes, Address start) override {
    copy_code(*emitter_.code(), bytes, start);
  }
  std::unique_ptr<Emitter> new_emitter(const VmConfig& config) override {
    return make_asmjit_emitter(emitter_.arch() == asmjit::Arch::kX64 ? Isa::kX64 : Isa::kA64,
                               config, {});
  }

 protected:
  asmjit::BaseEmitter& emitter_;
};

class AsmjitA64Encoder : public AsmjitEncoder<a64::Encoder> {
 public:
  using AsmjitEncoder::AsmjitEncoder;

  void emit(a64::Mnemonic mnemonic, const a64::Arg& a, const a64::Arg& b, const a64::Arg& c,
            const a64::Arg& d) override;
  void branch(a64::Condition condition, Label label) override;
};

}  // namespace weir::detail
