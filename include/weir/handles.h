// Roots that belong to one stack, and end with a C++ scope. Only the thread that runs that stack
// uses them, while it is not parked. They end in the reverse order of their making. Nothing here
// collects.
#pragma once

#include <array>
#include <cstddef>

#include "weir/detail/inline.h"
#include "weir/detail/thread_block.h"
#include "weir/mutator.h"
#include "weir/ref_codec.h"
#include "weir/value.h"

namespace weir {

namespace detail {
// The calling thread's. Aborts if that is not attached.
Mutator& caller_of(Heap& heap);
}  // namespace detail

// Refers to a root; a copy refers to the same one. Under HeapOptions::verify, the use of one whose
// HandleScope has ended aborts, as soon as it could give a wrong answer.
class Handle {
 public:
  Value value() const { return *cell(); }
  Ref ref() const { return codec_->unbox(*cell()); }  // null if the value is no reference
  void set(Value value) const { *cell() = value; }
  // With no tag but the encoding's own, so h.set(h.ref()) drops any other. Pass a Value to keep it.
  void set(Ref object) const { *cell() = codec_->box(object); }
  Slot slot() const { return {Address::of(cell()), SlotKind::kValue}; }

 private:
  friend class HandleScope;
  friend class Root;
  template <std::size_t>
  friend class ShadowFrame;
  Handle(Value* cell, const RefCodec& codec, Value stamp = {})
      : cell_(cell), codec_(&codec), stamp_(stamp) {}

  Value* cell() const {
    if (stamp_ != Value() && cell_[1] != stamp_) [[unlikely]]
      fail_stale();
    return cell_;
  }
  [[noreturn, gnu::cold]] static void fail_stale();

  Value* cell_;
  const RefCodec* codec_;
  Value stamp_;  // under `verify`, what the next cell holds for as long as this one is ours
};

// Any number of handles, which last until the scope ends.
//
//   weir::HandleScope scope(mutator);
//   const weir::Handle list = scope.hold(mutator.allocate(pair));
//   mutator.store(list, cdr, mutator.allocate(pair));  // may move the first pair
//   return scope.escape(list);
class HandleScope {
 public:
  explicit HandleScope(Mutator& mutator)
      : stack_(*mutator.block().stack),
        base_(stack_.scopes.handle_top),
        record_{stack_.scopes.newest_handles, base_},
        end_(stack_.scopes.handle_end) {
    stack_.scopes.newest_handles = &record_;
  }
  HandleScope(const HandleScope&) = delete;
  HandleScope& operator=(const HandleScope&) = delete;
  ~HandleScope() {
    if (stack_.scopes.handle_top != record_.top)
      detail::note_misplaced_end(stack_, "a HandleScope");
    stack_.scopes.handle_top = base_;
    stack_.scopes.handle_end = end_;
    stack_.scopes.newest_handles = record_.previous;
  }

  // Aborts if an inner scope holds handles, since this one would end with those. May throw
  // std::bad_alloc.
  Handle hold(Value value) {
    detail::Scopes& scopes = stack_.scopes;
    Value* const cell = record_.top;
    if (cell != scopes.handle_top || cell == scopes.handle_end) [[unlikely]] {
      // Returned as it is, the result would keep every handle in memory.
      const Handle slow = hold_slowly(value);
      return {slow.cell_, *slow.codec_, slow.stamp_};
    }
    *cell = value;
    scopes.handle_top = record_.top = cell + 1;
    return {cell, *stack_.codec};
  }
  WEIR_DETAIL_FLAT Handle hold(Ref object) { return hold(stack_.codec->box(object)); }

  // Ends all of this scope's handles, and gives one of the scope around it that holds the same as
  // `result`. Throws an Error, and ends none, if no scope of this stack is around it or one is
  // inside.
  Handle escape(Handle result);

 private:
  [[gnu::cold]] Handle hold_slowly(Value value);

  detail::StackBlock& stack_;
  Value* base_;
  detail::HandleRecord record_;
  // Not beside base_, or g++ reads both with one load that no store can forward to, and stalls.
  Value* end_;
};

// A frame of the shadow stack: N roots on the C++ stack, which start as 0.
template <std::size_t N>
class ShadowFrame {
 public:
  explicit ShadowFrame(Mutator& mutator)
      : stack_(*mutator.block().stack), record_{stack_.scopes.shadow_top, values_.data(), N} {
    stack_.scopes.shadow_top = &record_;
  }
  ShadowFrame(const ShadowFrame&) = delete;
  ShadowFrame& operator=(const ShadowFrame&) = delete;
  ~ShadowFrame() {
    if (stack_.scopes.shadow_top != &record_) detail::note_misplaced_end(stack_, "a ShadowFrame");
    stack_.scopes.shadow_top = record_.previous;
  }

  Handle operator[](std::size_t index) { return {&values_[index], *stack_.codec}; }

 private:
  detail::StackBlock& stack_;
  std::array<Value, N> values_{};
  detail::ShadowRecord record_;
};

// Keeps an object alive and in place, so that native code may use its address, even while this
// thread is parked.
class Pin {
 public:
  Pin(Mutator& mutator, Ref object) : heap_(mutator.heap()), object_(object) {
    mutator.pin(object);
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() { detail::caller_of(heap_).unpin(object_); }

  Ref ref() const { return object_; }

 private:
  Heap& heap_;  // and not the Mutator, since its stack may move to another thread
  Ref object_;
};

WEIR_DETAIL_FLAT void Mutator::store(Handle object, const Field& field, Value value,
                                     Facts facts) const {
  store(object.ref(), field, value, facts);
}
WEIR_DETAIL_FLAT void Mutator::store(Handle object, const Field& field, Ref value,
                                     Facts facts) const {
  store(object.ref(), field, value, facts);
}
WEIR_DETAIL_FLAT void Mutator::store(Handle object, const Field& field, Handle value,
                                     Facts facts) const {
  store(object.ref(), field, value, facts);
}
WEIR_DETAIL_FLAT void Mutator::store(Ref object, const Field& field, Handle value,
                                     Facts facts) const {
  const bool is_raw = field.kind == SlotKind::kRaw;
  store(object, field, is_raw ? RefCodec::raw().box(value.ref()) : value.value(), facts);
}
inline void Mutator::store_element(Handle array, std::uint64_t index, Ref value,
                                   Facts facts) const {
  store_element(array, index, box(value), facts);
}
inline void Mutator::store_element(Handle array, std::uint64_t index, Handle value,
                                   Facts facts) const {
  store_element(array, index, value.value(), facts);
}

}  // namespace weir
