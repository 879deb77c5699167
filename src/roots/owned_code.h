// The code that belongs to objects, and which of it is dead.
#pragma once

#include <atomic>
#include <memory>

#include "src/base/intrusive_list.h"
#include "src/roots/constant_table.h"
#include "weir/detail/code_holder.h"
#include "weir/type.h"
#include "weir/weak_table.h"

namespace weir::detail {

// What one code object owns outside the heap.
struct OwnedCode : ListLink {
  // A code object's only field. It is null in one that make_code_object did not finish, and
  // dangles in one that has been found dead, which nothing traces.
  static OwnedCode*& of(Ref object) { return object.at<OwnedCode*>(kHeaderBytes); }

  Ref object;  // null once it is dead
  Address start;
  std::unique_ptr<CodeHolder> holder;
  std::unique_ptr<ConstantTable> constants;  // may be null
};

//   add --> young --> old
//             |        |       by sweep, in a pause
//             +-> dead <+
//                  |           by take_dead, for unloading outside it
//
// Owns what is on its lists, and is emptied before it is destroyed. Used under the heap's lock.
class OwnedCodeLists {
 public:
  void add(std::unique_ptr<OwnedCode> code, bool is_young) {
    (is_young ? young_ : old_).push_back(*code.release());
  }

  // The old come first, since young ones join them, and no object may be forwarded twice.
  void sweep(const WeakSweep& fates) {
    const auto survives = [&](OwnedCode& code) {
      code.object = fates.survivor(code.object);
      if (!code.object) bury(code);
      return static_cast<bool>(code.object);
    };
    if (!fates.is_young_only()) old_.for_each(survives);
    young_.for_each([&](OwnedCode& code) {
      if (survives(code) && !fates.is_young(code.object)) old_.push_back(code);
    });
  }
  // For the end of the heap.
  void bury_all() {
    for (const auto* list : {&young_, &old_})
      list->for_each([this](OwnedCode& code) { bury(code); });
  }

  // Needs no lock.
  bool has_dead() const { return has_dead_.load(std::memory_order_relaxed); }
  // Null if there is none.
  std::unique_ptr<OwnedCode> take_dead() {
    if (dead_.is_empty()) return nullptr;
    std::unique_ptr<OwnedCode> code(&dead_.front());
    code->unlink();
    has_dead_.store(!dead_.is_empty(), std::memory_order_relaxed);
    return code;
  }

  const IntrusiveList<OwnedCode>& young() const { return young_; }
  const IntrusiveList<OwnedCode>& old() const { return old_; }

 private:
  void bury(OwnedCode& code) {
    dead_.push_back(code);
    has_dead_.store(true, std::memory_order_relaxed);
  }

  IntrusiveList<OwnedCode> young_;
  IntrusiveList<OwnedCode> old_;
  IntrusiveList<OwnedCode> dead_;
  std::atomic<bool> has_dead_ = false;
};

}  // namespace weir::detail
