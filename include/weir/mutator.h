// A thread's access to a heap.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>

#include "weir/detail/enter.h"
#include "weir/detail/inline.h"
#include "weir/detail/thread_block.h"
#include "weir/interpreter.h"
#include "weir/type.h"
#include "weir/value.h"
#include "weir/weak_constant.h"

namespace weir {

class Handle;
class Heap;

// Attaches the calling thread for as long as it lives. A pause waits for every attached thread, so
// the thread must allocate or poll() often, and be parked while it blocks.
//
// It is the thread's Interpreter: load, store, allocate, copy_slots, poll and the rest are there.
// It tests the heap's preset and encoding as it goes; a MutatorFor has them compiled in.
// Unless it says otherwise, a function needs the caller to be that thread, and not parked. Only
// those that say so may collect; they keep their own arguments up to date, and give null if the
// heap is exhausted.
class Mutator : public Interpreter {
 public:
  // Waits for a pause to end. Messages and dumps call the thread `name`, or "thread N". Throws an
  // Error if the thread is already attached to this heap.
  explicit Mutator(Heap& heap, std::string name = {});
  Mutator(const Mutator&) = delete;
  Mutator& operator=(const Mutator&) = delete;
  ~Mutator();

  // For C++ that emitted code has called with its thread register.
  static Mutator& of(Thread thread) {
    Mutator* const mutator = thread.address().as<detail::ThreadBlock>()->mutator;
    if (mutator == nullptr) fail_not_running(thread);
    return *mutator;
  }

  Heap& heap() const { return heap_; }
  const RefCodec& codec() const { return codec_; }
  const std::string& name() const;

  // ---- Slots, in terms of Ref. A store adds no tag beyond the encoding's own.

  using Interpreter::store;
  WEIR_DETAIL_FLAT void store(Slot slot, Ref value, Facts facts = {}) const {
    path_.store(slot, value, facts);
  }
  WEIR_DETAIL_FLAT void store(Ref object, const Field& field, Ref value, Facts facts = {}) const {
    path_.store(object, field, value, facts);
  }
  // Null if the slot holds no reference.
  WEIR_DETAIL_FLAT Ref load_ref(Slot slot) const { return path_.load_ref(slot); }
  WEIR_DETAIL_FLAT Ref load_ref(Ref object, const Field& field) const {
    return path_.load_ref(object, field);
  }
  using Interpreter::element;
  // Only for a reference array: a tail starts elsewhere.
  Slot element(Ref array, std::uint64_t index) const {
    return {array.address() + kArrayDataOffset + (index << path_.vm().slot_shift())};
  }

  // ---- The same through handles and Roots, from weir/handles.h. They are read last, so another
  // argument may allocate. In store(a.ref(), f, allocate(t)), some compilers read `a` first, and
  // the store is lost if the object then moves.

  WEIR_DETAIL_FLAT void store(Handle object, const Field& field, Value value,
                              Facts facts = {}) const;
  WEIR_DETAIL_FLAT void store(Handle object, const Field& field, Ref value, Facts facts = {}) const;
  WEIR_DETAIL_FLAT void store(Handle object, const Field& field, Handle value,
                              Facts facts = {}) const;
  WEIR_DETAIL_FLAT void store(Ref object, const Field& field, Handle value, Facts facts = {}) const;
  // These throw an Error unless `array` is a reference array that has such an index.
  void store_element(Handle array, std::uint64_t index, Value value, Facts facts = {}) const;
  void store_element(Handle array, std::uint64_t index, Ref value, Facts facts = {}) const;
  void store_element(Handle array, std::uint64_t index, Handle value, Facts facts = {}) const;

  // ---- Allocation, beyond allocate, allocate_array and clone. May collect.

  // An instance, array or object with a tail that never moves. Unlike a pinned one, it can die.
  Ref allocate_non_moving(const Type& type, std::uint64_t length = 0);
  // An instance of a type that has TypeSpec::size_of. Throws an Error for any other type.
  Ref allocate_sized(const Type& type, std::uint64_t size_bytes);

  // Lowers the length of an array or a tail, in place. Does not collect, and the memory is free
  // after a later collection. An object that is no longer large may then move. No other thread may
  // be using the object. Throws an Error if `length` is above the present one.
  void shorten(Ref object, std::uint64_t length);

  // ---- Calls and safepoints

  // Calls emitted code under the C convention: call(function, thread(), ...). Each argument and the
  // result is a word, a float or a double. Code that has a frame must be entered this way. May
  // collect and throw, if the code does.
  template <class Result, class... Parameters>
  Result call(Result (*function)(Parameters...), std::type_identity_t<Parameters>... arguments) {
    return call<Result>(Address::of(function), arguments...);
  }
  template <class Result = std::uint64_t, detail::Scalar... Arguments>
  Result call(Address function, Arguments... arguments) {
    if (block().state != detail::ThreadState::kRunning) fail_not_running(thread());
    const detail::CallScope scope(*block().stack);
    return detail::enter<Result>(block().frame_link, function, arguments...);
  }

