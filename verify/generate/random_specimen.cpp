#include "verify/generate/random_specimen.h"

#include <algorithm>

#include "verify/generate/random_case.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/limits.h"

namespace weir::testing {
namespace {

Facts generate_facts(Random& random) {
  if (random.one_in(3)) return {};
  Facts facts = random.pick<Facts>({{}, {}, kNonNull, kNonNull, kNull, kNotRef});
  for (const Facts fact : {kFresh, kUninitialized, kRoot, kWeakSlot}) {
    if (random.one_in(6)) facts = facts | fact;
  }
  return facts;
}

LayoutHelper generate_allocated_layout(const Sandbox& sandbox, Random& random) {
  const LayoutHelper fitting =
      generate_instance_layout(sandbox, random.pick({200U, 4600U}), random);
  if (!random.one_in(6)) return fitting;
  return random.pick({LayoutHelper(), LayoutHelper::instance(fitting.instance_bytes(), true),
                      LayoutHelper::instance(random.pick({0x8008U, 0x100'0008U, 0x7fff'ff00U}))});
}

Stub generate_stub(const Sandbox& sandbox, Recipe recipe, Random& random) {
  const RefCodec& refs = sandbox.spec().refs;
  Stub stub{.recipe = recipe, .facts = generate_facts(random), .constant = sandbox.weak_constant()};
  if (random.one_in(4)) stub.kind = random.pick({SlotKind::kRaw, SlotKind::kValue});

  // An offset may be odd, as it is when the base is a tagged reference.
  stub.offset = random.pick({0, 8, 16, 16, 24, 15, -8, 120, 128, 248, 256, 4088, 4096, 32760, 32768,
                             1 << 20, -(1 << 20), random.between(-70000, 70000), INT32_MAX - 7});

  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;
  const LayoutHelper layout = is_array ? generate_array_layout(sandbox, random)
                                       : generate_allocated_layout(sandbox, random);
  stub.type = sandbox.type(layout, random.one_in(2));
  if (is_array && random.one_in(2)) {
    stub.type.layout = {};
    stub.type.tail = generate_tail(sandbox, random);
  }
  stub.root = sandbox.root();
  stub.stride_bytes = generate_stride(random);
  const auto room_bytes = static_cast<std::uint64_t>(INT32_MAX - std::int64_t{stub.offset});
  const std::uint64_t last_index = room_bytes / refs.of(stub.kind).slot_bytes();
  stub.index = std::min(random.pick<std::uint64_t>({0, 1, 31, 4096, random.below(1 << 20), ~0ULL}),
                        last_index);
  const auto too_long =
      random.pick<std::uint64_t>({detail::kMaxInlineLength, detail::kMaxInlineLength + 1,
                                  (1ULL << 31) - 1, 1ULL << 31, 1ULL << 61, ~0ULL});
  stub.length = random.pick<std::uint64_t>({0, 1, random.below(20), random.below(250), too_long});
  stub.tag = generate_tag(refs, random);
  return stub;
}

// The sharing that emitter.h allows.
void share_registers(Specimen& specimen, Random& random) {
  Stub& stub = specimen.stub;
  std::vector<Reg>& inputs = specimen.inputs;
  if (uses_root(stub.recipe)) return;
  if (reads_slot(stub.recipe) || stub.recipe == Recipe::kLoadType || stub.recipe == Recipe::kBox ||
      stub.recipe == Recipe::kUnbox || stub.recipe == Recipe::kArrayLength ||
      stub.recipe == Recipe::kElementAddress) {
    specimen.result = inputs[random.below(inputs.size())];
  } else if (stub.recipe == Recipe::kIsSubtype || stub.recipe == Recipe::kCopySlots) {
    inputs[1] = inputs[0];
  } else if (stub.recipe == Recipe::kCompareAndSwap && random.one_in(2)) {
    inputs[2] = inputs[1];
    stub.facts = {};
  } else if (takes_value(stub.recipe) && stub.recipe != Recipe::kStoreElement &&
             stub.recipe != Recipe::kFillSlots && stub.recipe != Recipe::kStoreTail) {
    // The object is stored into itself.
    inputs.back() = inputs[0];
    stub.facts = {};
    stub.offset = random.pick({8, 16, 1024});
    stub.index = 0;
  }
}

void generate_registers(const Sandbox& sandbox, Specimen& specimen, Random& random) {
  const RecipeInfo& info = info_of(specimen.stub.recipe);
  std::vector<Reg> free;
  for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
    if (!kHostAbi.reserved.contains(Reg(id)) && Reg(id) != kHostAbi.link) free.emplace_back(id);
  }
  specimen.options.thread = random.take(free);
  if (kHostAbi.link.is_valid()) free.push_back(kHostAbi.link);

  if (info.has_result) specimen.result = random.take(free);
  for (int i = 0; i < info.input_count; ++i) specimen.inputs.push_back(random.take(free));
  const int temp_count = info.temp_count + (random.one_in(4) ? 1 : 0);
  for (int i = 0; i < temp_count; ++i) specimen.options.temps.push_back(random.take(free));

  if (!info.may_collect || !sandbox.spec().frame_link_offset) return;
  if (info.recipe == Recipe::kClone) free.push_back(specimen.inputs[0]);
  for (const Reg reg : free) {
    if (random.one_in(4) && reg != kHostAbi.link) specimen.live.add(reg);
  }
}

}  // namespace

Specimen generate_specimen(const Sandbox& sandbox, Recipe recipe, Assembler assembler,
                           Random& random, bool may_share_registers) {
  Specimen specimen{.stub = generate_stub(sandbox, recipe, random), .assembler = assembler};
  specimen.options.far_branches = random.one_in(6);
  specimen.options.force_slow_paths = random.one_in(10);
  specimen.options.trash_temps = random.one_in(6);
  specimen.options.check_facts = random.one_in(5);
  specimen.is_callable = random.one_in(8);
  generate_registers(sandbox, specimen, random);
  if (may_share_registers && random.one_in(6)) share_registers(specimen, random);
  return specimen;
}

}  // namespace weir::testing
