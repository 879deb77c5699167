#include "tools/workloads/host_code.h"

#include "stubs/builder.h"
#include "weir/asmjit.h"
#include "weir/detail/message.h"
#ifdef WEIR_WITH_XBYAK
#include "weir/xbyak.h"
#endif

namespace weir::workloads {
namespace {

struct AsmjitBuffer {
  AsmjitBuffer() {
    code.init(asmjit::Environment::host());
    code.attach(&assembler);
  }

  asmjit::CodeHolder code;
  std::conditional_t<kHostIsa == Isa::kX64, asmjit::x86::Assembler, asmjit::a64::Assembler>
      assembler;
};

#ifdef WEIR_WITH_XBYAK
struct XbyakBuffer {
  Xbyak::CodeGenerator assembler{1 << 20, Xbyak::DontSetProtectRWE};
};
#endif

// The buffer is the first base, so it outlives the emitter.
template <class Buffer, class Adapter>
struct OwningEmitter final : Buffer, Adapter {
  OwningEmitter(const VmConfig& config, const EmitterOptions& options)
      : Adapter(Buffer::assembler, config, options) {}
};

}  // namespace

std::unique_ptr<Emitter> make_host_emitter(const VmConfig& config, const CodeStyle& style) {
  const EmitterOptions options{.thread = kRegisters.thread,
                               .temps = {kRegisters.temps[0], kRegisters.temps[1]},
                               .force_slow_paths = style.stress,
                               .trash_temps = style.stress,
                               .check_facts = style.stress};
  if (style.assembler == Assembler::kAsmjit) {
    return std::make_unique<OwningEmitter<AsmjitBuffer, AsmjitEmitter>>(config, options);
  }
#ifdef WEIR_WITH_XBYAK
  return std::make_unique<OwningEmitter<XbyakBuffer, XbyakEmitter>>(config, options);
#else
  detail::refuse("--assembler: this build has no xbyak, which needs x86-64 and libxbyak-dev");
#endif
}

void align_code(Emitter& emitter, std::uint32_t bytes) {
  const auto no_op = kHostIsa == Isa::kX64 ? std::vector<std::uint8_t>{0x90}
                                           : std::vector<std::uint8_t>{0x1f, 0x20, 0x03, 0xd5};
  const Label here = emitter.new_label();
  emitter.bind(here);
  for (std::size_t offset = emitter.offset_of(here); offset % bytes != 0; offset += no_op.size()) {
    emitter.builder().backend().encoder().embed(no_op);
  }
}

}  // namespace weir::workloads
