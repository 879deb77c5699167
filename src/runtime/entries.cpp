#include "src/runtime/entries.h"

#include <cstring>

#include "src/base/native_memory.h"
#include "src/object/slot_walk.h"
#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir::detail {
namespace {

// No heap holds an object of this size, or an array of this length; below it no size overflows.
constexpr std::uint64_t kImpossible = std::uint64_t{1} << 48;
// Some tens of microseconds, for which a pause may have to wait.
constexpr std::uint64_t kZeroingStepBytes = 512 * kKiB;

Runtime& runtime_of(const ThreadRecord& thread) { return thread.mutator->heap().runtime(); }

ThreadRecord& running(Thread thread) {
  ThreadRecord& record = ThreadRecord::of(thread);
  record.require_running();
  return record;
}

const TypeRecord& record_at(const ThreadRecord& thread, Address descriptor) {
  if (!runtime_of(thread).types.owns(descriptor)) {
    fatal("\"", thread.name, "\" allocated a type that belongs to another heap");
  }
  return *descriptor.as<Descriptor>()->shape.record;
}

// ---- Allocation

// Gives the embedder a chance to make room, and then tells the hooks.
Block handle_exhaustion(ThreadRecord& thread, const Type& type, const AllocationRequest& request) {
  Runtime& runtime = runtime_of(thread);
  struct Handling {
    bool& flag;
    bool was_set = std::exchange(flag, true);
    ~Handling() { flag = was_set; }
  } const handling{thread.scopes().is_handling_exhaustion};

  const Exhaustion exhaustion{*thread.mutator, type, request.size_bytes};
  const auto& callback = runtime.options.on_exhaustion;
  // Neither the callback nor a dump could do anything where the thread may not pause.
  const bool is_silent = handling.was_set || thread.scopes().no_collect_depth != 0;
  if (!is_silent && callback && callback(exhaustion)) {
    if (const Block block = runtime.slow_allocation.allocate(thread, request)) return block;
  }
  std::unique_lock guard(runtime.lock);
  ++runtime.observer.statistics.failed_allocations;
  if (is_silent) return {};
  // A hook may remove itself. With no memory for a copy, none would get far.
  decltype(runtime.exhaustion_hooks) hooks;
  if (!try_allocating([&] { hooks = runtime.exhaustion_hooks; })) return {};
  guard.unlock();
  for (const auto& hook : hooks) std::ignore = try_allocating([&] { hook(exhaustion); });
  return {};
}

// A pause may make the object old, which matters to kFresh only if it has slots. It is large, and
// so stays in place.
bool can_zero_in_steps(ThreadRecord& thread, const Type& type, std::uint64_t size_bytes) {
  return size_bytes > std::max(kZeroingStepBytes, runtime_of(thread).space.max_small_bytes()) &&
         has_length(type) && !type.info().descriptor.as<Descriptor>()->shape.has_slots() &&
         thread.scopes().no_collect_depth == 0;
}

void zero_in_steps(ThreadRecord& thread, Ref array, std::uint64_t size_bytes) {
  ShadowFrame<1> roots(*thread.mutator);
  roots[0].set(array);
  for (std::uint64_t done = kArrayDataOffset; done < size_bytes; done += kZeroingStepBytes) {
    runtime_of(thread).safepoints.yield(thread);
    std::memset((array.address() + done).as<void>(), 0,
                std::min(kZeroingStepBytes, size_bytes - done));
  }
}

Ref allocate_block(ThreadRecord& thread, const Type& type, AllocationRequest request,
                   std::uint64_t length) {
  Runtime& runtime = runtime_of(thread);
  request.non_moving |= record_at(thread, type.info().descriptor).non_moving;
  if (type.kind() == Type::Kind::kInterface) {
    fatal("\"", thread.name, "\" allocated ", type.name(), ", which is an interface");
  }
  runtime.stack_objects.release_some_dead();
  runtime.code_objects.unload_some_dead();
  Block block = runtime.slow_allocation.allocate(thread, request);
  if (!block) block = handle_exhaustion(thread, type, request);
  if (!block) return {};

  // No pause can begin before this thread's next safepoint.
  const Ref object(block.address);
  const bool zeroes_later = !block.is_zero && can_zero_in_steps(thread, type, request.size_bytes);
  if (!block.is_zero && !zeroes_later) std::memset(block.address.as<void>(), 0, request.size_bytes);
  Header(type.id()).write_to(object);
  if (has_length(type)) object.at<std::uint64_t>(kArrayLengthOffset) = length;
  store_store_fence();

  thread.uninitialised = {};
  thread.last_outside_tlab = {block.address, block.address + request.size_bytes};
  if (thread.hides_tlab) runtime.observer.allocated(object, type, request.size_bytes);
  if (zeroes_later) zero_in_steps(thread, object, request.size_bytes);
  return object;
}

Ref allocate_instance_entry(Thread thread, Address descriptor) {
  ThreadRecord& self = running(thread);
  const Type& type = *record_at(self, descriptor).type;
  if (has_length(type))
    fatal(type.name(), " is an array type, or has a tail; allocate it with a length");
  return allocate_object(self, type, 0, false);
}

Ref allocate_array_entry(Thread thread, Address descriptor, std::uint64_t length) {
  ThreadRecord& self = running(thread);
  const Type& type = *record_at(self, descriptor).type;
  if (!has_length(type)) fatal(type.name(), " is not an array type; allocate it without a length");
  return allocate_object(self, type, length, false);
}

Ref clone_entry(Thread thread, Ref original) {
  ThreadRecord& self = running(thread);
  const ObjectModel& model = runtime_of(self).model;
  const TypeRecord& record = model.record(original);
  if (record.is_unique()) refuse("clone: an object that owns code or a stack has no copies");
  const std::uint64_t size_bytes = model.size(original);
  const std::uint64_t length = has_length(*record.type) ? ObjectModel::length(original) : 0;

  ShadowFrame<1> roots(*self.mutator);
  roots[0].set(original);
  const Ref copy = allocate_block(self, *record.type, {size_bytes}, length);
  if (!copy) return {};

  // on_exhaustion may have shortened the original.
  const Ref source = roots[0].ref();
  if (length != 0 && ObjectModel::length(source) != length)
    self.mutator->shorten(copy, ObjectModel::length(source));
  const std::uint64_t copied_bytes = length != 0 ? model.size(source) : size_bytes;
  for (std::uint64_t offset = kHeaderBytes; offset < copied_bytes; offset += kWordBytes) {
    copy.at<std::uint64_t>(offset) =
        atomic_read<std::uint64_t, kSlotLoadOrder>(source.address() + offset);
  }
  // A marking in progress will not visit the copy, and so could not clear its weak slots.
  walk_listed_slots(copy, record, Span::everything(), [&](const ObjectSlot& found) {
    if (found.role == ObjectSlot::Role::kWeak) self.mutator->load_weak(found.slot);
  });
  store_store_fence();
  return copy;
}

// ---- Barriers and polls

// The config promises that these two, with all that they call, do no floating-point arithmetic.
void satb_queue_full_entry(Thread thread, Ref object) {
  ThreadRecord& self = running(thread);
  runtime_of(self).threads.flush_satb_queue(self);
  self.satb_index -= kWordBytes;
  self.satb_buffer[self.satb_index / kWordBytes] = object.address().bits();
}

void card_queue_full_entry(Thread thread, Address card) {
  ThreadRecord& self = running(thread);
  runtime_of(self).threads.flush_card_queue(self);
  self.card_queue_index -= kWordBytes;
  self.card_queue_buffer[self.card_queue_index / kWordBytes] = card.bits();
}

// The stack holds the callback, which may be left by longjmp, or be suspended and never resumed.
void run_interrupt(ThreadRecord& thread, Interrupts& taken) {
  struct Running {
    StackRecord& stack;
    ~Running() {
      stack.running_interrupts.pop_front();
      --stack.scopes().interrupt_depth;
    }
  } const running{thread.current_stack()};
  Interrupts& list = running.stack.running_interrupts;
  list.splice(list.begin(), taken);
  ++running.stack.scopes().interrupt_depth;
  list.front()(*thread.mutator);
}

void safepoint_entry(Thread thread) {
  ThreadRecord& self = running(thread);
  Safepoints& safepoints = runtime_of(self).safepoints;
  safepoints.yield(self);
  // One for each poll, so that the thread gets on however fast they come.
  if (Interrupts taken = safepoints.take_interrupt(self); !taken.empty())
    run_interrupt(self, taken);
}

std::uint64_t object_size_entry(Thread thread, Ref object) {
  return runtime_of(running(thread)).model.size(object);
}

// ---- Checks

// A slot in native memory does not show its owner, so it passes.
std::uint64_t is_fresh_entry(Thread thread, Address slot) {
  const ThreadRecord& self = running(thread);
  const bool may_be_fresh = Span{self.tlab.begin, self.tlab_top}.contains(slot) ||
                            self.last_outside_tlab.contains(slot) ||
                            !runtime_of(self).space.range().contains(slot);
  return may_be_fresh ? 1 : 0;
}

std::string_view explain_failure(Failure failure) {
  switch (failure) {
    case Failure::kUnhandledExhaustion:
      return "the heap is exhausted, or an array's length is impossible, at an allocation that "
             "has no on_failure label";
    case Failure::kNotNonNull:
      return "a store claimed kNonNull of a value that is not a reference";
    case Failure::kNotNull:
      return "a store claimed kNull of a value that is not 0";
    case Failure::kNotNonRef:
      return "a store claimed kNotRef of a reference";
    case Failure::kNotUninitialized:
      return "a store claimed kUninitialized of a slot that holds a reference";
    case Failure::kNotRoot:
      return "a store claimed kRoot of a slot inside the heap";
    case Failure::kSlotOutsideHeap:
      return "a store to a slot outside the heap did not claim kRoot";
    case Failure::kNotFresh:
      return "a store claimed kFresh of an object that is older than the last safepoint, or is "
             "another thread's";
  }
  return "a check failed, with a code that this heap does not know";
}

void fail_entry(Thread thread, Failure failure) {
  fatal("in emitted code on \"", running(thread).name, "\": ", explain_failure(failure));
}

}  // namespace

