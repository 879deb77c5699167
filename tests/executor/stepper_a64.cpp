#include "stepper.h"

namespace weir::executor_test {

void copy_registers(Into into, mcontext_t& context, Snapshot& snapshot) {
  constexpr std::uint64_t kNzcv = 0xf000'0000;
  copy_bytes(into, context.regs, snapshot.general.data(), sizeof context.regs);
  copy_bytes(into, &context.sp, &snapshot.general[31], 8);
  copy_bytes(into, &context.pc, &snapshot.pc, 8);
  if (into == Into::kContext) snapshot.flags = (context.pstate & ~kNzcv) | (snapshot.flags & kNzcv);
  copy_bytes(into, &context.pstate, &snapshot.flags, 8);

  auto* const neon = reinterpret_cast<fpsimd_context*>(context.__reserved);
  for (std::size_t i = 0; i < 32; i++)
    copy_bytes(into, &neon->vregs[i], snapshot.vectors[i].data(), 16);
}

}  // namespace weir::executor_test

int main() { return weir::executor_test::serve(0); }  // udf
