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
    tracer_.log_reached(nullptr);
  }

 private:
  // An ephemeron waits under its key's address, and is looked at again only when the tracer reports
  // that key. So a chain of any length, in any order, takes linear time.
  void resolve_ephemerons() {
    for (;;) {
      tracer_.drain();
      const std::vector<Ref> holders = tracer_.take_weak_holders();
      if (holders.empty() && reached_.objects.empty() && !reached_.is_incomplete) return;
      for (const Ref holder : holders) {
        if (!try_allocating([&] { sort_in(holder); })) hold_strongly(holder);
      }
      wake_ephemerons();
    }
  }

  void sort_in(Ref holder) {
    if (model_.record(holder).role != TypeRecord::Role::kEphemeron)
      return holders_.push_back(holder);
    if (resolve(holder)) return;
    const Ref key = model_.target(ObjectModel::slot(holder, types_.key));
    waiting_.emplace(key.address().bits(), holder);
    tracer_.log_reached(&reached_);
  }

  // With no memory to list a holder, its weak slots are left to a later collection.
  void hold_strongly(Ref holder) {
    for (const Field& field : model_.record(holder).weak_slots)
      retain(ObjectModel::slot(holder, field));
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

  // Reaches the value, unless the key is an object that is not reached.
  bool resolve(Ref ephemeron) {
    if (!follow(ObjectModel::slot(ephemeron, types_.key))) return false;
    retain(ObjectModel::slot(ephemeron, types_.value));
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

  Space& space_;
  const ObjectModel& model_;
  const WeakTypes& types_;
  Finalizers& finalizers_;
  Tracer& tracer_;
  std::vector<Ref> holders_;
  ReachedLog reached_;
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
