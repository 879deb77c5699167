#include "verify/report/describe_specimen.h"

#include "verify/generate/case.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

using detail::concat;

std::string register_names(Isa isa, std::span<const Reg> regs) {
  std::string names;
  for (const Reg reg : regs) names += " " + name_of(isa, reg);
  return names;
}

}  // namespace

std::string describe(const Stub& stub) {
  const Recipe recipe = stub.recipe;
  std::string text(info_of(recipe).name);
  const auto add_if = [&text](bool applies, const auto&... pieces) {
    if (applies) text += concat(", ", pieces...);
  };
  const bool has_slot = reads_slot(recipe) || writes_slot(recipe);
  const bool has_offset =
      has_slot && !is_range(recipe) && !uses_root(recipe) && recipe != Recipe::kStoreOwned;
  add_if(has_offset || uses_tail(recipe), "offset ", stub.offset);
  add_if(uses_tail(recipe), "elements of ", stub.stride_bytes, " bytes");
  add_if(recipe == Recipe::kLoadTail && stub.facts.any(kWeakSlot), "weak");
  add_if(recipe == Recipe::kLoadFixedElement || recipe == Recipe::kStoreFixedElement, "index ",
         stub.index);
  add_if(has_slot && stub.kind == SlotKind::kRaw, "raw slot");
  add_if(has_slot && stub.kind == SlotKind::kValue, "value slot");
  for (const FactName& fact : kFactNames) {
    add_if(writes_slot(recipe) && stub.facts.any(fact.fact), fact.name);
  }

  const LayoutHelper layout = stub.type.layout;
  const bool has_type = is_allocation(recipe) && recipe != Recipe::kClone;
  add_if(has_type && layout.is_instance(), layout.instance_bytes(), " bytes");
  const TailLayout tail = stub.type.tail;
  const bool has_tail = has_type && tail.element_bytes != 0;
  add_if(has_tail, "a tail at ", tail.offset, ", elements of ", tail.element_bytes);
  add_if(has_tail ? tail.needs_slow_path : has_type && layout.needs_slow_path(), "slow path only");
  add_if(has_type && layout.is_array(), "header of ", layout.header_bytes(), " bytes, elements of ",
         std::uint64_t{1} << layout.element_shift());
  add_if(recipe == Recipe::kAllocateFixedArray, "length ", stub.length);
  add_if(recipe == Recipe::kIsInstance, "check offset ", stub.type.super_check_offset);
  add_if(recipe == Recipe::kBox && stub.tag != 0, "tag ", detail::hex(stub.tag));
  return text;
}

std::string describe(const Specimen& specimen) {
  const EmitterOptions& options = specimen.options;
  const Isa isa = specimen.isa;
  std::string text = concat(describe(specimen.stub), "; ", name_of(specimen.assembler), " ",
                            detail::traits_of(isa).name);
  if (options.far_branches) text += ", far_branches";
  if (options.force_slow_paths) text += ", force_slow_paths";
  if (options.trash_temps) text += ", trash_temps";
  if (options.check_facts) text += ", check_facts";
  if (specimen.is_callable) return text + "; a C function";

  text += "; thread " + name_of(isa, options.thread);
  const auto add_role = [&](const char* role, std::span<const Reg> regs) {
    if (!regs.empty()) text += concat(", ", role, register_names(isa, regs));
  };
  add_role("result", {&specimen.result, specimen.result.is_valid() ? 1U : 0U});
  add_role("inputs", specimen.inputs);
  add_role("temps", options.temps);
  add_role("live", members_of(specimen.live));
  return text;
}

std::string indented(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    result += detail::concat("  ", text.substr(at, end - at), "\n");
    at = end + 1;
  }
  return result;
}

}  // namespace weir::testing
