// The workloads as an interpreter's runtime would write them.
#include <algorithm>

#include "tools/workloads/workload.h"

namespace weir::workloads {
namespace {

using std::uint64_t;

class Interpreted {
 public:
  Interpreted(const Schema& schema, Mutator& mutator, Marks& marks, Progress progress)
      : schema_(schema), mutator_(mutator), marks_(marks), progress_(progress) {}

  uint64_t trees(uint64_t n) {
    ShadowFrame<1> frame(mutator_);
    const Handle long_lived = frame[0];
    marks_.start();
    uint64_t h = mix(0, count_in_steps(build_in_steps(n + 1), n + 1));
    long_lived.set(build_in_steps(n));
    for (uint64_t depth = 4; depth <= n; depth += 2) {
      uint64_t sum = 0;
      for (uint64_t i = uint64_t{1} << (n - depth + 4); i > 0; --i) {
        sum += count_in_steps(build_in_steps(depth), depth);
      }
      h = mix(h, sum);
    }
    h = mix(h, count_in_steps(long_lived.ref(), n));
    marks_.stop();
    return h;
  }

  uint64_t churn(uint64_t n) {
    const CellType& cell = schema_.cell;
    const uint64_t slots = schema_.churn_slots;
    ShadowFrame<2> frame(mutator_);
    const Handle anchor = frame[0];
    const Handle table = frame[1];
    const auto put = [&](uint64_t index, uint64_t value) {
      const Ref fresh = make(cell.type);
      mutator_.store(fresh, cell.ref, anchor.ref(), kFresh);
      word(fresh, cell.value) = value;
      mutator_.store(mutator_.element(table.ref(), index), fresh, kNonNull);
    };
    anchor.set(make(cell.type));
    word(anchor.ref(), cell.value) = kAnchorValue;
    table.set(make_table(schema_.cell_table, slots));
    for (uint64_t i = 0; i < slots; ++i) put(i, i);
    marks_.collect();

    marks_.start();
    for (uint64_t i = 0, x = next(1); i < n;) {
      const uint64_t step_end = std::min(n, i + kStepWork);
      for (; i < step_end; ++i, x = next(x)) put(pick(x, slots), i);
      advance(kStepWork);
    }
    marks_.stop();

    uint64_t h = 0;
    for (uint64_t i = 0; i < slots; ++i) {
      const Ref held = mutator_.load_ref(mutator_.element(table.ref(), i));
      h = mix(h, word(held, cell.value) + word(mutator_.load_ref(held, cell.ref), cell.value));
      mutator_.poll();
    }
    return h;
  }

  uint64_t lru(uint64_t n) {
    const EntryType& entry = schema_.entry;
    ShadowFrame<3> frame(mutator_);
    const Handle index = frame[0];
    const Handle head = frame[1];
    index.set(make_table(schema_.entry_table, schema_.lru_keys));
    head.set(make(entry.type));
    mutator_.store(head.ref(), entry.prev, head.ref(), kFresh);
    mutator_.store(head.ref(), entry.next, head.ref(), kFresh);
    for (uint64_t i = 0; i < schema_.lru_entries; ++i) insert(index, head, kKeysPerEntry * i, i);
    marks_.collect();

    marks_.start();
    uint64_t h = 0;
    for (uint64_t i = 0, x = next(1); i < n; ++i, x = next(x)) {
      const uint64_t key = pick(x, schema_.lru_keys);
      if (const Ref hit = mutator_.load_ref(mutator_.element(index.ref(), key))) {
        unlink(hit);
        push_front(head.ref(), hit);
        h = mix(h, word(mutator_.load_ref(hit, entry.payload), *schema_.item.value));
      } else {
        evict(index.ref(), mutator_.load_ref(head.ref(), entry.prev));
        insert(index, head, key, i);
      }
      if ((i + 1) % kStepOperations == 0) {
        marks_.step();
        advance(kStepWork);
      }
      mutator_.poll();
    }
    marks_.stop();

    const Handle at = frame[2];
    for (at.set(mutator_.load(head.ref(), entry.next)); at.ref() != head.ref();
         at.set(mutator_.load(at.ref(), entry.next))) {
      const uint64_t sum = total(schema_.item, mutator_.load_ref(at.ref(), entry.payload));
      h = mix(h, word(at.ref(), entry.key) + sum);
    }
    return h;
  }

  uint64_t alloc(uint64_t n) {
    const SmallType& small = schema_.small;
    ShadowFrame<1> frame(mutator_);
    const Handle ring = frame[0];
    const auto put = [&](uint64_t index, uint64_t a, uint64_t b, uint64_t c) {
      const Ref fresh = make(small.type);
      word(fresh, small.a) = a;
      word(fresh, small.b) = b;
      fresh.at<std::uint32_t>(small.c.offset) = static_cast<std::uint32_t>(c);
      mutator_.store(mutator_.element(ring.ref(), index), fresh, kNonNull);
    };
    ring.set(make_table(schema_.small_table, kRingSlots));
    for (uint64_t s = 0; s < kRingSlots; ++s) put(s, 0, 0, 0);
    marks_.collect();

    marks_.start();
    uint64_t h = 0;
    for (uint64_t first = 0; first < n; first += kRingSlots) {
      uint64_t sum = 0;
      for (uint64_t s = 0; s < kRingSlots; ++s) {
        const Ref old = mutator_.load_ref(mutator_.element(ring.ref(), s));
        sum += word(old, small.a) + word(old, small.b) + old.at<std::uint32_t>(small.c.offset);
        put(s, first + s, first, s);
      }
      h = mix(h, sum);
      advance(kRingSlots);
      mutator_.poll();
    }
    marks_.stop();
    return h;
  }

