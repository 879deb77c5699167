// Threads, objects, slots and dumps.
#include <array>

#include "capi/bridge.h"
#include "weir/dump.h"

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

const Type& own_type(const Mutator& mutator, const weir_type* given) {
  const Type& type = *from_c(required(given, "type"));
  check_own(mutator.heap().config(), type);
  return type;
}

// Only an allocation that misses the thread's buffer can wait, so only that pays for Uncancellable.
Ref allocate_uncancelled(const Mutator& mutator, LayoutHelper layout, std::uint64_t length,
                         const auto& allocate) {
  const detail::ThreadBlock& block = mutator.block();
  const std::uint64_t size_bytes =
      layout.is_array() ? layout.array_bytes(length) : layout.instance_bytes();
  if (!layout.needs_slow_path() && length <= detail::kMaxInlineLength &&
      block.tlab_top + size_bytes <= block.tlab_end) {
    return allocate();
  }
  const Uncancellable uncancellable;
  return allocate();
}

weir_status allocating(weir_thread* thread, weir_ref* object, const auto& allocate) {
  return guarded([&] {
    output(object, "the result");
    *object = to_c(allocate(mutator_of(required(thread, "thread"))));
    return *object != nullptr ? WEIR_OK : report(WEIR_EXHAUSTED, "the heap is exhausted");
  });
}

}  // namespace
}  // namespace weir::capi

weir_status weir_attach(weir_heap* heap, const char* name, weir_thread** thread) {
  return guarded_wait([&] {
    weir_thread*& result = output(thread, "thread");
    result = to_c(*new weir::Mutator(required(heap, "heap")->heap, name != nullptr ? name : ""));
  });
}

void weir_detach(weir_thread* thread) {
  const Uncancellable uncancellable;
  if (thread != nullptr) infallible(__func__, [&] { delete &mutator_of(thread); });
}

void weir_park(weir_thread* thread) {
  infallible(__func__, [&] { mutator_of(thread).park(); });
}

void weir_unpark(weir_thread* thread) {
  const Uncancellable uncancellable;
  infallible(__func__, [&] { mutator_of(thread).unpark(); });
}

void weir_poll(weir_thread* thread) {
  infallible(__func__, [&] {
    const weir::Mutator& mutator = mutator_of(thread);
    if (mutator.block().poll.load(std::memory_order_relaxed) == 0) return;
    const Uncancellable uncancellable;
    mutator.poll();
  });
}

void weir_forbid_collection(weir_thread* thread) {
  infallible(__func__, [&] { mutator_of(thread).forbid_collection(); });
}

weir_status weir_allow_collection(weir_thread* thread) {
  return guarded([&] { mutator_of(required(thread, "thread")).allow_collection(); });
}

weir_status weir_thread_word_offset(uint32_t index, int32_t* offset) {
  return guarded([&] { *required(offset, "offset") = weir::Mutator::word_offset(index); });
}

weir_status weir_interrupt(weir_thread* thread,
                           void (*callback)(void* context, weir_thread* thread), void* context) {
  return guarded([&] {
    if (callback == nullptr) weir::detail::refuse("callback is NULL");
    mutator_of(required(thread, "thread")).interrupt([=](weir::Mutator&) {
      callback(context, thread);
    });
  });
}

weir_status weir_call(weir_thread* thread, const void* function, const uint64_t* arguments,
                      size_t count, uint64_t* result) {
  return guarded([&] {
    std::array<std::uint64_t, 6> words{};
    if (count > words.size())
      weir::detail::refuse("count is ", count, ", but at most 6 can be passed");
    std::ranges::copy(list(arguments, count, "arguments"), words.begin());
    const std::uint64_t word =
        mutator_of(required(thread, "thread"))
            .call(weir::Address::of(required(function, "function")), words[0], words[1], words[2],
                  words[3], words[4], words[5]);
    if (result != nullptr) *result = word;
  });
}

