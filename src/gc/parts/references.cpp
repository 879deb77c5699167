#include "src/gc/parts/references.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

namespace weir::detail {

class ReferenceProcessor::Run {
 public:
  Run(const ReferenceProcessor& processor, Tracer& tracer)
      : space_(processor.space_),
        model_(processor.model_),
        types_(processor.types_),
        finalizers_(processor.finalizers_),
        tracer_(tracer) {}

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
    tracer_.discovered().reached = nullptr;
  }

 private:
  // An ephemeron waits under its key's address, and is looked at again only when the tracer reports
  // that key. So a chain of any length, in any order, takes linear time.
  void resolve_ephemerons() {
    for (;;) {
      tracer_.drain();
      Discovered& discovered = tracer_.discovered();
      if (discovered.weak_holders.empty() && reached_.empty()) return;
      for (const Ref holder : std::exchange(discovered.weak_holders, {})) {
        if (model_.record(holder).role != TypeRecord::Role::kEphemeron) {
          holders_.push_back(holder);
        } else if (!resolve(holder)) {
          const Ref key = model_.target(ObjectModel::slot(holder, types_.key));
          waiting_.emplace(key.address().bits(), holder);
          discovered.reached = &reached_;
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
    if (space_.state(slot.address) == RegionState::kOld) space_.cards().dirty(slot.address);
  }

  // All are judged before any is reached, so objects that refer to each other are queued together.
  bool queue_finalizers() {
    const std::size_t first = finalizers_.queue.size();
    const auto take_unreached = [&](std::vector<Finalizers::Entry>& entries) {
      const auto dead = std::partition(entries.begin(), entries.end(), [&](auto& entry) {
        return static_cast<bool>(tracer_.survivor(entry.object));
      });
      std::move(dead, entries.end(), std::back_inserter(finalizers_.queue));
      entries.erase(dead, entries.end());
    };
    if (!tracer_.is_young_only()) take_unreached(finalizers_.old);
    take_unreached(finalizers_.young);
    for (std::size_t i = first; i < finalizers_.queue.size(); ++i) {
      finalizers_.queue[i].object = tracer_.retain(finalizers_.queue[i].object);
    }
    return finalizers_.queue.size() != first;
  }

  Space& space_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Finalizers& finalizers_;
  Tracer& tracer_;
  std::vector<Ref> holders_;
  std::vector<Ref> reached_;
  std::unordered_multimap<std::uint64_t, Ref> waiting_;
};

void ReferenceProcessor::process(Pause& /*pause*/, Tracer& tracer) const {
  Run(*this, tracer).run();
}

Ref ReferenceProcessor::value_to_reach(Ref holder, const Tracer& tracer) const {
  if (model_.record(holder).role != TypeRecord::Role::kEphemeron) return {};
  const Ref key = model_.target(ObjectModel::slot(holder, types_.key));
  const Ref value = model_.target(ObjectModel::slot(holder, types_.value));
  const bool is_due = value && !tracer.survivor(value) && (!key || tracer.survivor(key));
  return is_due ? value : Ref();
}

}  // namespace weir::detail
