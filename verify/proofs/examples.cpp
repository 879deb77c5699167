#include "verify/proofs/examples.h"

#include <algorithm>

#include "verify/generate/case.h"

namespace weir::testing::proofs {
namespace {

// Usually free, so that a counterexample can be replayed.
constexpr Address kExampleRoot(0x2d00'0000'0100);

}  // namespace

std::vector<Stub> example_stubs(const Prover& prover, Recipe recipe) {
  const VmSpec& spec = *prover.config();
  const auto header_bytes = static_cast<std::uint8_t>(align_up(header_bytes_of(spec, true), 8));
  const auto instance_of = [&](std::uint32_t body_bytes) {
    return LayoutHelper::instance(
        static_cast<std::uint32_t>(align_up(header_bytes + body_bytes, spec.object_alignment)));
  };
  const bool is_array = recipe == Recipe::kAllocateArray || recipe == Recipe::kAllocateFixedArray;
  std::vector<Stub> stubs = {{
      .recipe = recipe,
      .offset = header_bytes,
      .type = prover.type(is_array ? LayoutHelper::array(true, header_bytes, spec.refs.slot_shift())
                                   : instance_of(16)),
      .length = 5,
      .constant = WeakConstant(kExampleRoot + 8),
      .root = kExampleRoot,
      .index = 3,
  }};
  const auto another = [&stubs]() -> Stub& { return stubs.emplace_back(stubs.front()); };

  if (recipe == Recipe::kStore) {
    for (const Facts facts : {kNonNull, kNull, kNotRef, kFresh, kUninitialized, kRoot})
      another().facts = facts;
  }
  if (recipe == Recipe::kLoadTail || recipe == Recipe::kStoreTail) another().facts = kWeakSlot;
  if (recipe == Recipe::kIsInstance) another().type = prover.type(instance_of(16), true);
  // Too long to be zeroed without a loop.
  if (recipe == Recipe::kAllocate) another().type.layout = instance_of(256);
  if (is_array) {
    another().type.layout = LayoutHelper::array(false, header_bytes, 1);
    TypeInfo& records = another().type;
    records.layout = {};
    records.tail = {static_cast<std::uint16_t>(header_bytes + 8), 12};
  }
  return stubs;
}

}  // namespace weir::testing::proofs
