// Carries out each step on the heap.
#include "tests/model/machine.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

#include "src/runtime/runtime.h"

namespace weir::test {

Machine::Machine(const Scenario& scenario, Mode mode)
    : scenario_(scenario),
      heap_(dropping_ballast(scenario.heap)),
      mutator_(heap_),
      census_registration_(scenario.watches_objects ? heap_.add_listener(census_.emplace())
                                                    : Registration()),
      objects_(mutator_, graph_),
      path_(mode == Mode::kEmitted ? emitted_path(mutator_, scenario.code)
                                   : interpreter_path(mutator_)),
      ballast_(heap_),
      notes_(kLimbo) {}

Coverage Machine::coverage() const {
  Coverage coverage = coverage_;
  coverage.heap = heap_.statistics();
  return coverage;
}

void Machine::run(const Program& program) {
  Words::OnStack on_stack{};
  if (scenario_.plants_words) words_.emplace(heap_, on_stack);
  for (std::size_t i = 0; i < program.size(); i++) {
    const bool is_by_page = scenario_.is_by_page && charge_by_page();
    const Statistics before = is_by_page ? heap_.statistics() : Statistics();
    try {
      fed_queues_.clear();
      execute(program[i]);
      audit_if_paused();
    } catch (const Mismatch& mismatch) {
      require(false, "step ", i, " (", describe(program[i]), "): ", mismatch.what());
    }
    coverage_.steps_while_marking += heap_.is_marking() ? 1 : 0;
    if (!is_by_page) continue;
    const Statistics after = heap_.statistics();
    coverage_.mixed_pauses_by_page += after.mixed_collections - before.mixed_collections;
    coverage_.sweeps_by_page += after.concurrent_cycles - before.concurrent_cycles;
  }
  words_.reset();
}

void Machine::execute(const Step& step) {
  switch (step.action) {
    case Action::kAllocate:
      return allocate(step);
    case Action::kClone:
      coverage_.shapes[graph_[step.source.object].shape].cloned++;
      return place_new(path_->clone(objects_[step.source.object]), step);
    case Action::kLoad: {
      const Slot slot = objects_.slot(step.place);
      return require(load(step.place) == objects_.value(graph_.at(step.place), slot.kind),
                     "a load gave the wrong value");
    }
    case Action::kStore:
      store(step.place, step.value, step.write);
      break;
    case Action::kCopy:
      path_->copy_slots(objects_.slot(step.place), objects_.slot(step.source), step.count);
      break;
    case Action::kFill:
      path_->fill_slots(objects_.slot(step.place), step.count, objects_.value(step.value));
      break;
    case Action::kShorten:
      shorten(step);
      break;
    case Action::kLoadWeak:
      return load_weak(step);
    case Action::kLookUp:
      if (!objects_[step.source.object]) return;
      mutator_.keep_alive(objects_[step.source.object]);
      return put_in_limbo(step.place, {step.source.object});
    case Action::kPollQueue:
      return poll_queue(step);
    case Action::kRunFinalizers:
      return run_finalizers(step.place);
    case Action::kPlant:
      return plant(step);
    case Action::kFind: {
      Random random(step.count);
      return audit_found(stale_address(random));
    }
    default:
      step.action < Action::kLitter ? use_object(step) : use_heap(step);
  }
  graph_.apply(step);
}

// ---- Allocation

void Machine::allocate(const Step& step) {
  const Value first = objects_.value(step.value);
  const Value second = objects_.value(step.second);
  if (step.shape == Shape::kQueue) return place_new(mutator_.make_queue(), step);
  if (step.shape == Shape::kEphemeron)
    return place_new(mutator_.make_ephemeron(first, second), step);
  if (step.shape == Shape::kWeak) {
    return place_new(mutator_.make_weak(first, objects_[step.source.object], second), step);
  }
  if (step.shape == Shape::kCode) return place_new(objects_.make_code(second, first), step);
  Value carried = first;
  const Ref object = allocate_plain(step, carried);
  require(carried == objects_.value(step.value), "a live value went stale in an allocation");
  place_new(object, step);
}

Ref Machine::allocate_plain(const Step& step, Value& carried) {
  const Type& type = objects_.type(step.shape);
  if (step.shape != Shape::kRecord && !step.non_moving) {
    return path_->allocate(type, step.count, carried);
  }
  const Ref object =
      step.non_moving ? mutator_.allocate_non_moving(type, has_length(step.shape) ? step.count : 0)
                      : mutator_.allocate_sized(type, Objects::record_bytes(step.count));
  carried = objects_.value(step.value);
  return object;
}

void Machine::place_new(Ref object, const Step& step) {
  require(static_cast<bool>(object), "the heap is exhausted");
  // The store below may change an ephemeron, after which its clearing could not be told.
  audit_if_paused();
  const Id id = graph_.next_id();
  objects_.add(object);
  alive_.push_back(id);
  notes_.push_back({.fixed_address = step.non_moving ? object : Ref()});

  Step unplaced = step;
  unplaced.place = {};
  graph_.apply(unplaced);
  if (step.action == Action::kAllocate && step.shape < Shape::kWeak) {
    objects_.initialize(object, step.shape, step.count, id);
    const auto count = static_cast<std::uint32_t>(graph_[id].slots.size());
    if (count != 0) store({id, count - 1}, step.value, Write::kPlain, kFresh);
  }
  if (step.place.object == kNoObject) return;
  store(step.place, {id}, Write::kPlain);
  graph_.write(step.place, {id});
}

// ---- Loads and stores

Value Machine::load(Place place) {
  if (const auto element = objects_.element(place)) {
    coverage_.shapes[graph_[place.object].shape].elements_loaded++;
    return path_->load_tail(objects_[place.object], element->field, element->index);
  }
  const Slot slot = objects_.slot(place);
  return is_strong(graph_.role(place)) ? path_->load(slot) : path_->load_weak(slot);
}

Facts Machine::true_facts(Place place, Cell cell) const {
  const Facts of_value = cell.object != kNoObject ? kNonNull : cell.bits == 0 ? kNull : kNotRef;
  return graph_[place.object].is_written ? of_value : of_value | kUninitialized;
}

void Machine::store(Place place, Cell cell, Write write, Facts facts) {
  const Ref owner = objects_[place.object];
  const Shape shape = graph_[place.object].shape;
  if (shape == Shape::kWeak) return mutator_.weak_clear(owner);
  if (shape == Shape::kEphemeron) {
    if (graph_.at({place.object, 0}).object == kNoObject) return;
    return mutator_.set_ephemeron_value(owner, objects_.value(cell));
  }

  Slot slot = objects_.slot(place);
  const auto element = objects_.element(place);
  if (element) coverage_.shapes[shape].elements_stored++;
  // The atomic forms take an address.
  if (element && write >= Write::kRelease)
    slot.address = path_->element_address(owner, element->field, element->index);
  const Value value = objects_.value(cell, slot.kind);
  const Value old = objects_.value(graph_.at(place), slot.kind);
  const Role role = graph_.role(place);
  if (role == Role::kWeakConstant) return mutator_.store_weak(WeakConstant(slot.address), value);
  if (role == Role::kRoot) facts = facts | kRoot;
  if (!is_strong(role)) facts = facts | kWeakSlot;
  switch (write) {
    case Write::kWithFacts:
      facts = facts | true_facts(place, graph_.fitted(place, cell));
      break;
    case Write::kRelease:
      return path_->store_release(slot, value);
    case Write::kExchange:
      return require(path_->exchange(slot, value) == old, "an exchange gave the wrong value");
    case Write::kSwap:
    case Write::kFailedSwap: {
      // No slot that a program writes ever holds limbo.
      const Value expected = write == Write::kSwap ? old : objects_.value({kLimbo}, slot.kind);
      return require(path_->compare_and_swap(slot, expected, value) == old,
                     "a compare-and-swap gave the wrong value");
    }
    case Write::kPlain:
      break;
  }
  if (role == Role::kOwned) return path_->store_owned(owner, slot, value, facts);
  if (element) return path_->store_tail(owner, element->field, element->index, value, facts);
  path_->store(slot, value, facts);
}

// ---- Object services

void Machine::use_object(const Step& step) {
  const Id id = step.source.object;
  const Ref object = objects_[id];
  Notes& notes = notes_[id];
  switch (step.action) {
    case Action::kPin:
      notes.fixed_address = object;
      return mutator_.pin(object);
    case Action::kUnpin:
      if (graph_[id].pins == 1 && !graph_[id].non_moving) notes.fixed_address = {};
      return mutator_.unpin(object);
    case Action::kHash:
      if (notes.hash == 0) notes.hash = mutator_.identity_hash(object);
      return require(notes.hash != 0 && notes.hash >> 24 == 0, "a hash is out of range");
    case Action::kSetFlags:
      return Mutator::set_flags(object, static_cast<std::uint8_t>(step.count));
    case Action::kSetExternalBytes:
      return mutator_.set_external_bytes(object, step.count);
    default:
      return mutator_.add_finalizer(object, [this, id](Mutator&, Ref dead) { finalize(id, dead); });
  }
}

void Machine::put_in_limbo(Place place, Cell cell) {
  store(place, cell, Write::kPlain);
  graph_.write(place, cell);
}

void Machine::load_weak(const Step& step) {
  const Cell cell = graph_.at(step.source);
  require(load(step.source) == objects_.value(cell), "a weak load gave the wrong value");
  put_in_limbo(step.place, cell);
}

void Machine::poll_queue(const Step& step) {
  std::vector<Id>& waiting = graph_[step.source.object].enqueued;
  const Ref polled = mutator_.poll_queue(objects_[step.source.object]);
  if (!polled) return require(waiting.empty(), "a queue lost a weak reference");

  const auto found = std::ranges::find_if(waiting, [&](Id id) { return objects_[id] == polled; });
  require(found != waiting.end(), "a queue gave a weak reference that should not be in it");
  const Id id = *found;
  require(notes_[id].enqueued_at_audit == notes_[waiting.front()].enqueued_at_audit,
          "a queue gave #", id, " before an older weak reference");
  waiting.erase(found);
  notes_[id].enqueued_at_audit = 0;
  coverage_.weak_refs_polled++;
  put_in_limbo(step.place, {id});
}

// Every other finalizer revives its object.
void Machine::finalize(Id id, Ref object) {
  audit_if_paused();
  require(object == objects_[id], "the finalizer of #", id, " was given another object");
  require(graph_[id].has_finalizer, "the finalizer of #", id, " ran twice");
  require(notes_[id].was_unreachable, "#", id, " was finalized while it was reachable");
  graph_[id].has_finalizer = notes_[id].must_be_finalized = false;
  coverage_.finalizers_run++;
  if (id % 2 == 0) put_in_limbo(finalizers_place_, {id});
}

void Machine::run_finalizers(Place place) {
  finalizers_place_ = place;
  mutator_.run_finalizers();
  for (const Id id : alive_) {
    require(!notes_[id].must_be_finalized, "the finalizer of #", id, " was not queued");
  }
}

// ---- Ambiguous words

void Machine::plant(const Step& step) {
  Random random(step.count);
  const std::uint32_t word = step.place.index;
  const Id id = step.source.object;
  const Ref object = objects_[id];
  if (const Id before = std::exchange(planted_[word], {id, object}).id) graph_[before].words--;
  if (id == kNoObject) {
    if (random.one_in(8)) return words_->plant_noise(word, random);
    return words_->plant(word, stale_address(random), random);
  }
  graph_[id].words++;
  const std::uint64_t size_bytes = heap_.size_of(object);
  const std::array<std::uint64_t, 4> offsets = {0, random.below(size_bytes), size_bytes - 1,
                                                size_bytes};
  words_->plant(word, object.address() + offsets[random.below(offsets.size())], random);
}

// At or near a place where an object is or was, or anywhere in the heap's range.
Address Machine::stale_address(Random& random) const {
  const auto recent = [&](const auto& all) {
    const std::size_t reach = random.one_in(2) ? std::min<std::size_t>(all.size(), 32) : all.size();
    return all[all.size() - 1 - random.below(reach)];
  };
  const std::uint32_t kind = random.below(8);
  if (kind == 0) {
    const detail::Span range = heap_.runtime().space.range();
    if (random.one_in(4)) return (random.one_in(2) ? range.begin : range.end) + random.below(3) - 1;
    return range.begin + random.below(range.size_bytes());
  }
  const std::vector<Address>& places = kind < 4 ? objects_.graves() : objects_.old_places();
  const Address place =
      kind < 6 && !places.empty() ? recent(places) : objects_[recent(alive_)].address();
  if (random.one_in(2)) return place;
  return place + random.below(random.one_in(4) ? heap_.options().region_bytes : 64);
}

// ---- The heap as a whole

// The collector goes back to whole regions whenever it finds little waste.
bool Machine::charge_by_page() {
  detail::Runtime& runtime = heap_.runtime();
  const std::scoped_lock guard(runtime.lock);
  runtime.space.set_accounting(detail::Accounting::kByPage);
  return runtime.space.is_by_page();
}

std::vector<Machine::Located> Machine::neighbours_of_pins() const {
  const auto region_of = [&](Id id) {
    return (objects_[id].address() - heap_.config()->heap_base) / heap_.options().region_bytes;
  };
  std::set<std::uint64_t> regions;
  for (const Id id : alive_) {
    if (graph_[id].pins + graph_[id].words != 0) regions.insert(region_of(id));
  }
  std::vector<Located> neighbours;
  for (const Id id : alive_) {
    if (regions.contains(region_of(id))) neighbours.push_back({id, objects_[id]});
  }
  return neighbours;
}

void Machine::collect_fully(const Step& step) {
  const std::vector<Located> neighbours = neighbours_of_pins();
  step.action == Action::kShrink ? heap_.shrink() : heap_.collect();
  const bool is_only_pause = heap_.statistics().pauses == pauses_ + 1;
  // Under always_move they are evacuated, and not compacted.
  if (is_only_pause && !heap_.options().stress.always_move) {
    const auto has_moved = [&](Located was) {
      return objects_[was.id] && objects_[was.id] != was.object;
    };
    coverage_.pinned_regions_cleared += std::ranges::any_of(neighbours, has_moved) ? 1 : 0;
  }
  audit(is_only_pause);
  // A background cycle may have found more since.
  require(objects_.has_unloaded_the_dead() || !is_only_pause, "dead code was left loaded");
  audit_liveness();
}

// A stale word would keep the rest of a list that is left linked.
void Machine::drop_ballast() {
  const Type& node = objects_.type(Shape::kNode);
  for (Ref at = ballast_.ref(); at && scenario_.plants_words;) {
    const Ref head = std::exchange(at, mutator_.load_ref(at, node.field("b")));
    mutator_.store(head, node.field("a"), Value());
    mutator_.store(head, node.field("b"), Value());
  }
  ballast_.set(Value());
}

HeapOptions Machine::dropping_ballast(HeapOptions options) {
  options.on_exhaustion = [this](const Exhaustion&) {
    if (!is_taking_ballast_) drop_ballast();
    return !is_taking_ballast_;
  };
  return options;
}

void Machine::take_ballast(std::uint32_t thinning) {
  const Type& node = objects_.type(Shape::kNode);
  const Field load = node.field("a");
  const Field next = node.field("b");
  is_taking_ballast_ = true;
  for (Random random(thinning);;) {
    const Ref head = mutator_.allocate(node);
    if (!head) break;
    mutator_.store(head, next, ballast_.ref());
    ballast_.set(head);
    const Ref bytes = mutator_.allocate_array(objects_.type(Shape::kBytes), random.below(6000));
    if (!bytes) break;
    mutator_.store(ballast_.ref(), load, bytes);
  }
  is_taking_ballast_ = false;

  std::uint32_t index = 0;
  for (Ref at = ballast_.ref(); at; at = mutator_.load_ref(at, next)) {
    if (index++ % thinning == 0) mutator_.store(at, load, Value());
  }
}

void Machine::use_heap(const Step& step) {
  switch (step.action) {
    case Action::kLitter:
      for (std::uint32_t i = 0; i < step.count; i++) {
        Value none;
        require(
            static_cast<bool>(path_->allocate(objects_.type(Shape::kRefs), kLitterLength, none)),
            "the heap is exhausted");
        audit_if_paused();
      }
      return;
    case Action::kBallast:
      return take_ballast(step.count);
    case Action::kPoll:
      return path_->poll();
    case Action::kPark: {
      const Parked parked(mutator_);
      return std::this_thread::yield();
    }
    case Action::kCollectYoung:
      return heap_.collect_young();
    case Action::kStartMarking:
      return heap_.start_marking();
    case Action::kStepMarking:
      heap_.step_marking(step.count);
      return;
    case Action::kFinishMarking:
      return heap_.finish_marking();
    case Action::kStepSweeping:
      return step_sweeping(step.count);
    case Action::kWholeCycle:
      heap_.finish_marking();
      audit_if_paused();
      heap_.start_marking();
      audit_if_paused();
      heap_.finish_marking();
      audit_if_paused();
      // With the background thread, the cycle may be one that began earlier.
      if (heap_.options().manual_marking) audit_liveness();
      return;
    default:
      return collect_fully(step);
  }
}

}  // namespace weir::test
