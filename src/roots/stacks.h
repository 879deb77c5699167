// The stacks that the embedder has made, and the objects that stand for them.
//
// A running stack is among its thread's roots. A suspended one is the slots of its object, so it
// costs a young collection nothing once it holds only old objects. A stack runs with no barriers,
// and makes up for that when it is touched, which is before it first runs after each pause:
//
//   - the pre-barrier: if a marking has not scanned it, all that it holds is logged;
//   - the post-barrier: its object's card is dirtied.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "src/base/indexed_list.h"
#include "src/object/object_model.h"
#include "src/roots/watch_list.h"
#include "src/space/space.h"
#include "src/threads/pause.h"
#include "weir/type.h"

namespace weir::detail {

// The fields of an object of the type "Stack".
class StackObject {
 public:
  static std::vector<FieldSpec> fields() {
    return {data("stack"), data("marking"), data("settled")};
  }

  explicit StackObject(Ref object) : object_(object) {}

  // Null once the embedder has destroyed it. It dangles in an object that has been found dead,
  // which nothing traces.
  std::atomic_ref<StackRecord*> record() const { return field<StackRecord*>(0); }
  // The number of the last concurrent marking that has no more need to scan the stack.
  std::atomic_ref<std::uint64_t> marking() const { return field<std::uint64_t>(1); }
  // Whether it has not been touched since a collection found it, and all that it holds, old. Then
  // its card is dirty only for a neighbour's sake.
  std::atomic_ref<bool> is_settled() const { return field<bool>(2); }

  // Calls `visit` for each slot, of which a running stack has none. In a pause, or under a claim.
  void for_each_slot(CodeOwners owners, FunctionRef<void(Slot)> visit) const;

  // For the marker: runs `scan` unless a mutator has come first, and holds mutators off meanwhile.
  void scan_once(std::uint64_t number, FunctionRef<void()> scan) const;
  // For a mutator: waits for the marker, and keeps it away from now on. False if one of the two had
  // claimed the stack already.
  bool claim(std::uint64_t number) const;

 private:
  template <class T>
  std::atomic_ref<T> field(std::uint64_t index) const {
    return std::atomic_ref(object_.at<T>(kHeaderBytes + index * kWordBytes));
  }

  Ref object_;
};

// Owns the records, and is emptied before it is destroyed.
class Stacks {
 public:
  explicit Stacks(Space& space) : space_(space), live_(space) {}

  // ---- Under the heap's lock

  // Gives a record its new object. Changes nothing if it throws std::bad_alloc.
  void add(std::unique_ptr<StackRecord>& stack, Ref object);
  // Takes a suspended one away from its object.
  std::unique_ptr<StackRecord> remove(StackRecord& stack) noexcept;
  // Says that a stack's native frames have just been captured.
  void note_capture(NativeStack& native) noexcept;

  // Null if there is none.
  std::unique_ptr<StackRecord> take_dead();
  // For the end of the heap. Leaves those that are roots.
  void bury_owned();

  // A concurrent marking scans the stacks twice, as WatchList does: for the objects of those that
  // are roots, and at its end for the dead.
  void begin_scan() { live_.begin_scan(); }
  bool scan_roots(std::uint64_t& budget, FunctionRef<void(Ref)> visit);
  bool prune(std::uint64_t& budget, const WeakSweep& fates);
  void end_scan() { live_.end_scan(); }

  // ---- For a running mutator, with no lock

  void touch(ThreadRecord& thread, StackRecord& stack);
  // Keeps the marker away from a suspended stack, whose slots are about to be dropped unread.
  void withhold(const StackRecord& stack) const;
  bool has_dead() const { return dead_.load(std::memory_order_relaxed) != nullptr; }

  // ---- In a pause

  // Gives the number of a concurrent marking, which has the running stacks among its roots.
  std::uint64_t begin_marking(Pause& pause);
  void sweep(Extent extent, const WeakSweep& fates);

  const WatchList<StackRecord>& live() const { return live_; }
  // Whether stacks are scanned conservatively, and there has been one.
  bool has_captures() const { return has_captures_; }
  // The captures that may point to young objects. `visit` says whether one still does.
  void sift_recent_captures(FunctionRef<bool(NativeStack&)> visit);

 private:
  void forget_capture(StackRecord& stack) noexcept;
  void bury(StackRecord& stack);

  Space& space_;
  WatchList<StackRecord> live_;
  IndexedList<NativeStack> recent_captures_;
  std::atomic<StackRecord*> dead_ = nullptr;  // linked by `next_dead`
  std::uint64_t marking_number_ = 0;
  bool has_captures_ = false;
};

}  // namespace weir::detail