  // Between the two, pauses do not wait for this thread, and it touches no root and no object that
  // can move. Together they are a safepoint. See Parked.
  void park();
  void unpark();

  // Between the two, this thread reaches no safepoint. They nest. See NoCollectScope.
  void forbid_collection();
  void allow_collection();

  // ---- For other threads too, for as long as this Mutator lives

  // Words for the embedder, such as a stack limit. They start as 0, and are no roots. Emitted code
  // finds one at word_offset(index) from its thread register. Both throw an Error for a bad index.
  static constexpr std::uint32_t kWordCount = 8;
  std::atomic<std::uint64_t>& word(std::uint32_t index) const;
  static std::int32_t word_offset(std::uint32_t index);

  // Has this thread run `callback` at its next poll outside a NoCollectScope. Several take a poll
  // each, in order. It may collect, run emitted code, switch stacks, and throw or land out of that
  // poll. It is dropped if the thread detaches first. This does not wait, but locks, so it is not
  // for a signal handler.
  using Interrupt = std::function<void(Mutator&)>;
  void interrupt(Interrupt callback);

  // ---- Object services. Objects are not null.

  // 24 bits, never 0, and the same for the object's whole life.
  std::uint32_t identity_hash(Ref object);
  // Two header bits for the embedder, 0 at first.
  static std::uint8_t flags(Ref object);
  static void set_flags(Ref object, std::uint8_t flags);

  // Keeps an object alive and in place until as many calls of unpin, by any thread. See Pin.
  void pin(Ref object);
  void unpin(Ref object);

  // Says how much memory the object owns outside the heap, until it dies or the next call. Growth
  // of the total brings collections forward.
  void set_external_bytes(Ref object, std::uint64_t size_bytes);

  // ---- Weak references, ephemerons and finalizers; docs/collectors.md has their order

  // May collect. When the referent dies it is cleared, and the weak reference joins `queue`, if it
  // has one and is itself alive. `payload` is held strongly.
  Ref make_weak(Value referent, Ref queue = {}, Value payload = {});
  Value weak_get(Ref weak) const;
  Value weak_payload(Ref weak) const;
  // Does not enqueue.
  void weak_clear(Ref weak) const;

  // May collect.
  Ref make_queue();
  // The oldest weak reference in the queue, or null. Several threads may poll one queue.
  Ref poll_queue(Ref queue);

  // May collect. Holds `value` for as long as `key` is reachable otherwise; then both are cleared.
  Ref make_ephemeron(Value key, Value value);
  Value ephemeron_key(Ref ephemeron) const;
  Value ephemeron_value(Ref ephemeron) const;
  void set_ephemeron_value(Ref ephemeron, Value value) const;

  // Refills a weak constant of this heap. Other threads may read or write it meanwhile, and see the
  // old value or the new. Throws an Error for an object that is not in this heap.
  // load_weak_constant and is_cached read one.
  void store_weak(WeakConstant constant, Value value) const;
  void store_weak(WeakConstant constant, Ref object) const { store_weak(constant, box(object)); }

  // When the object is found unreachable it is kept, and `finalizer` is queued, once.
  using Finalizer = std::function<void(Mutator&, Ref)>;
  void add_finalizer(Ref object, Finalizer finalizer);
  // Runs the queued finalizers on this thread, and counts them. May collect and throw, if they do.
  std::uint64_t run_finalizers();

  // Tells a marking in progress that an object from a weak table is now held strongly.
  void keep_alive(Ref object) const;

  // The layer below, for Weir's own headers. Not a stable interface.
  detail::ThreadBlock& block() const { return *thread().address().as<detail::ThreadBlock>(); }

 private:
  [[noreturn, gnu::cold]] static void fail_not_running(Thread thread);

  Heap& heap_;
  RefCodec codec_;
};

// Parks the thread for a scope: a blocking call, a join, or long native work.
class Parked {
 public:
  explicit Parked(Mutator& mutator) : mutator_(mutator) { mutator.park(); }
  Parked(const Parked&) = delete;
  Parked& operator=(const Parked&) = delete;
  ~Parked() { mutator_.unpark(); }

 private:
  Mutator& mutator_;
};

// For code that cannot root its references: within the scope, none goes stale. This thread's
// allocations grow the heap instead of collecting, and at max_bytes give null, without a call of
// on_exhaustion. Its polls do nothing, so other threads' pauses wait for the scope's end. Parking,
// and any function that pauses, throws an Error.
class NoCollectScope {
 public:
  explicit NoCollectScope(Mutator& mutator) : mutator_(mutator) { mutator.forbid_collection(); }
  NoCollectScope(const NoCollectScope&) = delete;
  NoCollectScope& operator=(const NoCollectScope&) = delete;
  ~NoCollectScope() { mutator_.allow_collection(); }

 private:
  Mutator& mutator_;
};

}  // namespace weir
