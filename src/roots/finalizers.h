// The objects that have finalizers.
#pragma once

#include <cstdint>
#include <optional>

#include "src/base/function_ref.h"
#include "src/roots/watch_list.h"
#include "weir/mutator.h"
#include "weir/weak_table.h"

namespace weir::detail {

//   add --> registered -------------------------------------> queued --> take_next
//              |  ^                in one pause                 ^
//              v  | marked after all                            |
//            suspects ----> condemned ----> retained -----------+    in a concurrent marking
//
// A queued object is a root. Only add() needs memory. Used under the heap's lock.
class Finalizers {
 public:
  struct Due {
    Ref object;
    Mutator::Finalizer run;
  };

  explicit Finalizers(Space& space) : space_(space), registered_(space), queued_(space) {}
  Finalizers(const Finalizers&) = delete;
  Finalizers& operator=(const Finalizers&) = delete;
  ~Finalizers() { clear(); }

  void add(Ref object, Mutator::Finalizer run);
  // The one that has been queued longest. The caller keeps its object alive.
  std::optional<Due> take_next();
  void clear();

  // ---- In a pause

  // Calls `visit(Ref)`.
  template <class Visit>
  void for_each_queued(Extent extent, Visit&& visit) const {
    queued_.for_each([&](const Entry& entry) { visit(entry.due.object); }, extent);
  }
  // Queues those whose objects are not reached, and then calls `retain(Ref)` for each, which gives
  // its new place. So objects that refer to each other are queued together. False if there is none.
  bool queue_unreached(Extent extent, const WeakSweep& fates, FunctionRef<Ref(Ref)> retain);
  // Follows moves. The dead have been queued by now.
  void sweep(Extent extent, const WeakSweep& fates);

  // ---- The steps of a concurrent marking, in order. Each works out of `budget`, and gives true
  // once it is done. The first two are scans.

  void begin_scans();
  bool scan_queued(std::uint64_t& budget, FunctionRef<void(Ref)> visit);
  // Sets aside those for which `is_suspect` holds.
  bool gather_suspects(std::uint64_t& budget, FunctionRef<bool(Ref)> is_suspect);
  bool has_suspects() const { return !suspects_.is_empty(); }
  // Registers the other suspects again.
  bool judge_suspects(std::uint64_t& budget, FunctionRef<bool(Ref)> is_dead);
  bool retain_condemned(std::uint64_t& budget, FunctionRef<Ref(Ref)> retain);
  // take_next() gives none of them until the last is queued.
  bool queue_retained(std::uint64_t& budget);
  // In place of the last three: makes queue_unreached take some suspects, even if they are reached.
  void condemn_suspects(FunctionRef<bool(Ref)> is_dead);
  // For a marking that is given up: all that it has set aside is registered again.
  void acquit_all();

 private:
  struct Entry : ChainLink {
    Due due;
    Entry* next_queued = nullptr;
  };

  // Queued entries, in their order.
  struct Line {
    void append(Line other);

    Entry* oldest = nullptr;
    Entry* newest = nullptr;
  };

  void enqueue(Entry& entry, Line& line);
  void acquit(Entry& entry) { registered_.add(entry, home_of(space_, entry.due.object)); }

  Space& space_;
  WatchList<Entry> registered_;
  Chain<Entry> unreached_;  // during queue_unreached
  Chain<Entry> suspects_;
  Chain<Entry> condemned_;
  Chain<Entry> retained_;
  WatchList<Entry> queued_;
  Line ready_;
  Line withheld_;  // by queue_retained
};

}  // namespace weir::detail
