// Compares the heap with the model after a pause. Where the collector had a choice, such as whether
// to clear a weak slot yet, the choice is checked, and then the model follows it.
#include <algorithm>
#include <set>
#include <utility>

#include "tests/model/machine.h"

namespace weir::test {
namespace {

bool is_weak_ref(const Object& object) { return object.shape == Shape::kWeak; }
bool has_pins(const Object& object) { return object.pins != 0; }
bool is_pinned(const Object& object) { return has_pins(object) || object.words != 0; }
bool is_held(const Object& object) { return is_pinned(object) || object.has_finalizer; }

}  // namespace

std::vector<Id> Machine::living(bool (*predicate)(const Object&)) const {
  std::vector<Id> ids;
  for (const Id id : alive_) {
    if (predicate(graph_[id])) ids.push_back(id);
  }
  return ids;
}

// Queues hold a little more than the model's edges say. One is traced before the weak reference
// that it takes lets go of it, and a weak reference that waits in one holds the next.
std::vector<bool> Machine::reach_generously(bool (*is_root)(const Object&)) const {
  std::vector<Id> roots = living(is_root);
  roots.insert(roots.end(), fed_queues_.begin(), fed_queues_.end());
  for (const Id id : touched_by_words()) roots.push_back(id);
  const Field next = heap_.weak_ref_type().field("next");
  const std::vector<Id> weak_refs = living(is_weak_ref);
  std::set<Ref> linked;
  for (const Id id : weak_refs) {
    if (objects_[id] && notes_[id].enqueued_at_audit != 0)
      linked.insert(mutator_.load_ref(objects_[id], next));
  }
  for (const Id id : weak_refs) {
    if (objects_[id] && linked.contains(objects_[id])) roots.push_back(id);
  }
  return graph_.reach(roots);
}

void Machine::audit_if_paused() {
  if (heap_.statistics().pauses != pauses_) audit(false);
}

// `is_exact`: the only pause since the last audit was a full collection.
void Machine::audit(bool is_exact) {
  const Statistics statistics = heap_.statistics();
  pauses_ = statistics.pauses;
  audits_++;
  // An object in the finalizer queue is a root, but the model cannot tell which are there.
  is_exact = is_exact && std::ranges::none_of(alive_, [&](Id id) {
               return graph_[id].has_finalizer && notes_[id].was_unreachable;
             });
  // Nor can it tell what else is on the stack.
  is_exact = is_exact && !scenario_.heap.conservative_stacks;
  for (const Id id : alive_) {
    require(!objects_[id] || objects_.has_data_of(objects_[id], graph_[id]), "#", id,
            " is damaged");
  }
  if (is_exact) require_promptness(reach_generously(is_pinned));

  // Enqueuing cuts one edge and adds another. With neither, what is reachable always was.
  const std::vector<Enqueued> enqueued = follow_queues();
  const std::vector<bool> strong = graph_.reach(living(is_pinned));
  for (const Id id : alive_) {
    require(objects_[id] || !strong[id], "#", id, " is reachable, but was freed");
    notes_[id].was_unreachable |= !strong[id];
  }
  if (words_) audit_words();
  for (const Id id : alive_) {
    if (objects_[id]) follow_weak_slots(id, strong);
  }
  for (const auto [weak, queue] : enqueued) {
    graph_[queue].enqueued.push_back(weak);
    notes_[weak].enqueued_at_audit = audits_;
    fed_queues_.push_back(queue);
  }

  const std::vector<bool> held = graph_.reach(living(is_held));
  std::erase_if(alive_, [&](Id id) {
    require(objects_[id] || !held[id], "#", id, " was freed, but a finalizer or a queue needs it");
    if (!objects_[id] && graph_[id].shape == Shape::kCode) coverage_.code_objects_freed++;
    if (!objects_[id]) graph_[id] = {};
    return !objects_[id];
  });

  // A weak table can revive any object that was not freed, so all of those must be whole.
  std::uint64_t external_bytes = 0;
  for (const Id id : alive_) {
    compare(id);
    external_bytes += graph_[id].external_bytes;
  }
  compare(kRoots);
  // The marking thread takes off those of dead objects in steps, before its marking ends.
  const bool may_lag = heap_.is_marking() && !scenario_.heap.manual_marking;
  require(may_lag ? statistics.external_bytes >= external_bytes
                  : statistics.external_bytes == external_bytes,
          "the external bytes are ", statistics.external_bytes, ", not ", external_bytes);
  require(!census_ || census_->is_consistent(), "the listener's calls contradict each other");
}

// A full collection leaves nothing for later.
void Machine::require_promptness(const std::vector<bool>& strong) {
  coverage_.exact_audits++;
  for (const Id id : alive_) {
    const Object& object = graph_[id];
    notes_[id].must_be_finalized |= !strong[id] && object.has_finalizer;
    if (!strong[id] || !objects_[id]) continue;
    for (std::uint32_t i = 0; i < object.slots.size(); i++) {
      if (strong[object.slots[i].object] || graph_.role({id, i}) != Role::kWeak) continue;
      require(objects_.is_cleared({id, i}), "weak slot ", i, " of #", id, " was not cleared");
    }
  }
}

// Takes its queue from each weak reference that has just been cleared.
std::vector<Machine::Enqueued> Machine::follow_queues() {
  std::vector<Enqueued> enqueued;
  for (const Id id : alive_) {
    std::vector<Cell>& slots = graph_[id].slots;
    if (graph_[id].shape != Shape::kWeak || !objects_[id]) continue;
    if (slots[0].object == kNoObject || slots[2].object == kNoObject) continue;
    if (objects_.is_cleared({id, 0})) enqueued.push_back({id, std::exchange(slots[2], {}).object});
  }
  return enqueued;
}

void Machine::follow_weak_slots(Id id, const std::vector<bool>& strong) {
  Object& object = graph_[id];
  if (object.shape != Shape::kHolder && object.shape <= Shape::kBytes) return;
  for (std::uint32_t i = 0; i < object.slots.size(); i++) {
    const Id target = object.slots[i].object;
    if (target == kNoObject) continue;
    const Role role = role_of(object.shape, i);
    if (role == Role::kWeakConstant && !objects_[target]) {
      object.slots[i] = {};
      coverage_.weak_constants_cleared++;
    }
    if (role != Role::kWeak && role != Role::kEphemeronKey) continue;
    if (!objects_.is_cleared({id, i})) continue;
    require(!strong[target], "weak slot ", i, " of #", id, " lost the reachable #", target);
    object.slots[i] = kCleared;
    coverage_.weak_slots_cleared++;
    if (objects_.element({id, i})) coverage_.shapes[object.shape].elements_cleared++;
    if (role != Role::kEphemeronKey) continue;
    object.slots[i + 1] = kCleared;
    coverage_.ephemerons_cleared++;
  }
}

void Machine::compare(Id id) {
  const Object& model = graph_[id];
  for (std::uint32_t i = 0; i < model.slots.size(); i++) {
    const Cell cell = model.slots[i];
    const Slot slot = objects_.slot({id, i});
    if (cell.object != kNoObject && !objects_[cell.object]) {
      require(false, "slot ", i, " of #", id, " refers to #", cell.object, ", which was freed");
    }
    const Value value = mutator_.load(slot);
    if (value == objects_.value(cell, slot.kind)) continue;
    require(false, "slot ", i, " of #", id, " holds ", detail::hex(value.bits()), ", not #",
            cell.object, " as ", detail::hex(objects_.value(cell, slot.kind).bits()));
  }
  if (id == kRoots) return;

  const Ref object = objects_[id];
  const Notes& notes = notes_[id];
  require(!notes.fixed_address || notes.fixed_address == object, "#", id, " must not move");
  require(notes.hash == 0 || notes.hash == mutator_.identity_hash(object), "#", id,
          " has a new hash");
  require(model.shape != Shape::kCode || objects_.is_loaded(id), "#", id, " has lost its code");
  require(Mutator::flags(object) == model.flags, "#", id, " has the wrong flags");
  require(!census_ || census_->type_at(object) == &objects_.type(model.shape),
          "the listener was not told where #", id, " is");
}

std::uint64_t Machine::count_ballast() const {
  const Type& node = objects_.type(Shape::kNode);
  std::uint64_t count = 0;
  for (Ref at = ballast_.ref(); at; at = mutator_.load_ref(at, node.field("b"))) {
    count += mutator_.load_ref(at, node.field("a")) ? 2 : 1;
  }
  return count;
}

// After a collection of the whole heap, nothing but what must survive is left.
void Machine::audit_liveness() {
  const bool knows_all_roots = !scenario_.heap.conservative_stacks;
  const std::vector<bool> held = reach_generously(is_held);
  std::set<Ref> known;
  for (const Id id : alive_) {
    require(held[id] || !knows_all_roots, "#", id, " is garbage, but was not freed");
    known.insert(objects_[id]);
  }
  if (words_) {
    const std::vector<bool> needed = graph_.reach(living(is_held));
    for (const Id id : touched_by_words()) coverage_.kept_by_stale_words += needed[id] ? 0 : 1;
  }

  std::uint64_t walked = 0;
  std::uint64_t strays = 0;  // that a word may have kept
  Ref revenant;
  heap_.for_each_object([&](Ref object) {
    walked++;
    if (!words_ || known.contains(object)) return;
    if (!may_be_unmodelled(object)) revenant = object;
    strays += words_->touches(object) ? 1 : 0;
  });
  require(!revenant, "the dead object at ", detail::hex(revenant.address().bits()), " is back");
  const std::uint64_t expected = alive_.size() + count_ballast();
  require(walked >= expected && (walked <= expected + strays || !knows_all_roots), "the heap has ",
          walked, " objects, not ", expected);
  require(!census_ || census_->size() == walked, "the listener was not told of every death");
}

// ---- Ambiguous words

void Machine::audit_words() {
  const std::vector<bool> precise = graph_.reach(living(has_pins));
  for (const auto& [id, object] : planted_) {
    require(objects_[id] == object, "#", id, " has moved, though a word points to it");
    coverage_.held_only_by_words += precise[id] ? 0 : 1;
  }
}

// What a word held in a collection has not moved, so it is among these afterwards.
std::vector<Id> Machine::touched_by_words() const {
  std::vector<Id> ids;
  for (const Id id : alive_) {
    if (words_ && objects_[id] && words_->touches(objects_[id])) ids.push_back(id);
  }
  return ids;
}

// Whether it looks like litter, ballast, or what Objects makes to learn a type.
bool Machine::may_be_unmodelled(Ref object) const {
  const auto is = [&](Shape shape) { return &heap_.type_of(object) == &objects_.type(shape); };
  if (is(Shape::kRefs)) return mutator_.array_length(object) == kLitterLength;
  if (is(Shape::kNode)) return objects_.has_data_of(object, {.shape = Shape::kNode});
  return is(Shape::kQueue) || is(Shape::kCode) || (is(Shape::kBytes) && scenario_.is_crowded);
}

void Machine::audit_found(Address address) {
  const Ref found = heap_.find_object(address);
  audit_if_paused();
  const auto covers = [&](Ref object) {
    return object.address() <= address && address < object.address() + heap_.size_of(object);
  };
  const auto owner = std::ranges::find_if(alive_, [&](Id id) { return covers(objects_[id]); });
  if (owner == alive_.end()) {
    return require(!found || (covers(found) && may_be_unmodelled(found)),
                   "find_object gave a dead object, or none at all");
  }
  require(found == objects_[*owner], "find_object missed #", *owner);
  coverage_.objects_found++;
}

}  // namespace weir::test