weir_status weir_allocate(weir_thread* thread, const weir_type* type, weir_ref* object) {
  return allocating(thread, object, [&](weir::Mutator& mutator) {
    const weir::Type& known = own_type(mutator, type);
    if (known.kind() != weir::Type::Kind::kInstance) {
      weir::detail::refuse("'", known.name(), "' is an array or an interface");
    }
    return allocate_uncancelled(mutator, known.layout(), 0,
                                [&] { return mutator.allocate(known); });
  });
}

weir_status weir_allocate_array(weir_thread* thread, const weir_type* type, uint64_t length,
                                weir_ref* array) {
  return allocating(thread, array, [&](weir::Mutator& mutator) {
    const weir::Type& known = own_type(mutator, type);
    if (!known.is_array()) weir::detail::refuse("'", known.name(), "' is no array");
    return allocate_uncancelled(mutator, known.layout(), length,
                                [&] { return mutator.allocate_array(known, length); });
  });
}

weir_status weir_clone(weir_thread* thread, weir_ref object, weir_ref* copy) {
  return allocating(thread, copy, [&](weir::Mutator& mutator) {
    const weir::Ref original = from_c(required(object, "object"));
    if (!mutator.heap().contains(original.address())) {
      weir::detail::refuse("the object belongs to another heap");
    }
    const weir::LayoutHelper layout = mutator.heap().type_of(original).layout();
    const std::uint64_t length = layout.is_array() ? mutator.array_length(original) : 0;
    return allocate_uncancelled(mutator, layout, length, [&] { return mutator.clone(original); });
  });
}

const weir_type* weir_type_of(weir_thread* thread, weir_ref object) {
  return infallible(__func__,
                    [&] { return to_c(mutator_of(thread).heap().type_of(from_c(object))); });
}

uint64_t weir_object_size(weir_thread* thread, weir_ref object) {
  return infallible(__func__, [&] { return mutator_of(thread).object_size(from_c(object)); });
}

uint64_t weir_array_length(weir_thread* thread, weir_ref array) {
  return infallible(__func__, [&] { return mutator_of(thread).array_length(from_c(array)); });
}

uint32_t weir_identity_hash(weir_thread* thread, weir_ref object) {
  std::uint32_t hash = 0;
  guarded([&] { hash = mutator_of(required(thread, "thread")).identity_hash(from_c(object)); });
  return hash;
}

weir_status weir_pin(weir_thread* thread, weir_ref object) {
  return guarded(
      [&] { mutator_of(required(thread, "thread")).pin(from_c(required(object, "object"))); });
}

weir_status weir_unpin(weir_thread* thread, weir_ref object) {
  return guarded(
      [&] { mutator_of(required(thread, "thread")).unpin(from_c(required(object, "object"))); });
}

void weir_keep_alive(weir_thread* thread, weir_ref object) {
  infallible(__func__, [&] { mutator_of(thread).keep_alive(from_c(object)); });
}

weir_value weir_box(weir_thread* thread, weir_ref object, uint64_t tag) {
  return infallible(__func__, [&] { return mutator_of(thread).box(from_c(object), tag).bits(); });
}

weir_ref weir_unbox(weir_thread* thread, weir_value value) {
  return infallible(__func__, [&] { return to_c(mutator_of(thread).unbox(Value(value))); });
}

weir_slot weir_field(weir_ref object, int32_t offset) {
  return {(from_c(object).address() + offset).as<void>(), WEIR_SLOT_ENCODED};
}

weir_slot weir_element(weir_thread* thread, weir_ref array, uint64_t index) {
  return infallible(__func__, [&] {
    return weir_slot{mutator_of(thread).element(from_c(array), index).address.as<void>(),
                     WEIR_SLOT_ENCODED};
  });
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

weir_status weir_dump(weir_thread* thread, const char* file, const char* format) {
  return guarded_wait([&] {
    weir::dump_heap(mutator_of(required(thread, "thread")), required(file, "file"),
                    {.format = weir::parse_dump_format(required(format, "format"))});
  });
}
