#include "verify/run/forms.h"

#include "verify/run/operation.h"
#include "weir/interpreter.h"

namespace weir::testing {
namespace {

constexpr std::int32_t kFieldOffset = 24;

Ref holder_of(Slot slot) { return Ref(slot.address - kFieldOffset); }
Field field_of(Slot slot, bool is_weak) {
  return {.offset = kFieldOffset, .kind = slot.kind, .is_weak = is_weak};
}
// A weak field adds that fact by itself.
Facts without_weak_slot(Facts facts) { return Facts(facts.bits() & ~kWeakSlot.bits()); }

// Loads and stores through the overloads that take a Field.
class ByField : public Interpreter {
 public:
  using Interpreter::Interpreter;

  Value load(Slot slot) const { return Interpreter::load(holder_of(slot), field_of(slot, false)); }
  Value load_weak(Slot slot) const {
    return Interpreter::load(holder_of(slot), field_of(slot, true));
  }
  void store(Slot slot, Value value, Facts facts) const {
    Interpreter::store(holder_of(slot), field_of(slot, facts.any(kWeakSlot)), value,
                       without_weak_slot(facts));
  }
};

// The same through Mutator's load_ref and its store of a Ref, where a Ref can stand for the Value.
class ByRef : public Interpreter {
 public:
  ByRef(const VmConfig& config, Thread thread)
      : Interpreter(config, thread), dispatcher_({config, thread}) {}

  Value load(Slot slot) const { return load_field(slot, false); }
  Value load_weak(Slot slot) const { return load_field(slot, true); }
  void store(Slot slot, Value value, Facts facts) const {
    const RefCodec codec = dispatcher_.vm().refs().of(slot.kind);
    const Ref object = codec.unbox(value);
    if (codec.box(object) != value) return Interpreter::store(slot, value, facts);
    dispatcher_.store(holder_of(slot), field_of(slot, facts.any(kWeakSlot)), object,
                      without_weak_slot(facts));
  }

 private:
  // The slot's Value, changed in each bit in which load_ref is wrong.
  Value load_field(Slot slot, bool is_weak) const {
    const Value value = Interpreter::load(slot);
    const Address wanted = dispatcher_.vm().refs().of(slot.kind).unbox(value).address();
    const Address got = dispatcher_.load_ref(holder_of(slot), field_of(slot, is_weak)).address();
    return Value(value.bits() ^ wanted.bits() ^ got.bits());
  }

  detail::Dispatcher dispatcher_;
};

}  // namespace

std::string_view name_of(Form form) {
  constexpr std::array kNames{"Interpreter", "The path for any layout", "Mutator, given a Field",
                              "Mutator, given a Field and a Ref", "MutatorFor"};
  return kNames.at(static_cast<std::size_t>(form));
}

std::uint64_t run_heap_form(Form form, const Setting& setting, const Case& c) {
  const VmConfig& config = setting.sandbox->config();
  const Thread thread = setting.sandbox->thread;
  if (form == Form::kGeneral)
    return run_operation(detail::Dispatcher::General({config, thread}), setting, c);
  if (form == Form::kMutatorByField) return run_operation(ByField(config, thread), setting, c);
  if (form == Form::kMutatorByRef) return run_operation(ByRef(config, thread), setting, c);
  return detail::with_preset_and_encoding(*config, [&]<Barrier kBarrier, RefEncoding kEncoding>() {
    using Vm = detail::FixedVm<kBarrier, kEncoding>;
    return run_operation(detail::BasicInterpreter<Vm>(Vm(config, thread)), setting, c);
  });
}

}  // namespace weir::testing
