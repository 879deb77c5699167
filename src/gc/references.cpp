#include "src/gc/references.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

class ReferenceProcessor {
 public:
  ReferenceProcessor(Runtime& runtime, Tracer& tracer)
      : runtime_(runtime), model_(runtime.model), types_(runtime.types.weak()), tracer_(tracer) {}

  void run() {
    resolve_ephemerons();
    clear_weak_slots();
    if (queue_finalizers()) {
      resolve_ephemerons();
      clear_weak_slots();
    }
    for (const auto& [key, ephemeron] : waiting_) {
      model_.clear(ObjectModel::slot(ephemeron, types_.key));
      model_.clear(ObjectModel::slot(ephemeron, types_.value));
    }
    tracer_.findings().reached = nullptr;
  }

 private:
  // An ephemeron waits under its key's address, and is looked at again only when the tracer reports
  // that key. So a chain of any length, in any order, takes linear time.
  void resolve_ephemerons() {
    for (;;) {
      tracer_.drain();
      Findings& findings = tracer_.findings();
      if (findings.weak_holders.empty() && reached_.empty()) return;
      for (const Ref holder : std::exchange(findings.weak_holders, {})) {
        if (model_.record(holder).role != TypeRecord::Role::kEphemeron) {
          holders_.push_back(holder);
        } else if (!resolve(holder)) {
          const Ref key = model_.target(ObjectModel::slot(holder, types_.key));
          waiting_.emplace(key.address().bits(), holder);
          findings.reached = &reached_;
        }
      }
      for (const Ref object : std::exchange(reached_, {})) {
        while (const auto woken = waiting_.extract(object.address().bits()))
          resolve(woken.mapped());
      }
    }
  }

  // Reaches the value, unless the key is an object that is not reached.
  bool resolve(Ref ephemeron) {
    if (!follow(ObjectModel::slot(ephemeron, types_.key))) return false;
    const Slot value = ObjectModel::slot(ephemeron, types_.value);
    // A marking has only queued the value, so survivor() would not know it yet.
    if (const Ref target = model_.target(value)) keep(value, target, tracer_.retain(target));
    return true;
  }

  // Updates a weak slot, or gives false if it refers to an object that is not reached.
  bool follow(Slot slot) {
    const Ref target = model_.target(slot);
    if (!target) return true;
    const Ref survivor = tracer_.survivor(target);
    if (survivor) keep(slot, target, survivor);
    return static_cast<bool>(survivor);
  }

  void keep(Slot slot, Ref target, Ref survivor) {
    if (survivor != target) model_.redirect(slot, survivor);
    tracer_.remember(slot, survivor);
  }

  void clear_weak_slots() {
    for (const Ref holder : std::exchange(holders_, {})) {
      const TypeRecord& record = model_.record(holder);
      for (const Field& field : record.weak_slots) {
        if (follow(ObjectModel::slot(holder, field))) continue;
        model_.clear(ObjectModel::slot(holder, field));
        if (record.role == TypeRecord::Role::kWeakRef) enqueue(holder);
      }
    }
  }

  // Appending drops no path that a marking's snapshot relies on, so it needs no pre-barrier.
  void enqueue(Ref weak) {
    const Slot queue_slot = ObjectModel::slot(weak, types_.queue);
    const Ref queue = model_.target(queue_slot);
    if (!queue) return;
    model_.clear(queue_slot);
    const Slot tail_slot = ObjectModel::slot(queue, types_.tail);
    const Ref tail = model_.target(tail_slot);
    link(tail ? ObjectModel::slot(tail, types_.next) : ObjectModel::slot(queue, types_.head), weak);
    link(tail_slot, weak);
  }

  // The collector's own stores need the post-barrier too.
  void link(Slot slot, Ref target) {
    *slot.address.as<Ref>() = target;
    if (runtime_.space.flags()[slot.address] == 0) runtime_.space.cards().dirty(slot.address);
  }

  // All are judged before any is reached, so objects that refer to each other are queued together.
  bool queue_finalizers() {
    Finalizers& finalizers = runtime_.finalizers;
    const std::size_t first = finalizers.queue.size();
    const auto take_unreached = [&](std::vector<Finalizers::Entry>& entries) {
      const auto dead = std::partition(entries.begin(), entries.end(), [&](auto& entry) {
        return static_cast<bool>(tracer_.survivor(entry.object));
      });
      std::move(dead, entries.end(), std::back_inserter(finalizers.queue));
      entries.erase(dead, entries.end());
    };
    if (!tracer_.is_young_only()) take_unreached(finalizers.old);
    take_unreached(finalizers.young);
    for (std::size_t i = first; i < finalizers.queue.size(); ++i) {
      finalizers.queue[i].object = tracer_.retain(finalizers.queue[i].object);
    }
    return finalizers.queue.size() != first;
  }

  Runtime& runtime_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Tracer& tracer_;
  std::vector<Ref> holders_;
  std::vector<Ref> reached_;
  std::unordered_multimap<std::uint64_t, Ref> waiting_;
};

}  // namespace

void process_references(Runtime& runtime, Tracer& tracer) {
  ReferenceProcessor(runtime, tracer).run();
}

}  // namespace weir::detail
