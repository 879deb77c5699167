#include "tests/threads/shared_graph.h"

#include <cstring>
#include <exception>
#include <stdexcept>
#include <thread>
#include <vector>

namespace weir::test {
namespace {

constexpr std::uint64_t kBoxBytes = kHeaderBytes + 8;
Slot slot_of(Ref box) { return {box.address() + kHeaderBytes}; }

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

}  // namespace

SharedGraph::SharedGraph(Heap& heap, std::uint64_t parcels, std::optional<CodeStyle> style)
    : heap_(heap),
      parcels_(parcels),
      leaf_(heap.define_type("Leaf", {data("id"), data("seal"), data("visits")})),
      parcel_(heap.define_type("Parcel", {data("id"), ref("content")})),
      bytes_(heap.define_data_array("Bytes", 1)),
      box_(heap.define_type(
          {.name = "Box",
           .trace = [](Ref box, SlotVisitor& visitor) { visitor.visit(slot_of(box)); },
           .size_of = [](Ref) { return kBoxBytes; }})),
      id_(leaf_.field("id")),
      seal_(leaf_.field("seal")),
      visit_count_(leaf_.field("visits")),
      content_(parcel_.field("content")),
      array_(heap),
      queue_(heap) {
  Mutator mutator(heap);
  const std::uint64_t length = kFirstParcel + parcels;
  array_.set(mutator.allocate_array(heap.array_of(heap.object_type()), length));
  queue_.set(mutator.make_queue());
  for (std::uint64_t i = 0; i < length; i++) {
    const Ref leaf = new_leaf(mutator, i, 0);
    mutator.store(mutator.element(array_.ref(), i), leaf);
    if (i < kFirstHand) continue;
    const Ref parcel = mutator.allocate(parcel_);
    const Slot slot = mutator.element(array_.ref(), i);
    parcel.at<std::uint64_t>(id_.offset) = i;
    mutator.store(parcel, content_, mutator.load(slot), kFresh);
    mutator.store(slot, parcel);
  }
  if (style) code_ = emit_batch(*style);
}

void SharedGraph::batch(Mutator& mutator, std::uint64_t hand, std::uint64_t dice,
                        std::uint64_t rounds) {
  const bool sound = code_ ? code_->call(mutator, hand, dice, rounds) != 0
                           : interpret_batch(mutator, hand, dice, rounds);
  require(sound, "a thread met a damaged leaf");
  rounds_ += rounds;
}

// Weak references, ephemerons, finalizers, pins, hashes, and large, non-moving and traced objects.
void SharedGraph::use_services(Mutator& mutator, std::uint64_t hand, std::uint64_t dice) {
  const auto slot = [&](std::uint64_t index) { return mutator.element(array_.ref(), index); };
  HandleScope scope(mutator);
  const Handle note = scope.hold(mutator.load_acquire(slot(kFirstNote + (dice >> 32) % kNotes)));
  const Handle weak = scope.hold(mutator.make_weak(note.value(), queue_.ref()));
  const Value secret = mutator.box(new_leaf(mutator, dice, 0));
  const Handle ephemeron = scope.hold(mutator.make_ephemeron(note.value(), secret));
  const std::uint32_t hash = mutator.identity_hash(note.ref());
  Mutator::set_flags(note.ref(), dice >> 40 & 3);

  // These two have a referent that nothing else holds. The second is left to the queue.
  const Handle doomed = scope.hold(mutator.make_weak(mutator.box(new_leaf(mutator, dice, 0))));
  const Value bait = mutator.box(new_leaf(mutator, dice, 0));
  scope.hold(mutator.make_weak(bait, queue_.ref()));

  const Handle box = scope.hold(mutator.allocate_sized(box_, kBoxBytes));
  const Root fixed(heap_, mutator.allocate_non_moving(parcel_));
  const Ref fixed_address = fixed.ref();
  mutator.store(fixed_address, content_, note.value(), kFresh);
  const Value boxed = mutator.box(new_leaf(mutator, dice, 0));
  mutator.store_owned(box.ref(), slot_of(box.ref()), boxed);

  const Ref mortal = new_leaf(mutator, dice, 0);
  finalizers_due_++;
  mutator.set_external_bytes(mortal, 1000);
  mutator.add_finalizer(mortal, [this, dice](Mutator&, Ref leaf) {
    require(is_sound(leaf) && leaf.at<std::uint64_t>(id_.offset) == dice,
            "a finalizer was given the wrong object");
    finalizers_due_--;
  });

  {
    // Native code works on a pinned buffer while its thread is parked.
    const std::uint64_t length = (dice >> 44 & 15) == 0 ? heap_.options().region_bytes : 100;
    const Ref bytes = mutator.allocate_array(bytes_, length);
    require(static_cast<bool>(bytes), "the heap is exhausted");
    const Pin pin(mutator, bytes);
    const Handle buffer = scope.hold(bytes);
    {
      const Parked parked(mutator);
      std::memset(&bytes.at<char>(kArrayDataOffset), 7, length);
      std::this_thread::yield();
    }
    batch(mutator, hand, dice, 200);
    require(buffer.ref() == bytes && bytes.at<char>(kArrayDataOffset + length - 1) == 7,
            "a pinned object moved");
  }
  mutator.copy_slots(slot(kFirstCopy), slot(kFirstNote), kNotes);

  if (const Ref leaf = mutator.unbox(mutator.weak_get(doomed.ref()))) {
    mutator.store_release(slot(kFirstNote + hand), mutator.box(leaf));
  }
  require(mutator.weak_get(weak.ref()) == note.value(), "a weak reference lost a live referent");
  const Ref kept = mutator.unbox(mutator.ephemeron_value(ephemeron.ref()));
  require(kept && kept.at<std::uint64_t>(id_.offset) == dice, "an ephemeron lost its value");
  require(mutator.load_ref(slot_of(box.ref())).at<std::uint64_t>(id_.offset) == dice,
          "a traced slot lost its object");
  require(fixed.ref() == fixed_address && mutator.load(fixed_address, content_) == note.value(),
          "a non-moving object moved, or lost its field");
  require(mutator.identity_hash(note.ref()) == hash, "an identity hash changed");
  while (const Ref cleared = mutator.poll_queue(queue_.ref())) {
    require(mutator.weak_get(cleared) == Value(), "a queued weak reference has a referent");
  }
  mutator.run_finalizers();
}

// What a thread may do to a heap without being attached.
void SharedGraph::intrude(std::uint64_t dice) {
  const bool marks = heap_.options().collector == Collector::kLowPause;
  const std::uint64_t choice = (dice >> 40) % 64;
  if (choice < 4) heap_.collect_young();
  if (choice == 4) dice >> 63 == 0 ? heap_.collect() : heap_.shrink();
  if (choice == 5) heap_.array_of(heap_.define_type({.name = "Late", .static_slots = 1}));
  if (choice == 6) {
    const Registration table = heap_.add_weak_table([](const WeakSweep&) {});
    heap_.for_each_object([this](Ref object) {
      require(&heap_.type_of(object) != &leaf_ || is_sound(object), "a walk met a damaged leaf");
    });
  }
  if (choice == 7 && marks) heap_.step_marking(100);
  if (choice == 8 && marks) heap_.finish_marking();
  if (choice > 56 && marks) heap_.start_marking();
}

void SharedGraph::work(std::uint64_t hand, const Crew& crew) {
  Mutator mutator(heap_);
  for (std::uint64_t dice = hand + rounds_; !has_failed_ && !crew.is_done();) {
    dice = (dice ^ dice >> 29) * kStir + 3;
    batch(mutator, hand, ~dice, 500);
    use_services(mutator, hand, dice);
  }
}

void SharedGraph::visit(std::uint64_t hand, const Crew& crew) {
  for (std::uint64_t dice = hand + rounds_; !has_failed_ && !crew.is_done();) {
    dice = (dice ^ dice >> 29) * kStir + 3;
    {
      // Detaching leaves a part of a TLAB and of each queue behind.
      Mutator mutator(heap_);
      batch(mutator, hand, dice, 1 + (dice >> 58));
      const Parked parked(mutator);
      for (std::uint64_t turns = dice >> 61; turns != 0; --turns) std::this_thread::yield();
    }
    if (crew.visitors_collect) intrude(dice);
    visits_++;
  }
}

void SharedGraph::run(const Crew& crew) {
  std::exception_ptr fault;
  std::vector<std::thread> threads;
  threads.reserve(crew.workers + crew.visitors);
  for (std::uint64_t hand = 0; hand < crew.workers + crew.visitors; hand++) {
    threads.emplace_back([&, hand] {
      try {
        hand < crew.workers ? work(hand, crew) : visit(hand, crew);
      } catch (...) {
        if (!has_failed_.exchange(true)) fault = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  if (fault) std::rethrow_exception(fault);
}

void SharedGraph::audit() {
  if (const std::optional<std::string> fault = heap_.verify()) throw std::runtime_error(*fault);
  Mutator mutator(heap_);
  const std::uint64_t length = kFirstParcel + parcels_;
  std::vector<bool> seen(length);
  std::uint64_t counted = 0;
  std::uint64_t visited = 0;
  for (std::uint64_t i = 0; i < length; i++) {
    mutator.poll();
    const Ref object = mutator.load_ref(mutator.element(array_.ref(), i));
    require(static_cast<bool>(object), "a slot is empty");
    const Ref leaf = i < kFirstHand ? object : mutator.load_ref(object, content_);
    require(leaf && &heap_.type_of(leaf) == &leaf_ && is_sound(leaf), "a leaf is damaged");
    const auto visits = leaf.at<std::uint64_t>(visit_count_.offset);
    if (i < kCounters) counted += visits;
    if (i < kFirstHand) continue;
    const auto id = object.at<std::uint64_t>(id_.offset);
    require(id == leaf.at<std::uint64_t>(id_.offset), "a parcel has another's leaf");
    require(id >= kFirstHand && id < length && !seen[id], "a parcel has taken another's place");
    seen[id] = true;
    visited += visits;
  }
  require(counted == rounds_, "a compare-and-swap was lost");
  require(visited == rounds_, "a store was lost");
}

void SharedGraph::audit_finalizers() {
  Mutator mutator(heap_);
  heap_.collect();
  mutator.run_finalizers();
  require(finalizers_due_ == 0, "a finalizer was lost, or ran twice");
}

}  // namespace weir::test
