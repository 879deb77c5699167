#include "weir/detail/heap_interpreter.h"

#include "weir/detail/message.h"

namespace weir::detail {

HeapConstants::HeapConstants(const VmConfig& config, Thread owner)
    : thread(owner),
      card_table_base(config->card_table_base),
      region_bytes(std::uint64_t{1} << config->region_shift),
      type_base(config->type_base),
      spec(&*config),
      barrier(config->barrier),
      slot_shift(config->refs.slot_shift()),
      refs(config->refs) {
  if (!has_heap_layout(*config))
    fatal("the heap's config differs from kHeapLayout, which inline code was compiled for");
}

template <Barrier kBarrier, RefEncoding kEncoding, class Content>
void HeapInterpreter::store_for(const HeapInterpreter& self, Address place, SlotKind kind,
                                Content content, Facts facts) {
  using Vm = FixedVm<kBarrier, kEncoding, const HeapConstants&>;
  const Vm vm(self.constants_);
  const BasicInterpreter<Vm> path(vm);
  const Value value = as_value(content, vm.refs(), kind);
  // The usual case gets a copy that has no test of a fact.
  if (facts == Facts()) [[likely]]
    return path.store({place, kind}, value);
  path.store({place, kind}, value, facts);
}

HeapInterpreter::HeapInterpreter(const VmConfig& config, Thread thread)
    : Interpreter(config, thread), constants_(config, thread), form_(form_of(*config)) {
  with_preset_and_encoding(*config, [this]<Barrier kBarrier, RefEncoding kEncoding>() {
    stores_ = {&store_for<kBarrier, kEncoding, Value>, &store_for<kBarrier, kEncoding, Ref>};
  });
}

HeapInterpreter::Form HeapInterpreter::form_of(const VmSpec& spec) {
  const bool is_raw = spec.refs.encoding == RefEncoding::kRaw;
  if (spec.barrier == Barrier::kCard && spec.refs.slot_bytes() == 8)
    return is_raw ? Form::kRawCard : Form::kTaggedCard;
  if (is_raw && spec.barrier == Barrier::kG1Lean) return Form::kRawLean;
  return is_raw && spec.barrier == Barrier::kCardCond ? Form::kRawCond : Form::kOther;
}

Value HeapInterpreter::load_unusual(Ref object, const Field& field) const {
  return any_heap().load(object, field);
}

Ref HeapInterpreter::read_unusual_ref(Ref object, const Field& field) const {
  return unbox_from(constants_.refs, field.kind, load_unusual(object, field));
}

void HeapInterpreter::store_unusual(Ref object, const Field& field, Value value,
                                    Facts facts) const {
  put(Interpreter::field(object, field), value, facts | kWeakSlot);
}

void HeapInterpreter::store_unusual(Ref object, const Field& field, Ref value, Facts facts) const {
  put(Interpreter::field(object, field), value, facts | kWeakSlot);
}

}  // namespace weir::detail
