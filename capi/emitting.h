// What stubs and fragments share: an emitter for this machine, and the recipe that C names.
#pragma once

#include "capi/bridge.h"

// Debian's x86-64 asmjit is not position-independent, so a shared library cannot hold it.
#if defined(__x86_64__)
#include "weir/xbyak.h"
#else
#include "weir/asmjit.h"
#endif

namespace weir::capi {

class HostEmitter {
 public:
  HostEmitter(const VmConfig& config, const EmitterOptions& options)
      : emitter_(assembler(), config, options) {}

  Emitter& operator*() { return emitter_; }
  Emitter* operator->() { return &emitter_; }

 private:
#if defined(__x86_64__)
  Xbyak::CodeGenerator& assembler() { return generator_; }

  Xbyak::CodeGenerator generator_{4096, Xbyak::DontSetProtectRWE};
  XbyakEmitter emitter_;
#else
  asmjit::BaseAssembler& assembler() {
    code_.init(asmjit::Environment::host());
    code_.attach(&assembler_);
    return assembler_;
  }

  asmjit::CodeHolder code_;
  asmjit::a64::Assembler assembler_;
  AsmjitEmitter emitter_;
#endif
};

inline Stub stub_of(const weir_recipe* recipe) {
  const weir_recipe given = current(recipe, "recipe");
  if (given.facts >= std::uint64_t{2} * WEIR_WEAK_SLOT) detail::refuse("facts has an unknown bit");
  Stub stub{.recipe = parse_recipe(required(given.name, "recipe->name")),
            .offset = given.offset,
            .kind = slot_kind(given.slot_kind),
            .facts = Facts(static_cast<std::uint32_t>(given.facts)),
            .length = given.length,
            .tag = given.tag};
  if (stub.recipe == Recipe::kAllocate || stub.recipe == Recipe::kAllocateArray ||
      stub.recipe == Recipe::kAllocateFixedArray || stub.recipe == Recipe::kIsInstance) {
    stub.type = *from_c(required(given.type, "recipe->type"));
  }
  return stub;
}

inline FrameInfo frame_of(weir_frame frame) {
  return {frame.size_bytes, RegSet::from_mask(frame.core_spill_mask), frame.fp_spill_mask};
}

}  // namespace weir::capi
