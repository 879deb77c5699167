// Loads and stores, with their barriers.
#include "capi/bridge.h"

using namespace weir::capi;
using weir::Facts;
using weir::Value;

namespace weir::capi {
namespace {

static_assert(Facts(WEIR_NON_NULL) == kNonNull && Facts(WEIR_NULL) == kNull &&
              Facts(WEIR_NOT_REF) == kNotRef && Facts(WEIR_FRESH) == kFresh &&
              Facts(WEIR_UNINITIALIZED) == kUninitialized && Facts(WEIR_ROOT) == kRoot &&
              Facts(WEIR_WEAK_SLOT) == kWeakSlot);
static_assert(SlotKind{WEIR_SLOT_RAW} == SlotKind::kRaw &&
              SlotKind{WEIR_SLOT_VALUE} == SlotKind::kValue);

}  // namespace
}  // namespace weir::capi

weir_slot weir_field(weir_ref object, int32_t offset) {
  return {(from_c(object).address() + offset).as<void>(), WEIR_SLOT_ENCODED};
}

weir_slot weir_element(weir_thread* thread, weir_ref array, uint64_t index) {
  return infallible(__func__, [&] {
    return weir_slot{mutator_of(thread).element(from_c(array), index).address.as<void>(),
                     WEIR_SLOT_ENCODED};
  });
}

weir_slot weir_tail_slot(weir_ref object, weir_tail_field field, uint64_t index) {
  const weir::Address first = from_c(object).address() + field.offset;
  return {(first + index * field.stride_bytes).as<void>(), field.slot_kind};
}

weir_value weir_load(weir_thread* thread, weir_slot slot) {
  return infallible(__func__, [&] { return mutator_of(thread).load(to_slot(slot)).bits(); });
}

weir_value weir_load_acquire(weir_thread* thread, weir_slot slot) {
  return infallible(__func__,
                    [&] { return mutator_of(thread).load_acquire(to_slot(slot)).bits(); });
}

weir_value weir_load_weak(weir_thread* thread, weir_slot slot) {
  return infallible(__func__, [&] { return mutator_of(thread).load_weak(to_slot(slot)).bits(); });
}

void weir_store(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts) {
  infallible(__func__,
             [&] { mutator_of(thread).store(to_slot(slot), Value(value), Facts(facts)); });
}

void weir_store_release(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts) {
  infallible(__func__,
             [&] { mutator_of(thread).store_release(to_slot(slot), Value(value), Facts(facts)); });
}

void weir_store_owned(weir_thread* thread, weir_ref owner, weir_slot slot, weir_value value,
                      uint32_t facts) {
  infallible(__func__, [&] {
    mutator_of(thread).store_owned(from_c(owner), to_slot(slot), Value(value), Facts(facts));
  });
}

weir_value weir_compare_and_swap(weir_thread* thread, weir_slot slot, weir_value expected,
                                 weir_value desired, uint32_t facts) {
  return infallible(__func__, [&] {
    return mutator_of(thread)
        .compare_and_swap(to_slot(slot), Value(expected), Value(desired), Facts(facts))
        .bits();
  });
}

weir_value weir_exchange(weir_thread* thread, weir_slot slot, weir_value value, uint32_t facts) {
  return infallible(__func__, [&] {
    return mutator_of(thread).exchange(to_slot(slot), Value(value), Facts(facts)).bits();
  });
}

weir_status weir_copy_slots(weir_thread* thread, weir_slot target, weir_slot source, uint64_t count,
                            uint32_t facts) {
  return guarded([&] {
    mutator_of(required(thread, "thread"))
        .copy_slots({weir::Address::of(target.address), slot_kind(target.kind)},
                    {weir::Address::of(source.address), slot_kind(source.kind)}, count,
                    Facts(facts));
  });
}

void weir_fill_slots(weir_thread* thread, weir_slot target, uint64_t count, weir_value value,
                     uint32_t facts) {
  infallible(__func__, [&] {
    mutator_of(thread).fill_slots(to_slot(target), count, Value(value), Facts(facts));
  });
}

bool weir_can_store(weir_thread* thread, weir_ref array, weir_value value) {
  return infallible(__func__,
                    [&] { return mutator_of(thread).can_store(from_c(array), Value(value)); });
}