 private:
  static uint64_t next(uint64_t x) { return x * kNextMultiplier + kNextIncrement; }
  static uint64_t pick(uint64_t x, uint64_t n) { return ((x >> 32) * n) >> 32; }
  static uint64_t mix(uint64_t h, uint64_t v) { return (h ^ v) * kMixMultiplier; }
  static uint64_t& word(Ref object, const Field& field) {
    return object.at<uint64_t>(field.offset);
  }

  static Ref or_throw(Ref object) { return object ? object : throw HeapExhausted(); }
  Ref make(const Type& type) { return or_throw(mutator_.allocate(type)); }
  Ref make_table(const Type& type, uint64_t slots) {
    return or_throw(mutator_.allocate_array(type, slots));
  }

  // build() and payload() of the definition.
  Ref build(const TreeType& tree, uint64_t depth, uint64_t value = 0) {
    Ref node;
    if (depth == 0) {
      node = make(tree.type);
    } else {
      ShadowFrame<2> children(mutator_);
      children[0].set(build(tree, depth - 1, 2 * value));
      children[1].set(build(tree, depth - 1, 2 * value + 1));
      node = make(tree.type);
      mutator_.store(node, tree.left, children[0].value(), kFresh);
      mutator_.store(node, tree.right, children[1].value(), kFresh);
    }
    if (tree.value) word(node, *tree.value) = value;
    return node;
  }

  // count() and total() of the definition. May collect.
  uint64_t total(const TreeType& tree, Ref node) {
    uint64_t sum = tree.value ? word(node, *tree.value) : 1;
    const Ref left = mutator_.load_ref(node, tree.left);
    if (!left) return sum;
    ShadowFrame<1> frame(mutator_);
    frame[0].set(node);
    sum += total(tree, left);
    mutator_.poll();
    return sum + total(tree, mutator_.load_ref(frame[0].ref(), tree.right));
  }

  void advance(uint64_t work) {
    if (progress_ == Progress::kReported) marks_.advance(work);
  }
  bool is_one_step(uint64_t depth) const {
    return progress_ == Progress::kSilent || depth <= kStepDepth;
  }

  Ref build_in_steps(uint64_t depth) {
    const TreeType& tree = schema_.node;
    if (is_one_step(depth)) {
      const Ref subtree = build(tree, depth);
      advance(nodes_in(depth));
      return subtree;
    }
    ShadowFrame<2> children(mutator_);
    children[0].set(build_in_steps(depth - 1));
    children[1].set(build_in_steps(depth - 1));
    const Ref node = make(tree.type);
    mutator_.store(node, tree.left, children[0].value(), kFresh);
    mutator_.store(node, tree.right, children[1].value(), kFresh);
    return node;
  }

  // May collect.
  uint64_t count_in_steps(Ref node, uint64_t depth) {
    const TreeType& tree = schema_.node;
    if (is_one_step(depth)) {
      const uint64_t nodes = total(tree, node);
      advance(nodes);
      return nodes;
    }
    ShadowFrame<1> frame(mutator_);
    frame[0].set(node);
    const uint64_t left = count_in_steps(mutator_.load_ref(node, tree.left), depth - 1);
    return 1 + left + count_in_steps(mutator_.load_ref(frame[0].ref(), tree.right), depth - 1);
  }

  void unlink(Ref entry) {
    const Ref before = mutator_.load_ref(entry, schema_.entry.prev);
    const Ref after = mutator_.load_ref(entry, schema_.entry.next);
    mutator_.store(before, schema_.entry.next, after);
    mutator_.store(after, schema_.entry.prev, before);
  }

  void push_front(Ref head, Ref entry) {
    const Ref first = mutator_.load_ref(head, schema_.entry.next);
    mutator_.store(entry, schema_.entry.prev, head);
    mutator_.store(entry, schema_.entry.next, first);
    mutator_.store(first, schema_.entry.prev, entry);
    mutator_.store(head, schema_.entry.next, entry);
  }

  void evict(Ref index, Ref victim) {
    unlink(victim);
    mutator_.store_null(Mutator::field(victim, schema_.entry.prev));
    mutator_.store_null(Mutator::field(victim, schema_.entry.next));
    mutator_.store_null(mutator_.element(index, word(victim, schema_.entry.key)));
  }

  void insert(Handle index, Handle head, uint64_t key, uint64_t value) {
    ShadowFrame<1> payload(mutator_);
    payload[0].set(build(schema_.item, kPayloadDepth, value));
    const Ref entry = make(schema_.entry.type);
    mutator_.store(entry, schema_.entry.payload, payload[0].value(), kFresh);
    word(entry, schema_.entry.key) = key;
    mutator_.store(mutator_.element(index.ref(), key), entry, kNonNull);
    push_front(head.ref(), entry);
  }

  const Schema& schema_;
  Mutator& mutator_;
  Marks& marks_;
  Progress progress_;
};

}  // namespace

Program interpreted(Workload workload, const Schema& schema, Progress progress) {
  static constexpr std::array kBodies{&Interpreted::trees, &Interpreted::churn, &Interpreted::lru,
                                      &Interpreted::alloc};
  const auto body = kBodies[static_cast<std::size_t>(workload)];
  return [&schema, body, progress](Mutator& mutator, Marks& marks, uint64_t n) {
    return (Interpreted(schema, mutator, marks, progress).*body)(n);
  };
}

}  // namespace weir::workloads
