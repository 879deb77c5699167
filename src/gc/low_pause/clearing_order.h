// An order in which weak slots can be cleared in several pauses, with no mutator able to tell.
#pragma once

#include <cstdint>

#include "src/base/scratch_list.h"
#include "src/gc/low_pause/object_labels.h"
#include "src/gc/parts/marker.h"

namespace weir::detail {

// What refers to an object that marking has not reached, and must be told if that is dead.
struct Suspect {
  enum class Kind : std::uint8_t { kWeakSlot, kEphemeron, kConstant, kFinalizer };

  // Of the first two kinds: just that slot or ephemeron.
  WeakHolder part() const { return {holder, {slot, slot + 1}}; }

  Kind kind;
  std::uint32_t cell_number = 0;  // of a constant, in WeakCells
  Ref target;                     // of an ephemeron, the key
  Ref holder = {};
  Address slot = {};  // of an ephemeron, the key's
};

// A weak load revives its object, and all that this refers to. So a suspect may be cleared only
// together with, or after, every suspect whose target leads to its own. Then whatever a mutator
// revives between two pauses has lost nothing.
//
// This traces the unmarked objects from the suspects' targets, through slots of every kind and from
// a key to its values. Gabow's path-based search finds the strongly connected components, each
// after all that it leads to. They are cleared in the reverse order, each in one pause.
//
// The search starts from the embedder's weak tables, and then from the objects with finalizers:
//
//   - A table is swept once, at the end. So the suspects that it leads to are *late*.
//   - An ephemeron or constant that an object with a finalizer leads to is *kept*, and may revive
//     its object at any time. So finalizers then have a place in the order too, where their objects
//     are condemned for good. If a weak slot lies on the way, only marking can tell whether it is
//     to be kept, and it is late instead, with all that the search has found before it.
class ClearingOrder {
 public:
  // What one batch holds, unless a component is larger: about a tenth of a millisecond.
  static constexpr std::size_t kBatchSuspects = 1024;

  ClearingOrder(Space& space, const ObjectModel& model, const Marker& marker)
      : model_(model), marker_(marker), labels_(space) {}

  // ---- Filling. All the objects are unmarked.

  // False if there is no memory for it.
  [[nodiscard]] bool add(const Suspect& suspect);
  void add_finalizable(Ref object) { has_failed_ |= !try_append(finalizable_, object); }
  void add_in_table(Ref object) { has_failed_ |= !try_append(in_tables_, object); }
  bool fits_one_batch() const { return entries_.size() <= kBatchSuspects; }

  // ---- Searching

  enum class Search : std::uint8_t { kGoesOn, kNeedsPause, kIsOver };
  // Only a pause may run a trace callback.
  Search search(const Pause* pause, std::uint64_t budget);

  // ---- Clearing. If the search has failed, or is not over, every suspect is late.

  // The next batch, which is empty once only late suspects are left.
  void for_each_ephemeron_in_batch(FunctionRef<void(const Suspect&)> visit) const;
  // Calls `clear` for those that are not kept, and moves on. False if the batch was empty.
  bool clear_batch(FunctionRef<void(const Suspect&)> clear);
  bool has_late() const { return !is_ordered() || late_count_ != 0; }
  // Those that are late, kept, or in a batch to come.
  void for_each_left(FunctionRef<void(const Suspect&)> visit) const;
  // In place of that, once the last batch is cleared and none is late: gives up the kept
  // ephemerons, out of `budget`. True once none is left.
  bool take_kept(std::uint64_t& budget, FunctionRef<void(const Suspect&)> take);
  // Whether an object with a finalizer was unmarked at its turn.
  bool is_condemned(Ref object) const;

  // Frees its memory out of `budget`. True once it is empty, and may be filled again.
  bool discard(std::uint64_t& budget);

 private:
  // Entries are numbered from 1, and 0 is none.
  struct Entry {
    Suspect suspect;
    std::uint32_t next;  // of the same target
  };
  struct Placed {
    std::uint32_t entry;
    bool begins_component;
    bool is_kept;
  };
  // An object whose component is not complete.
  struct Open {
    Ref object;
    std::uint32_t first_entry;
  };
  struct Task {
    enum class Kind : std::uint8_t {
      kEnter,
      kSlots,   // `index` is that of a slice
      kValues,  // ... of an entry
      kLeave,   // ... in `open_`
      kClose,   // the same
    };
    Kind kind;
    std::uint32_t index = 0;
    Ref object = {};
  };
  // The first gives finalizers their entries. The others say where the search starts from.
  enum class Pass : std::uint8_t { kListing, kTables, kFinalizable, kSuspects, kOver };

  bool is_ordered() const { return pass_ == Pass::kOver && !has_failed_; }
  const Entry& entry(std::uint32_t number) const { return entries_[number - 1]; }
  std::size_t batch_begin() const;

  void start_next();
  void end_pass();
  bool runs_callback(const Task& task) const;
  std::uint64_t run(const Task& task);
  void reach(Ref object);
  void enter(Ref object);
  std::uint64_t reach_slots(Ref object, std::uint32_t slice);
  void reach_values(std::uint32_t number);
  void close(std::uint32_t index);

  const ObjectModel& model_;
  const Marker& marker_;
  ObjectLabels labels_;
  ScratchList<Entry> entries_;
  ScratchList<Ref> finalizable_;
  ScratchList<Ref> in_tables_;
  bool has_failed_ = false;

  Pass pass_ = Pass::kListing;
  bool has_only_weak_slots_ = true;  // and so nothing can be late or kept
  std::size_t started_count_ = 0;    // in this pass
  ScratchList<Task> tasks_;
  ScratchList<Open> open_;
  ScratchList<std::uint32_t> boundaries_;  // in `open_`: where a component may begin
  bool is_merging_ = false;                // all that the present start leads to is one component

  ScratchList<Placed> order_;
  bool is_component_new_ = true;
  bool is_component_kept_ = false;
  bool has_met_weak_slot_ = false;   // on the way from an object with a finalizer
  std::size_t kept_end_ = 0;         // of the last component that has a kept suspect
  std::size_t late_count_ = 0;       // at the front of the order
  std::size_t uncleared_count_ = 0;  // the same
};

}  // namespace weir::detail
