// The Interpreter that a Mutator is. It has no barrier of its own: each common operation picks the
// BasicInterpreter that knows most about this heap. It needs no Heap, so the checker can run it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "weir/detail/heap_vm.h"
#include "weir/detail/inline.h"
#include "weir/interpreter.h"

namespace weir::detail {

class HeapInterpreter : public Interpreter {
  // These come first, since the functions below need their types.
  WEIR_INLINE auto any_heap() const {
    return BasicInterpreter<HeapVm<const HeapConstants&>>(HeapVm<const HeapConstants&>(constants_));
  }
  template <Barrier kBarrier, RefEncoding kEncoding = RefEncoding::kRaw>
  WEIR_INLINE auto fixed() const {
    using Vm = FixedVm<kBarrier, kEncoding, const HeapConstants&>;
    return BasicInterpreter<Vm>(Vm(constants_));
  }
  // For a bare access to a slot of 8 bytes, which is the same under every preset and encoding.
  WEIR_INLINE auto wide() const { return fixed<Barrier::kCard>(); }

 public:
  // Aborts unless the config has the heap's layout.
  HeapInterpreter(const VmConfig& config, Thread thread);
  HeapInterpreter(VmConfig&&, Thread) = delete;

  WEIR_INLINE Value load(Slot slot) const {
    if (is_wide()) [[likely]]
      return wide().load(slot);
    return any_heap().load(slot);
  }
  WEIR_INLINE Value load(Ref object, const Field& field) const {
    if (!is_strong(field)) [[unlikely]]
      return load_unusual(object, field);
    return load({object.address() + field.offset, field.kind});
  }

  WEIR_INLINE void store(Slot slot, Value value, Facts facts = {}) const {
    put(slot, value, facts);
  }
  WEIR_INLINE void store(Ref object, const Field& field, Value value, Facts facts = {}) const {
    put(object, field, value, facts);
  }
  WEIR_INLINE void store_null(Slot slot, Facts facts = {}) const {
    store(slot, Value(), facts | kNull);
  }

  Value box(Ref object, std::uint64_t tag = 0) const { return any_heap().box(object, tag); }
  Ref unbox(Value value) const { return any_heap().unbox(value); }
  bool is_ref(Value value) const { return any_heap().is_ref(value); }

  WEIR_INLINE Ref allocate(const TypeInfo& type) const { return any_heap().allocate(type); }
  WEIR_INLINE Ref allocate_array(const TypeInfo& type, std::uint64_t length) const {
    return any_heap().allocate_array(type, length);
  }
  Ref clone(Ref object) const { return any_heap().clone(object); }

  Address load_type(Ref object) const { return any_heap().load_type(object); }
  std::uint64_t array_length(Ref array) const { return any_heap().array_length(array); }
  bool is_instance(Ref object, const TypeInfo& type) const {
    return any_heap().is_instance(object, type);
  }
  WEIR_INLINE void poll() const { any_heap().poll(); }

 protected:
  const HeapConstants& constants() const { return constants_; }

  // Mutator's load_ref.
  WEIR_INLINE Ref read_ref(Slot slot) const {
    if (is_raw()) [[likely]]
      return wide().unbox(wide().load(slot));
    return unbox_from(constants_.refs, slot.kind, any_heap().load(slot));
  }
  WEIR_INLINE Ref read_ref(Ref object, const Field& field) const {
    if (!is_strong(field)) [[unlikely]]
      return read_unusual_ref(object, field);
    return read_ref({object.address() + field.offset, field.kind});
  }

  // Every store. The content is a Value or a Ref.
  template <class Content>
  WEIR_INLINE void put(Slot slot, Content content, Facts facts) const {
    constexpr bool kIsRef = std::is_same_v<Content, Ref>;
    const Value bare = as_value(content, RefCodec::raw(), slot.kind);
    if (facts.any(kFresh | kRoot)) {
      // No other fact matters then, and without them the compiler sees that no barrier is left.
      const Facts left = facts.any(kNull) ? kFresh | kNull : kFresh;
      const bool is_bare = kIsRef ? is_raw() : is_wide();
      if (is_bare) [[likely]]
        return wide().store(slot, bare, left);
      return any_heap().store(slot, as_value(content, constants_.refs, slot.kind), left);
    }
    if (form_ <= (kIsRef ? Form::kRawCard : Form::kTaggedCard)) [[likely]]
      return fixed<Barrier::kCard>().store(slot, bare, facts);
    if (form_ == Form::kRawLean) [[likely]]
      return fixed<Barrier::kG1Lean>().store(slot, bare, facts);
    if (form_ == Form::kRawCond) return fixed<Barrier::kCardCond>().store(slot, bare, facts);
    std::get<Store<Content>>(stores_)(*this, slot.address, slot.kind, content, facts);
  }
  template <class Content>
  WEIR_INLINE void put(Ref object, const Field& field, Content content, Facts facts) const {
    if (!is_strong(field)) [[unlikely]]
      return store_unusual(object, field, content, facts);
    put({object.address() + field.offset, field.kind}, content, facts);
  }

 private:
  // The stores that are inline, by how common they are: the collectors' defaults, and card-cond,
  // which is shorter than a call. `card` does not look at a Value, so it serves any 8-byte slot.
  enum class Form : std::uint8_t { kRawCard, kTaggedCard, kRawLean, kRawCond, kOther };
  static Form form_of(const VmSpec& spec);

  // The others are called through a pointer. g++ would pack a Slot for it on the inline paths too.
  template <class Content>
  using Store = void (*)(const HeapInterpreter&, Address, SlotKind, Content, Facts);
  template <Barrier kBarrier, RefEncoding kEncoding, class Content>
  static void store_for(const HeapInterpreter& self, Address place, SlotKind kind, Content content,
                        Facts facts);

  WEIR_INLINE static Value as_value(Value value, const RefCodec& /*refs*/, SlotKind /*kind*/) {
    return value;
  }
  WEIR_INLINE static Value as_value(Ref object, const RefCodec& refs, SlotKind kind) {
    return box_for(refs, kind, object);
  }

  bool is_raw() const { return constants_.refs.encoding == RefEncoding::kRaw; }
  bool is_wide() const { return constants_.slot_shift == 3; }
  // A slot that is not weak, in one comparison.
  static bool is_strong(const Field& field) { return field.is_slot > field.is_weak; }
  // For a field that is weak, or no slot.
  Value load_unusual(Ref object, const Field& field) const;
  Ref read_unusual_ref(Ref object, const Field& field) const;
  void store_unusual(Ref object, const Field& field, Value value, Facts facts) const;
  void store_unusual(Ref object, const Field& field, Ref value, Facts facts) const;

  HeapConstants constants_;
  Form form_;
  std::pair<Store<Value>, Store<Ref>> stores_;
};

}  // namespace weir::detail
