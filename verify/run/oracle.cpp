#include "verify/run/oracle.h"

#include <utility>
#include <vector>

#include "verify/run/operation.h"
#include "weir/detail/barrier_traits.h"
#include "weir/interpreter.h"

namespace weir::testing {
namespace {

std::uint64_t run_form(Form form, const Setting& setting, const Case& c) {
  if (form != Form::kInterpreter) return run_heap_form(form, setting, c);
  return run_operation(Interpreter(setting.sandbox->config(), setting.sandbox->thread), setting, c);
}

// The inverse of inputs_of.
Case case_of(const Stub& stub, const RefCodec& refs, const std::array<std::uint64_t, 3>& inputs) {
  const std::size_t count = info_of(stub.recipe).input_count;
  const Address first(inputs[0]);
  Case c{.slot = first + stub.offset,
         .source = Address(inputs[1]),
         .owner = Ref(first),
         .index = inputs[1],
         .count = inputs[stub.recipe == Recipe::kCopySlots ? 2 : 1],
         .value = Value(count == 0 ? 0 : inputs[count - 1]),
         .expected = Value(inputs[1]),
         .object = Ref(first),
         .length = inputs[0]};
  const std::uint64_t slot_bytes = refs.of(stub.kind).slot_bytes();
  const auto is = [&](Recipe one, Recipe other) {
    return stub.recipe == one || stub.recipe == other;
  };
  if (is(Recipe::kLoadElement, Recipe::kStoreElement)) c.slot += c.index * slot_bytes;
  if (is(Recipe::kLoadFixedElement, Recipe::kStoreFixedElement)) c.slot += stub.index * slot_bytes;
  if (is_range(stub.recipe)) c.slot = first;
  if (uses_root(stub.recipe)) c.slot = stub.root;
  if (stub.recipe == Recipe::kStoreOwned) c.slot = Address(inputs[1]);
  return c;
}

}  // namespace

FailingFastPaths::FailingFastPaths(const VmSpec& spec, Thread thread)
    : thread_(thread), words_{{spec.tlab_end_offset, 0}, {spec.poll_offset, 1}} {
  if (has_satb(spec.barrier)) words_.emplace_back(spec.satb_index_offset, 0);
  if (detail::traits_of(spec.barrier).has_card_queue)
    words_.emplace_back(spec.card_queue_index_offset, 0);
}

void FailingFastPaths::toggle() {
  for (auto& [offset, bits] : words_) {
    std::swap(*(thread_.address() + offset).as<std::uint64_t>(), bits);
  }
}

std::uint64_t interpret(const Setting& setting, const Case& c, Form form) {
  if (!setting.force_slow_paths) return run_form(form, setting, c);
  FailingFastPaths failing(setting.sandbox->spec(), setting.sandbox->thread);
  failing.toggle();
  const std::uint64_t result = run_form(form, setting, c);
  failing.toggle();
  return result;
}

std::uint64_t interpret(const VmConfig& config, Thread thread, const Stub& stub,
                        const std::array<std::uint64_t, 3>& inputs) {
  return run_operation(Interpreter(config, thread), stub, case_of(stub, config->refs, inputs),
                       inputs);
}

}  // namespace weir::testing
