// Uses the xbyak adapter.
#include <weir/xbyak.h>

namespace frozen {

void use_xbyak(Xbyak::CodeGenerator& generator, const weir::VmConfig& config,
               const Xbyak::Label& label) {
  weir::XbyakEmitter gc(generator, config, {.thread = generator.r15, .temps = {generator.r10}});
  gc.bind(label);
}

}  // namespace frozen
