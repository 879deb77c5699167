#include "weir/detail/dispatcher.h"

#include <array>
#include <utility>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// The stores that are out of line: one for each preset and encoding of a heap, and then one for
// any other runtime.
constexpr std::size_t kEncodingCount = static_cast<std::size_t>(RefEncoding::kTagged32) + 1;
constexpr std::size_t kHeapStoreCount = kBarrierTraits.size() * kEncodingCount;

template <std::size_t kIndex>
using VmAt = std::conditional_t<kIndex == kHeapStoreCount, AnyVm,
                                FixedVm<static_cast<Barrier>(kIndex / kEncodingCount),
                                        static_cast<RefEncoding>(kIndex % kEncodingCount), HeapVm>>;

std::size_t store_index_of(const VmSpec& spec) {
  const auto encoding = static_cast<std::size_t>(spec.refs.encoding);
  if (!has_heap_layout(spec) || encoding >= kEncodingCount) return kHeapStoreCount;
  return static_cast<std::size_t>(spec.barrier) * kEncodingCount + encoding;
}

template <class Vm, class Content>
[[gnu::flatten]] void store_on(AnyVm any, Address place, SlotKind kind, Content content,
                               Facts facts) {
  const Vm vm(any.config(), any.thread());
  const BasicInterpreter<Vm> path(vm);
  const Value value = Dispatcher::as_value(content, vm.refs(), kind);
  // The usual case gets a copy that has no test of a fact.
  if (facts == Facts()) [[likely]]
    return path.store({place, kind}, value);
  path.store({place, kind}, value, facts);
}

template <class Content>
constexpr auto kStores = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{&store_on<VmAt<kIndex>, Content>...};
}(std::make_index_sequence<kHeapStoreCount + 1>());

StoreForm store_form_of(const VmSpec& spec) {
  if (!has_heap_layout(spec)) return StoreForm::kOther;
  const bool is_raw = spec.refs.encoding == RefEncoding::kRaw;
  if (spec.barrier == Barrier::kCard && spec.refs.slot_bytes() == 8)
    return is_raw ? StoreForm::kRawCard : StoreForm::kTaggedCard;
  if (is_raw && spec.barrier == Barrier::kG1Lean) return StoreForm::kRawLean;
  return is_raw && spec.barrier == Barrier::kCardCond ? StoreForm::kRawCond : StoreForm::kOther;
}

}  // namespace

Shortcuts shortcuts_of(const VmSpec& spec) {
  return {.region_bytes = has_satb(spec.barrier) ? std::uint64_t{1} << spec.region_shift : 0,
          .slot_shift = spec.refs.slot_shift(),
          .has_heap_layout = has_heap_layout(spec),
          .store_form = store_form_of(spec),
          .store_index = static_cast<std::uint8_t>(store_index_of(spec))};
}

CopiedHeapVm::CopiedHeapVm(const VmConfig& config, Thread thread)
    : HeapVm(config, thread),
      card_table_base_(config->card_table_base),
      region_bytes_(shortcuts().region_bytes),
      type_base_(config->type_base),
      refs_(config->refs) {
  if (!shortcuts().has_heap_layout)
    fatal("the heap's config differs from kHeapLayout, which inline code was compiled for");
}

void Dispatcher::store_other(AnyVm vm, Address place, SlotKind kind, Value value, Facts facts) {
  kStores<Value>[vm.shortcuts().store_index](vm, place, kind, value, facts);
}

void Dispatcher::store_other(AnyVm vm, Address place, SlotKind kind, Ref value, Facts facts) {
  kStores<Ref>[vm.shortcuts().store_index](vm, place, kind, value, facts);
}

Ref Dispatcher::allocate_other(AnyVm vm, const TypeInfo& type) {
  return General(vm).allocate(type);
}

Ref Dispatcher::allocate_other(AnyVm vm, const TypeInfo& type, std::uint64_t length) {
  return General(vm).allocate_array(type, length);
}

Value Dispatcher::load_unusual(AnyVm vm, Ref object, const Field& field) {
  return General(vm).load(object, field);
}

Ref Dispatcher::load_unusual_ref(AnyVm vm, Ref object, const Field& field) {
  return unbox_from(vm.refs(), field.kind, load_unusual(vm, object, field));
}

void Dispatcher::store_other(AnyVm vm, Ref object, const Field& field, Value value, Facts facts) {
  const Slot slot = General::field(object, field);
  store_other(vm, slot.address, slot.kind, value, field.is_weak ? facts | kWeakSlot : facts);
}

void Dispatcher::store_other(AnyVm vm, Ref object, const Field& field, Ref value, Facts facts) {
  const Slot slot = General::field(object, field);
  store_other(vm, slot.address, slot.kind, value, field.is_weak ? facts | kWeakSlot : facts);
}

}  // namespace weir::detail
