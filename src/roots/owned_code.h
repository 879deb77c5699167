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
struct OwnedCode : CodeOwner {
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

  std::uint32_t list_index = 0;
  std::uint64_t external_bytes = 0;  // changed through OwnedCodeLists, once that has it
  OwnedCode* next_dead = nullptr;
  Address start;
  std::unique_ptr<ConstantTable> constants;  // may be null

 private:
  static std::atomic_ref<OwnedCode*> field(Ref object) {
    return std::atomic_ref(object.at<OwnedCode*>(kHeaderBytes));
  }
};

//   add --> young --> old
//             |        |       by sweep, in a pause
//             +-> dead <+
//                  |           by take_dead, for unloading outside it
//
// Owns what is on its lists, and is emptied before it is destroyed. Used under the heap's lock.
class OwnedCodeLists {
 public:
  // Keeps room for one add(), which uses it up.
  void reserve() { live_.reserve(); }
  void unreserve() noexcept { live_.unreserve(); }
  void add(std::unique_ptr<OwnedCode> code, bool is_young) noexcept {
    external_bytes_ += code->external_bytes;
    live_.add(*code.release(), is_young ? Watch::kYoung : Watch::kOld);
  }

  // Of all the code that has not been found dead.
  std::uint64_t external_bytes() const { return external_bytes_; }
  void set_external_bytes(OwnedCode& code, std::uint64_t size_bytes) {
    external_bytes_ += size_bytes - std::exchange(code.external_bytes, size_bytes);
  }

  void sweep(const WeakSweep& fates) {
    sweep(fates.is_young_only(), [&](OwnedCode& code) {
      const Ref survivor = fates.survivor(code.object);
      if (survivor != code.object) code.object = survivor;
      return watch_for_survivor(fates, survivor);
    });
  }
  // For the end of the heap.
  void bury_all() {
    sweep(false, [](OwnedCode&) { return Watch::kNone; });
  }

  // Needs no lock.
  bool has_dead() const { return dead_.load(std::memory_order_relaxed) != nullptr; }
  // Null if there is none.
  std::unique_ptr<OwnedCode> take_dead() {
    std::unique_ptr<OwnedCode> code(dead_.load(std::memory_order_relaxed));
    if (!code) return nullptr;
    dead_.store(code->next_dead, std::memory_order_relaxed);
    live_.unreserve();
    return code;
  }

  const WatchList<OwnedCode>& live() const { return live_; }

 private:
  template <class Follow>
  void sweep(bool is_young_only, Follow&& follow) {
    live_.sweep(is_young_only, [&](OwnedCode& code) {
      const Watch watch = follow(code);
      if (watch == Watch::kNone) bury(code);
      return watch;
    });
  }
  void bury(OwnedCode& code) {
    external_bytes_ -= code.external_bytes;
    code.next_dead = dead_.load(std::memory_order_relaxed);
    dead_.store(&code, std::memory_order_relaxed);
  }

  WatchList<OwnedCode> live_;
  std::atomic<OwnedCode*> dead_ = nullptr;  // linked by `next_dead`
  std::uint64_t external_bytes_ = 0;
};

}  // namespace weir::detail
