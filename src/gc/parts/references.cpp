#include "src/gc/parts/references.h"

#include <unordered_map>

namespace weir::detail {

class ReferenceProcessor::Run {
 public:
  Run(const ReferenceProcessor& processor, Tracer& tracer)
      : space_(processor.space_),
        model_(processor.model_),
        types_(processor.types_),
        finalizers_(processor.finalizers_),
        cleared_(processor.cleared_),
        tracer_(tracer) {}

  // Steps 1 and 2.
  void settle() {
    resolve_ephemerons();
    for (const WeakHolder& holder : std::exchange(holders_, {})) clear_weak_slots(holder);
  }
  bool queue_finalizers() {
    return finalizers_.queue_unreached(tracer_.extent(), tracer_,
                                       [this](Ref object) { return tracer_.retain(object); });
  }
  void clear_ephemerons() {
    for (const auto& [key, ephemeron] : waiting_) clear(ephemeron);
  }
  void clear_unreached(const WeakHolder& holder) {
    clear_weak_slots(holder);
    for_each_ephemeron(holder, model_.record(holder.object), [this](PlacedList ephemeron) {
      if (!follow(key_of(ephemeron))) clear(ephemeron);
    });
  }

 private:
  // An ephemeron waits under its key's address, and is looked at again only when the tracer reports
  // that key. So a chain of any length, in any order, takes linear time.
  void resolve_ephemerons() {
    for (;;) {
      tracer_.drain();
      const std::vector<WeakHolder> holders = tracer_.take_weak_holders();
      if (holders.empty() && reached_.objects.empty() && !reached_.is_incomplete) return;
      for (const WeakHolder& holder : holders) {
        if (!try_allocating([&] { sort_in(holder); })) hold_strongly(holder);
      }
      wake_ephemerons();
    }
  }

  void sort_in(const WeakHolder& holder) {
    const TypeRecord& record = model_.record(holder.object);
    if (!record.fields.weak.empty() || !record.tail.weak.empty()) holders_.push_back(holder);
    for_each_ephemeron(holder, record, [this](PlacedList ephemeron) {
      if (resolve(ephemeron)) return;
      waiting_.emplace(model_.target(key_of(ephemeron)).address().bits(), ephemeron);
      tracer_.log_reached(&reached_);
    });
  }

  // With no memory to list a holder, its weak slots are left to a later collection.
  void hold_strongly(const WeakHolder& holder) {
    const TypeRecord& record = model_.record(holder.object);
    for_each_weak_slot(holder, record, [this](Slot slot) { retain(slot); });
    for_each_ephemeron(holder, record, [this](PlacedList ephemeron) {
      for (const Field& field : ephemeron.list->ephemeron) retain(ephemeron.slot(field));
    });
  }

  void wake_ephemerons() {
    const ReachedLog reached = std::exchange(reached_, {});
    if (reached.is_incomplete) {
      std::erase_if(waiting_, [this](const auto& entry) { return resolve(entry.second); });
      return;
    }
    for (const Ref object : reached.objects) {
      while (const auto woken = waiting_.extract(object.address().bits())) resolve(woken.mapped());
    }
  }

  // A marking only queues the object, so survivor() would not know it yet.
  void retain(Slot slot) {
    if (const Ref target = model_.target(slot)) keep(slot, target, tracer_.retain(target));
  }

  // Reaches the values, unless the key is an object that is not reached.
  bool resolve(PlacedList ephemeron) {
    if (!follow(key_of(ephemeron))) return false;
    for (const Field& field : values_of(ephemeron)) retain(ephemeron.slot(field));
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

  void clear(PlacedList ephemeron) {
    for (const Field& field : ephemeron.list->ephemeron)
      model_.clear(ephemeron.slot(field), cleared_);
  }

  void clear_weak_slots(const WeakHolder& holder) {
    const TypeRecord& record = model_.record(holder.object);
    for_each_weak_slot(holder, record, [&](Slot slot) {
      if (follow(slot)) return;
      model_.clear(slot, cleared_);
      if (record.role == TypeRecord::Role::kWeakRef) enqueue(holder.object);
    });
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

  // The collector's own stores need the post-barrier too. A concurrent marking enqueues only old
  // references, and cards are ranked after it, so it needs none.
  void link(Slot slot, Ref target) {
    *slot.address.as<Ref>() = target;
    if (tracer_.extent() != Extent::kSuspects && space_.state(slot.address) == RegionState::kOld)
      space_.cards().dirty(slot.address);
  }

  Space& space_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Finalizers& finalizers_;
  Value cleared_;
  Tracer& tracer_;
  std::vector<WeakHolder> holders_;
  ReachedLog reached_;
  std::unordered_multimap<std::uint64_t, PlacedList> waiting_;
};

void ReferenceProcessor::process(Pause& /*pause*/, Tracer& tracer) const {
  Run run(*this, tracer);
  run.settle();
  if (run.queue_finalizers()) run.settle();
  run.clear_ephemerons();
  tracer.log_reached(nullptr);
}

void ReferenceProcessor::clear_unreached(Pause& /*pause*/, Tracer& tracer,
                                         const WeakHolder& holder) const {
  Run(*this, tracer).clear_unreached(holder);
}

}  // namespace weir::detail
