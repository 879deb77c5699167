// The Interpreter's calls of the runtime.

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "weir/detail/message.h"
#include "weir/interpreter.h"

namespace weir {
namespace {

template <class Result, class... Arguments>
Result call_entry(const Entry& entry, std::string_view name, Thread thread,
                  Arguments... arguments) {
  if (!entry.address) detail::refuse("the config has no entries.", name);
  if (entry.thread_first) {
    return entry.address.as<Result(Thread, Arguments...)>()(thread, arguments...);
  }
  return entry.address.as<Result(Arguments..., Thread)>()(arguments..., thread);
}

}  // namespace

void Interpreter::call_satb_queue_full(Ref object) const {
  call_entry<void>(spec_->entries.satb_queue_full, "satb_queue_full", thread_, object);
}

void Interpreter::call_card_queue_full(Address card) const {
  call_entry<void>(spec_->entries.card_queue_full, "card_queue_full", thread_, card);
}

std::uint64_t Interpreter::call_object_size(Ref object) const {
  if (!spec_->entries.object_size.address) return 0;
  return call_entry<std::uint64_t>(spec_->entries.object_size, "object_size", thread_, object);
}

Ref Interpreter::call_allocate_instance(const TypeInfo& type) const {
  if (type.tail.element_bytes != 0) detail::refuse("the type has a tail: use allocate_array");
  if (type.layout.is_array()) detail::refuse("the type is an array: use allocate_array");
  return take_result(call_entry<Ref>(spec_->entries.allocate_instance, "allocate_instance", thread_,
                                     type.descriptor));
}

Ref Interpreter::call_allocate_array(const TypeInfo& type, std::uint64_t length) const {
  if (type.layout.is_instance()) detail::refuse("the type is not an array: use allocate");
  // A runtime with 4-byte lengths takes a signed 32-bit argument, and would not see the rest.
  constexpr std::uint64_t kMaxNarrowLength = std::numeric_limits<std::int32_t>::max();
  if (spec_->array_length_bytes == 4 && length > kMaxNarrowLength) return {};
  return take_result(call_entry<Ref>(spec_->entries.allocate_array, "allocate_array", thread_,
                                     type.descriptor, length));
}

Ref Interpreter::call_clone(Ref object) const {
  return take_result(call_entry<Ref>(spec_->entries.clone, "clone", thread_, object));
}

void Interpreter::call_safepoint() const {
  call_entry<void>(spec_->entries.safepoint, "safepoint", thread_);
}

Ref Interpreter::take_result(Ref returned) const {
  if (!spec_->result_offset) return returned;
  return Ref(Address(std::exchange(thread_field<std::uint64_t>(*spec_->result_offset), 0)));
}

}  // namespace weir
