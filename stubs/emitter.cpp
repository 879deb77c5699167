// The Emitter's state, and turning its buffer into code.
#include "weir/emitter.h"

#include "stubs/builder.h"
#include "weir/detail/isa_traits.h"

namespace weir {

std::string name_of(Isa isa, Reg reg) {
  if (!reg.is_valid()) return "none";
  if (reg.is_virtual()) return detail::concat("%", reg.id() - 256);
  const detail::IsaTraits& traits = detail::traits_of(isa);
  if (reg.id() < traits.register_names.size()) return std::string(traits.register_names[reg.id()]);
  // Messages also name numbers that are out of range. asmjit has one such for AArch64's xzr.
  return isa == Isa::kA64 ? "xzr" : detail::concat("r", reg.id());
}

Emitter::Emitter(std::unique_ptr<detail::Backend> backend, const VmConfig& config,
                 EmitterOptions options)
    : builder_(std::make_unique<detail::Builder>(std::move(backend), config, std::move(options))) {}

Emitter::~Emitter() = default;

Isa Emitter::isa() const { return builder_->target().isa; }
const VmConfig& Emitter::config() const { return builder_->config(); }
RegSet Emitter::clobbers() const { return builder_->clobbers(); }

void Emitter::use_registers(Reg thread, std::vector<Reg> temps) {
  builder_->use_registers(thread, std::move(temps));
}

Label Emitter::new_label() { return builder_->new_label(); }
void Emitter::bind(Label label) { builder_->bind(label); }

void Emitter::flush_cold_paths() {
  builder_->flush_cold_paths();
  builder_->flush_thunks();
}

CodeInfo Emitter::info() { return builder_->info(); }

std::vector<std::uint8_t> Emitter::bytes() {
  builder_->check_flushed();
  detail::Encoder& encoder = builder_->backend().encoder();
  std::vector<std::uint8_t> bytes(encoder.seal());
  encoder.copy_to(bytes, Address());
  return bytes;
}

Code Emitter::finish(const CodeOptions& options) {
  if (builder_->function()) detail::refuse("finish: the last function has not ended");
  if (isa() != kHostIsa) detail::refuse("finish: this machine cannot run the code; use bytes()");
  flush_cold_paths();
  detail::Encoder& encoder = builder_->backend().encoder();
  return {info(),
          [&](std::span<std::uint8_t> bytes, Address start) { encoder.copy_to(bytes, start); },
          options};
}

std::uint32_t Emitter::offset_of(Label label) {
  if (!label.is_valid()) detail::refuse("offset_of: no label is given");
  const std::optional<std::uint32_t> offset = builder_->backend().encoder().offset_of(label);
  if (!offset) detail::refuse("offset_of: the label is not bound");
  return *offset;
}

}  // namespace weir
