#include "verify/run/routine.h"
#include "weir/xbyak.h"

namespace weir::testing {

void with_xbyak_emitter(const VmConfig& config, const EmitterOptions& options,
                        const std::function<void(Emitter&)>& use) {
  // In a buffer of ours, xbyak maps and protects nothing.
  std::vector<std::uint8_t> buffer(16 << 10);
  Xbyak::CodeGenerator assembler(buffer.size(), buffer.data());
  XbyakEmitter emitter(assembler, config, options);
  use(emitter);
}

}  // namespace weir::testing
