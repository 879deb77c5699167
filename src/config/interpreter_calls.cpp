#include "weir/detail/interpreter_calls.h"

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

template <class Result, class... Arguments>
Result call_entry(const Entry& entry, std::string_view name, Thread thread,
                  Arguments... arguments) {
  if (!entry.address) refuse("the config has no entries.", name);
  if (entry.thread_first) {
    return entry.address.as<Result(Thread, Arguments...)>()(thread, arguments...);
  }
  return entry.address.as<Result(Arguments..., Thread)>()(arguments..., thread);
}

Ref take_result(const VmSpec& spec, Thread thread, Ref returned) {
  if (!spec.result_offset) return returned;
  return Ref(
      Address(std::exchange(*(thread.address() + *spec.result_offset).as<std::uint64_t>(), 0)));
}

}  // namespace

void call_satb_queue_full(const VmSpec& spec, Thread thread, Ref object) {
  call_entry<void>(spec.entries.satb_queue_full, "satb_queue_full", thread, object);
}

void call_card_queue_full(const VmSpec& spec, Thread thread, Address card) {
  call_entry<void>(spec.entries.card_queue_full, "card_queue_full", thread, card);
}

std::uint64_t call_object_size(const VmSpec& spec, Thread thread, Ref object) {
  if (!spec.entries.object_size.address) return 0;
  return call_entry<std::uint64_t>(spec.entries.object_size, "object_size", thread, object);
}

Ref call_allocate_instance(const VmSpec& spec, Thread thread, const TypeInfo& type) {
  if (type.tail.element_bytes != 0) refuse("the type has a tail: use allocate_array");
  if (type.layout.is_array()) refuse("the type is an array: use allocate_array");
  return take_result(spec, thread,
                     call_entry<Ref>(spec.entries.allocate_instance, "allocate_instance", thread,
                                     type.descriptor));
}

Ref call_allocate_array(const VmSpec& spec, Thread thread, const TypeInfo& type,
                        std::uint64_t length) {
  if (type.layout.is_instance()) refuse("the type is not an array: use allocate");
  // A runtime with 4-byte lengths takes a signed 32-bit argument, and would not see the rest.
  constexpr std::uint64_t kMaxNarrowLength = std::numeric_limits<std::int32_t>::max();
  if (spec.array_length_bytes == 4 && length > kMaxNarrowLength) return {};
  return take_result(spec, thread,
                     call_entry<Ref>(spec.entries.allocate_array, "allocate_array", thread,
                                     type.descriptor, length));
}

Ref call_clone(const VmSpec& spec, Thread thread, Ref object) {
  return take_result(spec, thread, call_entry<Ref>(spec.entries.clone, "clone", thread, object));
}

void call_safepoint(const VmSpec& spec, Thread thread) {
  call_entry<void>(spec.entries.safepoint, "safepoint", thread);
}

void refuse_plain_field(std::int32_t offset) {
  refuse("the field at offset ", offset, " holds no reference");
}

}  // namespace weir::detail
