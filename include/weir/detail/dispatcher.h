// What is inside an Interpreter. It has no barrier of its own: each common operation picks the
// BasicInterpreter that knows most about the config.
//
// Nothing here is inlined by force, and this header is read together with those that are. So no
// `target` attribute or pragma of a program can come between a forced function and its caller.
#pragma once

#include <cstdint>
#include <type_traits>

#include "weir/detail/basic_interpreter.h"
#include "weir/detail/heap_vm.h"
#include "weir/detail/inline.h"

namespace weir::detail {

class Dispatcher {
 public:
  using General = BasicInterpreter<AnyVm>;

  explicit Dispatcher(AnyVm vm) : vm_(vm) {}

  const AnyVm& vm() const { return vm_; }
  General general() const { return General(vm_); }
  // Gives what `operate(path)` does, on a path that knows the layout if that is the heap's.
  template <class Operate>
  std::invoke_result_t<Operate, General> with_layout(Operate operate) const {
    if (vm_.shortcuts().has_heap_layout) [[likely]]
      return operate(as<HeapVm>());
    return operate(general());
  }

  WEIR_DETAIL_FLAT Value load(Slot slot) const {
    if (is_wide()) [[likely]]
      return wide().load(slot);
    return general().load(slot);
  }
  WEIR_DETAIL_FLAT Value load(Ref object, const Field& field) const {
    if (!is_strong(field)) [[unlikely]]
      return load_unusual(vm_, object, field);
    return load({object.address() + field.offset, field.kind});
  }
  WEIR_DETAIL_FLAT Ref load_ref(Slot slot) const {
    if (is_raw()) [[likely]]
      return wide().unbox(wide().load(slot));
    return unbox_from(vm_.refs(), slot.kind, general().load(slot));
  }
  WEIR_DETAIL_FLAT Ref load_ref(Ref object, const Field& field) const {
    raise_inline_limit(object.address().bits());
    if (!is_strong(field)) [[unlikely]]
      return load_unusual_ref(vm_, object, field);
    return load_ref({object.address() + field.offset, field.kind});
  }

  // The content is a Value or a Ref. g++ -O2 inlines up to 140 of its units, and counts them before
  // it folds most facts. These are near that, and the test Inlining.* says when they are over.
  template <class Content>
  WEIR_DETAIL_FLAT void store(Slot slot, Content content, Facts facts) const {
    raise_inline_limit(facts.bits());
    if (try_store(slot, content, facts)) [[likely]]
      return;
    // Only this overload has room for it.
    if (facts == kFresh && vm_.refs().encoding == RefEncoding::kCompressed) {
      return as<FixedVm<Barrier::kCard, RefEncoding::kCompressed, HeapVm>>().store(
          slot, as_value(content, RefCodec::raw(), slot.kind), kFresh);
    }
    store_other(vm_, slot.address, slot.kind, content, facts);
  }
  template <class Content>
  WEIR_DETAIL_FLAT void store(Ref object, const Field& field, Content content, Facts facts) const {
    raise_inline_limit(facts.bits());
    if (!is_strong(field) || !try_store({object.address() + field.offset}, content, facts))
        [[unlikely]]
      store_other(vm_, object, field, content, facts);
  }

  WEIR_DETAIL_FLAT Ref allocate(const TypeInfo& type) const {
    if (!vm_.shortcuts().has_heap_layout) [[unlikely]]
      return allocate_other(vm_, type);
    return as<HeapVm>().allocate(type);
  }
  WEIR_DETAIL_FLAT Ref allocate_array(const TypeInfo& type, std::uint64_t length) const {
    raise_inline_limit(length);
    if (!vm_.shortcuts().has_heap_layout) [[unlikely]]
      return allocate_other(vm_, type, length);
    return as<HeapVm>().allocate_array(type, length);
  }

  static Value as_value(Value value, const RefCodec& /*refs*/, SlotKind /*kind*/) { return value; }
  static Value as_value(Ref object, const RefCodec& refs, SlotKind kind) {
    return box_for(refs, kind, object);
  }

 private:
  template <Barrier kBarrier>
  using Raw = FixedVm<kBarrier, RefEncoding::kRaw, HeapVm>;
  template <class Vm>
  BasicInterpreter<Vm> as() const {
    return BasicInterpreter<Vm>(Vm(vm_.config(), vm_.thread()));
  }
  // For a bare access to a slot of 8 bytes, which is the same under every config.
  BasicInterpreter<Raw<Barrier::kCard>> wide() const { return as<Raw<Barrier::kCard>>(); }

  // Does nothing, and gives false, unless the store is one of those that are inline. With these
  // configs the slot's kind makes no difference.
  template <class Content>
  WEIR_DETAIL_FLAT bool try_store(Slot slot, Content content, Facts facts) const {
    constexpr bool kIsRef = std::is_same_v<Content, Ref>;
    const Value value = as_value(content, RefCodec::raw(), slot.kind);
    if (facts.any(kNoPostBarrier)) {
      if (!(kIsRef ? is_raw() : is_wide()) || general().must_log(facts)) [[unlikely]]
        return false;
      wide().store(slot, facts.any(kNull) ? Value() : value, kFresh);
      return true;
    }
    // No fact that is left bears on the post-barrier.
    const StoreForm form = vm_.shortcuts().store_form;
    if (form <= (kIsRef ? StoreForm::kRawCard : StoreForm::kTaggedCard)) [[likely]] {
      as<Raw<Barrier::kCard>>().store(slot, value);
    } else if (form == StoreForm::kRawLean) [[likely]] {
      const auto lean = as<Raw<Barrier::kG1Lean>>();
      if (lean.must_log({})) [[unlikely]]
        return false;
      lean.store(slot, value, kUninitialized);  // which leaves out the pre-barrier
    } else if (form == StoreForm::kRawCond) {
      as<Raw<Barrier::kCardCond>>().store(slot, value);
    } else {
      return false;
    }
    return true;
  }

  bool is_raw() const { return vm_.refs().encoding == RefEncoding::kRaw; }
  bool is_wide() const { return vm_.slot_shift() == 3; }
  // A slot that is not weak, in one comparison.
  static bool is_strong(const Field& field) { return field.is_slot > field.is_weak; }

  // For the other configs. Given a Slot, g++ would pack it on the inline paths too.
  static void store_other(AnyVm vm, Address place, SlotKind kind, Value value, Facts facts);
  static void store_other(AnyVm vm, Address place, SlotKind kind, Ref value, Facts facts);
  static Ref allocate_other(AnyVm vm, const TypeInfo& type);
  static Ref allocate_other(AnyVm vm, const TypeInfo& type, std::uint64_t length);
  // For a field that is weak, or no slot.
  static Value load_unusual(AnyVm vm, Ref object, const Field& field);
  static Ref load_unusual_ref(AnyVm vm, Ref object, const Field& field);
  static void store_other(AnyVm vm, Ref object, const Field& field, Value value, Facts facts);
  static void store_other(AnyVm vm, Ref object, const Field& field, Ref value, Facts facts);

  AnyVm vm_;
};

}  // namespace weir::detail
