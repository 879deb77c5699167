// What stubs and fragments share: an emitter for this machine, and the recipe that C names.
#pragma once

#include <memory>

#include "capi/bridge.h"
#include "jit/host/owning_emitter.h"

namespace weir::capi {

// Debian's x86-64 asmjit is not position-independent, so a shared library cannot hold it.
inline std::unique_ptr<Emitter> make_emitter(const VmConfig& config,
                                             const EmitterOptions& options) {
  if constexpr (kHostIsa == Isa::kX64) {
    return detail::make_xbyak_emitter(config, options);
  } else {
    return detail::make_asmjit_emitter(kHostIsa, config, options);
  }
}

inline Stub stub_of(const weir_recipe* recipe, const VmConfig& config) {
  const weir_recipe given = current(recipe, "recipe");
  if (given.facts >= std::uint64_t{2} * WEIR_WEAK_SLOT) detail::refuse("facts has an unknown bit");
  Stub stub{.recipe = parse_recipe(required(given.name, "recipe->name")),
            .offset = given.offset,
            .kind = slot_kind(given.slot_kind),
            .facts = Facts(static_cast<std::uint32_t>(given.facts)),
            .length = given.length,
            .tag = given.tag,
            .constant = WeakConstant(Address::of(given.weak_cell)),
            .root = Address::of(given.root),
            .index = given.index,
            .stride_bytes = saturated(given.stride_bytes)};
  if (stub.recipe == Recipe::kLoadRoot || stub.recipe == Recipe::kStoreRoot)
    required(given.root, "recipe->root");
  if ((stub.recipe == Recipe::kLoadTail || stub.recipe == Recipe::kStoreTail ||
       stub.recipe == Recipe::kElementAddress) &&
      given.stride_bytes == 0)
    detail::refuse("recipe->stride_bytes is 0; take it from weir_find_tail_field");
  if (stub.recipe == Recipe::kAllocate || stub.recipe == Recipe::kAllocateArray ||
      stub.recipe == Recipe::kAllocateFixedArray || stub.recipe == Recipe::kIsInstance) {
    const Type& type = *from_c(required(given.type, "recipe->type"));
    if (is_of_a_heap(config)) check_own(config, type);
    stub.type = type;
  }
  return stub;
}

inline FrameInfo frame_of(weir_frame frame) {
  return {frame.size_bytes, RegSet::from_mask(frame.core_spill_mask), frame.fp_spill_mask};
}

// The caller's ranges and stack maps, as a heap takes them. Any builder for this machine will do.
CodeInfo code_info_of(const weir_code& code, const detail::Builder& builder);

}  // namespace weir::capi
