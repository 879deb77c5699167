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

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { tracer_.log_reached(nullptr); }

  // Steps 1 and 2.
  void settle() {
    resolve_ephemerons();
    clear_weak_slots();
  }
  bool queue_finalizers();
  void clear_ephemerons() {
    for (const auto& [key, ephemeron] : waiting_) {
      for (const Field& field : ephemeron.list->ephemeron)
        model_.clear(ephemeron.slot(field), cleared_);
    }
  }
  bool has_dead_keys() const { return !waiting_.empty(); }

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
    walk_listed_slots(holder.object, model_.record(holder.object), holder.window,
                      [this](const ObjectSlot& found) {
                        if (found.role == ObjectSlot::Role::kWeak) retain(found.slot);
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

  void clear_weak_slots() {
    for (const WeakHolder& holder : std::exchange(holders_, {})) {
      const TypeRecord& record = model_.record(holder.object);
      for_each_weak_slot(holder, record, [&](Slot slot) {
        if (follow(slot)) return;
        model_.clear(slot, cleared_);
        if (record.role == TypeRecord::Role::kWeakRef) enqueue(holder.object);
      });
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

// All are judged before any is reached, so objects that refer to each other are queued together.
bool ReferenceProcessor::Run::queue_finalizers() {
  const std::size_t first = finalizers_.queue.size();
  bool has_unqueued = false;
  const auto for_each_list = [&](auto&& visit) {
    if (!tracer_.is_young_only()) visit(finalizers_.old);
    visit(finalizers_.young);
  };
  for_each_list([&](std::vector<Finalizers::Entry>& entries) {
    for (Finalizers::Entry& entry : entries) {
      if (!tracer_.survivor(entry.object))
        has_unqueued |= !Finalizers::move_out(entry, finalizers_.queue);
    }
    Finalizers::drop_moved(entries);
  });

  for (std::size_t i = first; i < finalizers_.queue.size(); ++i) {
    finalizers_.queue[i].object = tracer_.retain(finalizers_.queue[i].object);
  }
  // What the queue had no memory for lives on, until a later collection.
  if (has_unqueued) {
    for_each_list([&](const std::vector<Finalizers::Entry>& entries) {
      for (const Finalizers::Entry& entry : entries) tracer_.retain(entry.object);
    });
  }
  return finalizers_.queue.size() != first || has_unqueued;
}

bool ReferenceProcessor::process(Pause& /*pause*/, Tracer& tracer, Resumption resumption) const {
  Run run(*this, tracer);
  run.settle();
  const std::size_t queued_before = finalizers_.queue.size();
  if (run.queue_finalizers()) {
    // A mutator could read a dead key, and come by it to an object that awaits its finalizer.
    if (resumption == Resumption::kAllowed && !run.has_dead_keys()) {
      finalizers_.hold_from(queued_before);
      return false;
    }
    run.settle();
  }
  run.clear_ephemerons();
  return true;
}

}  // namespace weir::detail