Ref allocate_object(ThreadRecord& thread, const Type& type, std::uint64_t length, bool non_moving) {
  if (!has_length(type)) return allocate_block(thread, type, {type.size_bytes(), non_moving}, 0);
  if (length >= kImpossible) return {};
  const Shape& shape = type.info().descriptor.as<Descriptor>()->shape;
  return allocate_block(thread, type, {ObjectModel::size_with(shape, length), non_moving}, length);
}

Ref allocate_sized_object(ThreadRecord& thread, const Type& type, std::uint64_t size_bytes) {
  if (size_bytes >= kImpossible) return {};
  size_bytes = std::max<std::uint64_t>(align_up(size_bytes, kWordBytes), type.size_bytes());
  return allocate_block(thread, type, {size_bytes}, 0);
}

Entries heap_entries() {
  return {
      .satb_queue_full = {.address = Address::of(satb_queue_full_entry),
                          .uses_floating_point = false},
      .card_queue_full = {.address = Address::of(card_queue_full_entry),
                          .uses_floating_point = false},
      .object_size = {Address::of(object_size_entry)},
      .is_fresh = {Address::of(is_fresh_entry)},
      .fail = {Address::of(fail_entry)},
      .allocate_instance = {Address::of(allocate_instance_entry)},
      .allocate_array = {Address::of(allocate_array_entry)},
      .clone = {Address::of(clone_entry)},
      .safepoint = {Address::of(safepoint_entry)},
  };
}

}  // namespace weir::detail
