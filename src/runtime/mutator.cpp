#include "weir/mutator.h"

#include <cstring>

#include "src/object/slot_walk.h"
#include "src/runtime/entries.h"
#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"
#include "weir/mutator_for.h"

namespace weir {
namespace {

using detail::Header;
using detail::ThreadRecord;

ThreadRecord& running_record(const Mutator& mutator) {
  ThreadRecord& record = ThreadRecord::of(mutator.thread());
  record.require_running();
  return record;
}

void check_object(const Mutator& mutator, Ref object, std::string_view function) {
  running_record(mutator);
  if (!mutator.heap().contains(object.address())) {
    detail::refuse(function, ": the object is null, or not in this heap");
  }
}

void check_type(const Mutator& mutator, Ref object, const Type* type, std::string_view function) {
  check_object(mutator, object, function);
  const Type& actual = mutator.heap().type_of(object);
  if (&actual != type) {
    detail::refuse(function, ": the object's type is ", actual.name(), ", not ", type->name());
  }
}

const detail::WeakTypes& weak_types(const Mutator& mutator) {
  return mutator.heap().runtime().types.weak();
}

// Not inline, so that the thread's identity is asked for anew each time.
[[gnu::noinline]] bool run_next_finalizer(Mutator& mutator) {
  detail::Runtime& runtime = mutator.heap().runtime();
  std::unique_lock guard(runtime.lock);
  const std::optional<detail::Finalizers::Due> due = runtime.weak_tables.finalizers.take_next();
  if (!due) return false;
  guard.unlock();
  mutator.keep_alive(due->object);  // a marking in progress may not have scanned the queue yet
  due->run(mutator, due->object);
  return true;
}

// The pre-barrier, for a part of an array or a tail.
void log_strong_slots(const Mutator& mutator, Ref object, detail::Span part) {
  const detail::Shape& shape = mutator.heap().runtime().model.shape(object);
  const auto log = [&](Address slot) { mutator.load_weak({slot}); };
  detail::with_encoding(mutator.codec().encoding, [&]<RefEncoding kEncoding>() {
    if (shape.rest == detail::Shape::Rest::kElements)
      return detail::walk_elements<kEncoding>(part, log);
    detail::walk_tail_map<kEncoding>(object, *shape.record, part, log);
  });
  detail::walk_listed_slots(object, *shape.record, part, [&](const detail::ObjectSlot& found) {
    if (found.role == detail::ObjectSlot::Role::kStrong) mutator.load_weak(found.slot);
  });
}

// A step of SplitMix64.
std::uint32_t next_hash(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return static_cast<std::uint32_t>((bits >> 32) % Header::kHashMask) + 1;
}

}  // namespace

// ---- Threads

Mutator::Mutator(Heap& heap, std::string name)
    : Interpreter(heap.config(), heap.runtime().attach(std::move(name), heap, *this).thread()),
      heap_(heap),
      codec_(heap.config()->refs) {}

Mutator::~Mutator() { heap_.runtime().threads.detach(ThreadRecord::of(thread())); }

bool detail::heap_has(const Mutator& mutator, Barrier barrier, RefEncoding encoding) {
  return mutator.heap().config()->barrier == barrier && mutator.codec().encoding == encoding;
}

const VmConfig& detail::config_for(const Mutator& mutator, Barrier barrier, RefEncoding encoding) {
  const VmConfig& config = mutator.heap().config();
  if (heap_has(mutator, barrier, encoding)) return config;
  refuse("MutatorFor: it was compiled for the ", name_of(barrier), " barrier and ",
         name_of(encoding), " references, but the heap has ", name_of(config->barrier), " and ",
         name_of(config->refs.encoding), "; set HeapOptions::barrier and refs to match");
}

Mutator& detail::caller_of(Heap& heap) {
  for (const ThreadRecord* thread = ThreadRecord::first_of_caller(); thread != nullptr;
       thread = thread->next_of_caller) {
    if (thread->own_stack.heap == &heap) return *thread->mutator;
  }
  fatal("a thread that is not attached to the heap used a Pin or a StackFrame of it");
}

const std::string& Mutator::name() const { return ThreadRecord::of(thread()).name; }
void Mutator::park() { heap_.runtime().safepoints.park(ThreadRecord::of(thread())); }
void Mutator::unpark() { heap_.runtime().safepoints.unpark(ThreadRecord::of(thread())); }
void Mutator::fail_not_running(Thread thread) { ThreadRecord::of(thread).fail_not_running(); }

// The next switch takes the slow path, which refuses it.
void Mutator::forbid_collection() {
  ThreadRecord& record = running_record(*this);
  ++record.scopes().no_collect_depth;
  record.switch_key = detail::SwitchKey::kNone;
}

void Mutator::allow_collection() {
  ThreadRecord& record = running_record(*this);
  if (record.scopes().no_collect_depth == 0)
    detail::refuse("allow_collection: collection is not forbidden");
  --record.scopes().no_collect_depth;
}

std::atomic<std::uint64_t>& Mutator::word(std::uint32_t index) const {
  return *(thread().address() + word_offset(index)).as<std::atomic<std::uint64_t>>();
}

std::int32_t Mutator::word_offset(std::uint32_t index) {
  static_assert(sizeof(detail::ThreadBlock::embedder_words) == std::size_t{8} * kWordCount);
  if (index >= kWordCount)
    detail::refuse("a thread has ", kWordCount, " words, and none with the index ", index);
  return static_cast<std::int32_t>(offsetof(detail::ThreadBlock, embedder_words) +
                                   std::size_t{8} * index);
}

void Mutator::interrupt(Interrupt callback) {
  ThreadRecord& record = ThreadRecord::of(thread());
  if (!callback) detail::refuse("interrupt: the callback is empty");
  if (record.is_lost)
    detail::refuse("interrupt: this forked child lacks the thread \"", record.name, "\"");
  detail::Interrupts added;
  added.push_back(std::move(callback));
  heap_.runtime().safepoints.add_interrupts(record, added);
}

// ---- Allocation

Ref Mutator::allocate_non_moving(const Type& type, std::uint64_t length) {
  if (length != 0 && !detail::has_length(type)) {
    detail::refuse("allocate_non_moving: ", type.name(), " is not an array, and takes no length");
  }
  return allocate_object(running_record(*this), type, length, true);
}

Ref Mutator::allocate_sized(const Type& type, std::uint64_t size_bytes) {
  if (type.layout() != LayoutHelper() || type.has_tail()) {
    detail::refuse("allocate_sized: ", type.name(), " has no size_of callback");
  }
  return allocate_sized_object(running_record(*this), type, size_bytes);
}

void Mutator::shorten(Ref object, std::uint64_t length) {
  using detail::ObjectModel;
  check_object(*this, object, "shorten");
  detail::Runtime& runtime = heap_.runtime();
  const detail::Shape& shape = runtime.model.shape(object);
  if (shape.element_bytes == 0)
    detail::refuse("shorten: ", shape.record->type->name(), " is not an array, and has no tail");
  if (length > array_length(object))
    detail::refuse("shorten: ", length, " is above the present length, ", array_length(object));

  const detail::Span before = ObjectModel::elements(object, shape);
  const detail::Span dropped{before.begin + length * shape.element_bytes, before.end};
  if (block().satb_active != 0) log_strong_slots(*this, object, dropped);

  const detail::Span cut{detail::align_up(dropped.begin, detail::kWordBytes),
                         detail::align_up(dropped.end, detail::kWordBytes)};
  if (runtime.space.is_large(object)) runtime.space.note_slack();
  runtime.collector->shorten(object, cut, [&] {
    const std::scoped_lock guard(runtime.lock);  // so that a forked child sees all of it or none
    std::memset(dropped.begin.as<void>(), 0, cut.begin - dropped.begin);
    detail::write_filler(cut);
    detail::atomic_write(object.address() + kArrayLengthOffset, length);
  });
}

void Mutator::store_element(Handle array, std::uint64_t index, Value value, Facts facts) const {
  const Ref object = array.ref();
  const Type* const type = object ? &heap_.type_of(object) : nullptr;
  if (type == nullptr || type->kind() != Type::Kind::kRefArray)
    detail::refuse("store_element: the handle holds no reference array");
  if (index >= array_length(object))
    detail::refuse("store_element: the index ", index, " is not below the length, ",
                   array_length(object));
  store(element(object, index), value, facts);
}

// ---- Object services

std::uint32_t Mutator::identity_hash(Ref object) {
  check_object(*this, object, "identity_hash");
  Header seen = Header::of(object);
  while (seen.hash() == 0) {
    const std::uint32_t hash = next_hash(ThreadRecord::of(thread()).hash_state);
    if (seen.with_hash(hash).replace(object, seen)) return hash;
  }
  return seen.hash();
}

std::uint8_t Mutator::flags(Ref object) { return Header::of(object).flags(); }

void Mutator::set_flags(Ref object, std::uint8_t flags) {
  if (flags > 3) detail::refuse("set_flags: ", flags, " does not fit in two bits");
  Header seen = Header::of(object);
  while (!seen.with_flags(flags).replace(object, seen)) continue;
}

void Mutator::pin(Ref object) {
  check_object(*this, object, "pin");
  detail::Runtime& runtime = heap_.runtime();
  const std::scoped_lock guard(runtime.lock);
  runtime.roots.pins.pin(object);
}

void Mutator::unpin(Ref object) {
  check_object(*this, object, "unpin");
  detail::Runtime& runtime = heap_.runtime();
  const std::scoped_lock guard(runtime.lock);
  if (!runtime.roots.pins.unpin(object)) detail::refuse("unpin: the object is not pinned");
}

void Mutator::set_external_bytes(Ref object, std::uint64_t size_bytes) {
  check_object(*this, object, "set_external_bytes");
  if (size_bytes >> 48 != 0) detail::refuse("set_external_bytes: ", size_bytes, " is impossible");
  detail::Runtime& runtime = heap_.runtime();
  const std::scoped_lock guard(runtime.lock);
  if (detail::OwnedCode* const code = detail::OwnedCode::find(runtime.model, object)) {
    runtime.weak_tables.owned_code.set_external_bytes(*code, size_bytes);
  } else {
    runtime.weak_tables.external_sizes.set(object, size_bytes);
  }
  runtime.slow_allocation.note_external_growth(ThreadRecord::of(thread()));
}

// ---- Weak references

Ref Mutator::make_weak(Value referent, Ref queue, Value payload) {
  const detail::WeakTypes& types = weak_types(*this);
  if (queue) check_type(*this, queue, types.reference_queue, "make_weak");
  ShadowFrame<3> roots(*this);
  roots[0].set(referent);
  roots[1].set(queue);
  roots[2].set(payload);
  const Ref weak = allocate(*types.weak_ref);
  if (!weak) return {};
  store(weak, types.referent, roots[0].value(), kFresh);
  store(weak, types.queue, roots[1].ref(), kFresh);
  store(weak, types.payload, roots[2].value(), kFresh);
  publish();
  return weak;
}

Value Mutator::weak_get(Ref weak) const {
  check_type(*this, weak, weak_types(*this).weak_ref, "weak_get");
  return load(weak, weak_types(*this).referent);
}

Value Mutator::weak_payload(Ref weak) const {
  check_type(*this, weak, weak_types(*this).weak_ref, "weak_payload");
  return load(weak, weak_types(*this).payload);
}

void Mutator::weak_clear(Ref weak) const {
  check_type(*this, weak, weak_types(*this).weak_ref, "weak_clear");
  store(weak, weak_types(*this).referent, heap_.options().cleared_weak, kNotRef);
}

Ref Mutator::make_queue() { return allocate(*weak_types(*this).reference_queue); }

Ref Mutator::poll_queue(Ref queue) {
  const detail::WeakTypes& types = weak_types(*this);
  check_type(*this, queue, types.reference_queue, "poll_queue");
  const std::scoped_lock guard(heap_.runtime().lock);
  const Ref oldest = load_ref(queue, types.head);
  if (!oldest) return {};
  const Ref next = load_ref(oldest, types.next);
  store(queue, types.head, next);
  store(next ? oldest : queue, next ? types.next : types.tail, Ref());
  return oldest;
}

// ---- Ephemerons

Ref Mutator::make_ephemeron(Value key, Value value) {
  const detail::WeakTypes& types = weak_types(*this);
  ShadowFrame<2> roots(*this);
  roots[0].set(key);
  roots[1].set(value);
  const Ref ephemeron = allocate(*types.ephemeron);
  if (!ephemeron) return {};
  store(ephemeron, types.key, roots[0].value(), kFresh);
  store(ephemeron, types.value, roots[1].value(), kFresh);
  publish();
  return ephemeron;
}

Value Mutator::ephemeron_key(Ref ephemeron) const {
  check_type(*this, ephemeron, weak_types(*this).ephemeron, "ephemeron_key");
  return load(ephemeron, weak_types(*this).key);
}

Value Mutator::ephemeron_value(Ref ephemeron) const {
  check_type(*this, ephemeron, weak_types(*this).ephemeron, "ephemeron_value");
  return load(ephemeron, weak_types(*this).value);
}

void Mutator::set_ephemeron_value(Ref ephemeron, Value value) const {
  check_type(*this, ephemeron, weak_types(*this).ephemeron, "set_ephemeron_value");
  store(ephemeron, weak_types(*this).value, value);
}

// ---- Finalizers and weak tables

void Mutator::add_finalizer(Ref object, Finalizer finalizer) {
  check_object(*this, object, "add_finalizer");
  if (!finalizer) detail::refuse("add_finalizer: the finalizer is empty");
  detail::Runtime& runtime = heap_.runtime();
  const std::scoped_lock guard(runtime.lock);
  runtime.weak_tables.finalizers.add(object, std::move(finalizer));
}

// A finalizer may move this stack to another thread.
std::uint64_t Mutator::run_finalizers() {
  const Stack& stack = running_record(*this).current_stack();
  for (std::uint64_t count = 0;; ++count) {
    stack.mutator().poll();
    if (!run_next_finalizer(stack.mutator())) return count;
  }
}

void Mutator::keep_alive(Ref object) const { load_weak({Address::of(&object), SlotKind::kRaw}); }

}  // namespace weir
