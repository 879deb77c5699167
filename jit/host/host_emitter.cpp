#include "jit/host/host_emitter.h"

#include "stubs/builder.h"
#include "weir/detail/message.h"

namespace weir::detail {

EmitterOptions host_options() {
  return {.thread = kRegisters.thread, .temps = {kRegisters.temps.begin(), kRegisters.temps.end()}};
}

std::unique_ptr<Emitter> make_host_emitter(Assembler assembler, const VmConfig& config,
                                           const EmitterOptions& options,
                                           [[maybe_unused]] std::size_t capacity_bytes) {
  if (assembler == Assembler::kAsmjit) {
    if constexpr (kHasAsmjit) return make_asmjit_emitter(kHostIsa, config, options);
    refuse("assembler: this build has no asmjit, which needs libasmjit-dev");
  }
  if constexpr (kHasXbyak) return make_xbyak_emitter(config, options, capacity_bytes);
  refuse("assembler: this build has no xbyak, which needs x86-64 and libxbyak-dev");
}

void align_code(Emitter& emitter, std::uint32_t bytes) {
  constexpr std::span<const std::uint8_t> kNoOp = kHostTraits.no_op;
  const Label here = emitter.new_label();
  emitter.bind(here);
  for (std::size_t offset = emitter.offset_of(here); offset % bytes != 0; offset += kNoOp.size()) {
    emitter.builder().backend().encoder().embed(kNoOp);
  }
}

}  // namespace weir::detail
