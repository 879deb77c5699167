// The round that threads run on a SharedGraph: once through the interpreter path, once emitted.
#include <utility>

#include "tests/threads/shared_graph.h"

namespace weir::test {

Ref SharedGraph::new_leaf(Mutator& mutator, std::uint64_t id, std::uint64_t visits) const {
  const Ref leaf = mutator.allocate(leaf_);
  if (!leaf) detail::fatal("the shared graph's heap is exhausted");
  leaf.at<std::uint64_t>(id_.offset) = id;
  leaf.at<std::uint64_t>(seal_.offset) = id * kStir + 1;
  leaf.at<std::uint64_t>(visit_count_.offset) = visits;
  Mutator::publish();
  return leaf;
}

bool SharedGraph::is_sound(Ref leaf) const {
  return leaf.at<std::uint64_t>(seal_.offset) == leaf.at<std::uint64_t>(id_.offset) * kStir + 1;
}

bool SharedGraph::interpret_batch(Mutator& mutator, std::uint64_t hand, std::uint64_t dice,
                                  std::uint64_t rounds) {
  ShadowFrame<2> frame(mutator);
  const Handle parcel = frame[0];
  const Handle leaf = frame[1];
  const auto id_of = [&](Ref object) { return object.at<std::uint64_t>(id_.offset); };
  const auto successor = [&](Ref old) {
    return new_leaf(mutator, id_of(old), old.at<std::uint64_t>(visit_count_.offset) + 1);
  };
  const auto slot = [&](std::uint64_t first, std::uint64_t count, int shift) {
    return mutator.element(array_.ref(), first + (dice >> shift & (count - 1)));
  };

  parcel.set(mutator.exchange(mutator.element(array_.ref(), kFirstHand + hand), Value()));
  for (; rounds > 0; rounds--) {
    dice = dice * kStir + 1;
    parcel.set(mutator.exchange(slot(kFirstParcel, parcels_, 40), parcel.value()));

    // Take the leaf out, so that only this thread has it across a safepoint.
    leaf.set(mutator.load(parcel.ref(), content_));
    mutator.store(parcel.ref(), content_, Value());
    mutator.poll();
    if (!is_sound(leaf.ref()) || id_of(leaf.ref()) != id_of(parcel.ref())) return false;
    if ((dice >> 20 & 7) == 0) parcel.set(mutator.clone(parcel.ref()));
    leaf.set(successor(leaf.ref()));
    mutator.store(parcel.ref(), content_, leaf.value());

    mutator.store_release(slot(kFirstNote, kNotes, 24), leaf.value());
    if (!is_sound(mutator.unbox(mutator.load_acquire(slot(kFirstNote, kNotes, 32))))) return false;

    for (bool swapped = false; !swapped;) {
      leaf.set(mutator.load_acquire(slot(0, kCounters, 58)));
      const Value next = mutator.box(successor(leaf.ref()));
      swapped =
          mutator.compare_and_swap(slot(0, kCounters, 58), leaf.value(), next) == leaf.value();
    }
  }
  mutator.store(mutator.element(array_.ref(), kFirstHand + hand), parcel.value());
  return true;
}

// bool (Thread, hand, dice, rounds)
Function SharedGraph::emit_batch(const CodeStyle& style) {
  using detail::Cond;
  FunctionBuilder host(heap_, style);
  Emitter& gc = host.gc();
  detail::Builder& ops = host.ops();
  const Reg parcel = reg::kSaved[0];
  const Reg dice = reg::kSaved[1];
  const Reg rounds = reg::kSaved[2];
  const Reg array = reg::kSaved[3];
  const Reg leaf = reg::kSaved[4];
  const Reg result = reg::kScratch[0];
  const Reg index = reg::kScratch[1];
  const Reg word = reg::kScratch[2];
  const Reg value = reg::kScratch[3];
  const Mem hand{reg::kSp, 0};
  const Safepoint at{.live_refs = {parcel, array, leaf}};
  const Label damaged = gc.new_label();

  const SlotAt element = gc.element(array, heap_.array_of(heap_.object_type()), index);
  const auto slot = [&](std::uint64_t first, std::uint64_t count, int shift) {
    ops.shift_right(index, dice, shift);
    ops.bit_and(index, index, count - 1);
    ops.add(index, index, first);
    return element;
  };
  const auto check = [&](Reg object) {
    ops.load(word, {object, id_.offset});
    ops.move(index, kStir);
    ops.mul(word, word, index);
    ops.add(word, word, 1);
    ops.branch_mem({object, seal_.offset}, Cond::kNotEqual, word, damaged);
  };
  // value = a leaf with one visit more than `leaf`
  const auto successor = [&] {
    gc.allocate_unpublished(result, leaf_, {id_, seal_, visit_count_}, at);
    for (const Field& field : {id_, seal_, visit_count_}) {
      ops.load(word, {leaf, field.offset});
      if (field.offset == visit_count_.offset) ops.add(word, word, 1);
      ops.store({result, field.offset}, word);
    }
    gc.publish();
    gc.box(value, result);
  };

  host.begin("shared_graph_batch");
  ops.add(index, parcel, kFirstHand);
  ops.store(hand, index);
  gc.load_root(array, array_.slot());
  gc.unbox(array, array);
  gc.load(parcel, element);
  gc.store_null(element);
  gc.unbox(parcel, parcel);

  const Label loop = gc.new_label();
  gc.bind(loop);
  ops.move(word, kStir);
  ops.mul(dice, dice, word);
  ops.add(dice, dice, 1);
  gc.box(value, parcel);
  gc.exchange(parcel, slot(kFirstParcel, parcels_, 40), value);
  gc.unbox(parcel, parcel);

  // Take the leaf out, so that only a register has it across a safepoint.
  gc.load(leaf, parcel, content_);
  gc.unbox(leaf, leaf);
  gc.store_null(Emitter::field(parcel, content_));
  gc.poll(at);
  check(leaf);
  ops.load(word, {leaf, id_.offset});
  ops.branch_mem({parcel, id_.offset}, Cond::kNotEqual, word, damaged);
  const Label kept = gc.new_label();
  ops.branch(dice, Cond::kAnyBits, 7 << 20, kept);
  gc.clone(result, parcel, at);
  ops.move(parcel, result);
  gc.bind(kept);
  successor();
  gc.store(parcel, content_, value, kNonNull);

  gc.store_release(slot(kFirstNote, kNotes, 24), value);
  gc.load_acquire(result, slot(kFirstNote, kNotes, 32));
  gc.unbox(result, result);
  check(result);

  const Label retry = gc.new_label();
  gc.bind(retry);
  gc.load_acquire(leaf, slot(0, kCounters, 58));
  gc.unbox(leaf, leaf);
  successor();
  gc.box(word, leaf);
  gc.compare_and_swap(result, slot(0, kCounters, 58), word, value);
  ops.branch(result, Cond::kNotEqual, word, retry);

  ops.sub(rounds, rounds, 1);
  ops.branch(rounds, Cond::kNotEqual, 0, loop);
  ops.load(index, hand);
  gc.box(value, parcel);
  gc.store(element, value);
  host.return_value(1);
  gc.bind(damaged);
  host.return_value(0);
  return host.end();
}

}  // namespace weir::test
