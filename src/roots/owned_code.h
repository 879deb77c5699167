// The code that belongs to objects, and which of it is dead.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "src/code/code_owner.h"
#include "src/object/object_model.h"
#include "src/roots/constant_table.h"
#include "src/roots/watch_list.h"
#include "weir/type.h"
#include "weir/weak_table.h"

namespace weir::detail {

// What one code object owns outside the heap.
struct OwnedCode : CodeOwner, ChainLink {
  // A code object's only field, which marking reads beside the mutators. It is null in one that
  // make_code_object has not finished, and dangles in one that has been found dead, which nothing
  // traces.
  static OwnedCode* of(Ref object) { return field(object).load(std::memory_order_acquire); }
  // The same for an object of any type: null unless it owns code.
  static OwnedCode* find(const ObjectModel& model, Ref object) {
    return model.record(object).role == TypeRecord::Role::kCode ? of(object) : nullptr;
  }
  // Fills that field, once all else is in place.
  void publish() { field(object).store(this, std::memory_order_release); }

  // Calls `visit(Slot)` for each strong constant of a code object. Needs neither lock nor pause.
  template <class Visit>
  static void for_each_constant(Ref object, Visit&& visit) {
    const OwnedCode* const code = of(object);
    if (code != nullptr && code->constants) code->constants->for_each(visit);
  }

  std::uint64_t external_bytes = 0;  // changed through OwnedCodeLists, once that has it
  OwnedCode* next_dead = nullptr;
  Address start;
  std::unique_ptr<ConstantTable> constants;  // may be null

 private:
  static std::atomic_ref<OwnedCode*> field(Ref object) {
    return std::atomic_ref(object.at<OwnedCode*>(kHeaderBytes));
  }
};

//   add --> live --> dead --> take_dead, for unloading outside a pause
//
// Owns what is on its lists, and is emptied before it is destroyed. Used under the heap's lock.
class OwnedCodeLists {
 public:
  explicit OwnedCodeLists(Space& space) : space_(space), live_(space) {}

  // Before add(), which then needs no memory.
  void prepare() { live_.prepare(); }
  void add(std::unique_ptr<OwnedCode> code) noexcept {
    external_bytes_ += code->external_bytes;
    const Home home = home_of(space_, code->object);
    live_.add(*code.release(), home);
  }

  // Of all the code that has not been found dead.
  std::uint64_t external_bytes() const { return external_bytes_; }
  void set_external_bytes(OwnedCode& code, std::uint64_t size_bytes) {
    external_bytes_ += size_bytes - std::exchange(code.external_bytes, size_bytes);
  }

  void sweep(Extent extent, const WeakSweep& fates) {
    live_.sweep(extent, [&](OwnedCode& code) {
      const Ref survivor = fates.survivor(code.object);
      code.object = survivor;
      if (!survivor) bury(code);
      return home_of_survivor(space_, fates, survivor);
    });
  }
  // Finds dead old code in steps, as a scan of WatchList.
  void begin_pruning() { live_.begin_scan(); }
  bool prune(std::uint64_t& budget, const WeakSweep& fates) {
    return live_.scan(budget, [&](OwnedCode& code) {
      if (fates.survivor(code.object)) return;
      live_.remove(code);
      bury(code);
    });
  }
  // For the end of the heap.
  void bury_all() {
    live_.sweep(Extent::kAll, [this](OwnedCode& code) {
      bury(code);
      return Home::kNone;
    });
  }

  // Needs no lock.
  bool has_dead() const { return dead_.load(std::memory_order_relaxed) != nullptr; }
  // Null if there is none.
  std::unique_ptr<OwnedCode> take_dead() {
    std::unique_ptr<OwnedCode> code(dead_.load(std::memory_order_relaxed));
    if (!code) return nullptr;
    dead_.store(code->next_dead, std::memory_order_relaxed);
    return code;
  }

  const WatchList<OwnedCode>& live() const { return live_; }

 private:
  void bury(OwnedCode& code) {
    code.object = Ref();
    external_bytes_ -= code.external_bytes;
    code.next_dead = dead_.load(std::memory_order_relaxed);
    dead_.store(&code, std::memory_order_relaxed);
  }

  Space& space_;
  WatchList<OwnedCode> live_;
  std::atomic<OwnedCode*> dead_ = nullptr;  // linked by `next_dead`
  std::uint64_t external_bytes_ = 0;
};

}  // namespace weir::detail
