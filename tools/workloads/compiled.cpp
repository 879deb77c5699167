// The workloads as an optimising JIT would compile them. Each is one function from its first
// allocation to its checksum, and calls C++ only at its marks.
#include "tools/workloads/stepped_trees.h"
#include "tools/workloads/writer.h"

namespace weir::workloads {
namespace {

using MainFunction = std::uint64_t(Thread, Marks*, std::uint64_t n);

template <void (Marks::*kMark)()>
void pass_mark(Marks* marks) {
  (marks->*kMark)();
}

class Compiled {
 public:
  Compiled(const Schema& schema, Emitter& emitter, Progress progress)
      : schema_(schema),
        progress_(progress),
        emitter_(emitter),
        ops_(emitter.builder()),
        writer_(emitter) {}

  Label emit(Workload workload) {
    if (workload == Workload::kTrees) tree_.emplace(writer_, schema_.node);
    if (workload == Workload::kLru) tree_.emplace(writer_, schema_.item);
    if (workload == Workload::kTrees && progress_ == Progress::kReported) {
      stepped_.emplace(writer_, schema_.node, *tree_);
    }

    static constexpr std::array kBodies{&Compiled::trees, &Compiled::churn, &Compiled::lru,
                                        &Compiled::alloc};
    RegSet spills{kRegisters.thread};
    for (const Reg reg : kSaved) spills.add(reg);
    const Label entry = ops_.new_label();
    writer_.function(definition_of(workload).name, entry, FrameInfo::with(kLocalBytes, spills),
                     [&] {
                       ops_.move(kRegisters.thread, kScratch[0]);
                       ops_.store(kMarks, kScratch[1]);
                       ops_.store(kN, kScratch[2]);
                       const Reg checksum = (this->*kBodies[static_cast<std::size_t>(workload)])();
                       ops_.move(kRegisters.c_result, checksum);
                     });
    return entry;
  }

 private:
  static constexpr const auto& kSaved = kRegisters.saved;
  static constexpr const auto& kScratch = kRegisters.scratch;
  static constexpr Reg kResult = kRegisters.result;

  // The frame's locals.
  static constexpr Mem kMarks{kRegisters.sp, 0};
  static constexpr Mem kN{kRegisters.sp, 8};
  static constexpr Mem kLruHash{kRegisters.sp, 16};
  static constexpr Mem kStepEnd{kRegisters.sp, 24};
  static constexpr std::uint32_t kLocalBytes = 32;

  template <void (Marks::*kMark)()>
  void mark(const Live& live) {
    ops_.load(kScratch[0], kMarks);
    emitter_.call_runtime(Address::of(&pass_mark<kMark>), {.live_refs = live});
  }

  void advance(std::uint64_t work) {
    if (progress_ == Progress::kSilent) return;
    ops_.load(kScratch[0], kMarks);
    ops_.move(kScratch[1], work);
    emitter_.call_leaf(Address::of(&advance_marks));
  }

  // Runs `body` when `counter` is at kStepEnd, and moves that on by `stride`.
  void at_step_end(Reg counter, std::uint64_t stride, const auto& body) {
    const Label within = ops_.new_label();
    ops_.branch_mem(kStepEnd, Cond::kNotEqual, counter, within);
    ops_.add(kScratch[0], counter, stride);
    ops_.store(kStepEnd, kScratch[0]);
    body();
    ops_.bind(within);
  }

  void build_tree(Reg depth, const Live& live) {
    stepped_ ? stepped_->build(depth, kMarks, live) : tree_->build(depth, {}, live);
  }
  void count_tree(Reg root, Reg depth, const Live& live) {
    stepped_ ? stepped_->count(root, depth, kMarks, live) : tree_->total(root, live);
  }

  // Each body gives the register that holds its checksum.

  Reg trees() {
    const auto [long_lived, h, depth, remaining, sum] = kSaved;
    mark<&Marks::start>({});
    ops_.load(depth, kN);
    ops_.add(depth, depth, 1);
    build_tree(depth, {});
    count_tree(kResult, depth, {});
    ops_.move(h, 0);
    writer_.mix(h, kResult);

    ops_.load(depth, kN);
    build_tree(depth, {});
    ops_.move(long_lived, kResult);

    // for (depth = 4; depth <= n; depth += 2)
    const Label next_depth = ops_.new_label();
    const Label next_tree = ops_.new_label();
    const Label done = ops_.new_label();
    ops_.move(depth, 4);
    ops_.bind(next_depth);
    ops_.branch_mem(kN, Cond::kBelow, depth, done);
    // remaining = 16 << (n - depth)
    ops_.load(kScratch[0], kN);
    ops_.sub(kScratch[0], kScratch[0], depth);
    ops_.move(remaining, 16);
    ops_.shift_left(remaining, remaining, kScratch[0]);
    ops_.move(sum, 0);
    ops_.bind(next_tree);
    build_tree(depth, {long_lived});
    count_tree(kResult, depth, {long_lived});
    ops_.add(sum, sum, kResult);
    ops_.sub(remaining, remaining, 1);
    ops_.branch(remaining, Cond::kNotEqual, 0, next_tree);
    writer_.mix(h, sum);
    ops_.add(depth, depth, 2);
    ops_.jump(next_depth);
    ops_.bind(done);

    ops_.load(depth, kN);
    count_tree(long_lived, depth, {long_lived});
    writer_.mix(h, kResult);
    mark<&Marks::stop>({long_lived});
    return h;
  }

  Reg churn() {
    const CellType& cell = schema_.cell;
    const Reg anchor = kSaved[0], table = kSaved[1], i = kSaved[2], x = kSaved[3];
    const Reg fresh = kResult, index = kScratch[0];
    const Live live{anchor, table};
    const auto slot = [&](Reg at) { return emitter_.element(table, schema_.cell_table, at); };

    writer_.make(anchor, cell.type, {{cell.value, kAnchorValue}}, {});
    writer_.make_table(table, schema_.cell_table, schema_.churn_slots, {anchor});
    ops_.move(i, 0);
    writer_.count_up(i, 1, schema_.churn_slots, [&] {
      writer_.make(fresh, cell.type, {{cell.ref, anchor}, {cell.value, i}}, live);
      writer_.store(slot(i), fresh, kUninitialized);
      emitter_.poll({live});
    });
    mark<&Marks::collect>(live);

    mark<&Marks::start>(live);
    ops_.move(x, 1);
    ops_.store(kStepEnd, kStepWork - 1);
    ops_.move(i, 0);
    writer_.count_up(i, 1, kN, [&] {
      writer_.next(x);
      writer_.make(fresh, cell.type, {{cell.ref, anchor}, {cell.value, i}}, live);
      writer_.pick(index, x, schema_.churn_slots);
      writer_.check_index(table, index);
      writer_.store(slot(index), fresh);
      if (progress_ == Progress::kReported) at_step_end(i, kStepWork, [&] { advance(kStepWork); });
      emitter_.poll({live});
    });
    mark<&Marks::stop>(live);

    const Reg h = x, held = kScratch[0], sum = kScratch[1];
    ops_.move(h, 0);
    ops_.move(i, 0);
    writer_.count_up(i, 1, schema_.churn_slots, [&] {
      writer_.load(held, slot(i));
      ops_.load(sum, {held, cell.value.offset});
      writer_.load(held, held, cell.ref);
      ops_.add_mem(sum, {held, cell.value.offset});
      writer_.mix(h, sum);
      emitter_.poll({.live_refs = {table}});
    });
    return h;
  }

  // ---- lru

  static constexpr Reg kIndex = kSaved[0];
  static constexpr Reg kHead = kSaved[1];
  static constexpr Reg kOperation = kSaved[2];
  static constexpr Reg kRandom = kSaved[3];
  static constexpr Reg kKey = kSaved[4];
  static constexpr Reg kEntry = kScratch[0];
  static constexpr Reg kBefore = kScratch[1];
  static constexpr Reg kAfter = kScratch[2];

  Reg lru() {
    const EntryType& entry = schema_.entry;
    const Live live{kIndex, kHead};
    writer_.make_table(kIndex, schema_.entry_table, schema_.lru_keys, {});
    writer_.make(kHead, entry.type, {}, {kIndex});
    writer_.store(Emitter::field(kHead, entry.prev), kHead, kFresh);
    writer_.store(Emitter::field(kHead, entry.next), kHead, kFresh);
    ops_.move(kOperation, 0);
    writer_.count_up(kOperation, 1, schema_.lru_entries, [&] {
      ops_.mul(kKey, kOperation, kKeysPerEntry);
      insert();
      emitter_.poll({live});
    });
    mark<&Marks::collect>(live);

    mark<&Marks::start>(live);
    ops_.move(kRandom, 1);
    ops_.move(kOperation, 0);
    ops_.store(kLruHash, 0);
    ops_.store(kStepEnd, kStepOperations - 1);
    writer_.count_up(kOperation, 1, kN, [&] {
      look_up();
      at_step_end(kOperation, kStepOperations, [&] {
        ops_.load(kScratch[0], kMarks);
        emitter_.call_leaf(Address::of(&pass_mark<&Marks::step>));
        advance(kStepWork);
      });
      emitter_.poll({live});
    });
    mark<&Marks::stop>(live);
    return hash_entries();
  }

  void look_up() {
    const EntryType& entry = schema_.entry;
    const Label miss = ops_.new_label();
    const Label done = ops_.new_label();
    writer_.next(kRandom);
    writer_.pick(kKey, kRandom, schema_.lru_keys);
    writer_.check_index(kIndex, kKey);
    writer_.load_or(kEntry, index_slot(kKey), miss);

    // Move the entry to the front, and h = mix(h, entry.payload.value).
    unlink();
    writer_.load(kAfter, kHead, entry.next);
    writer_.store(kEntry, entry.prev, kHead);
    writer_.store(kEntry, entry.next, kAfter);
    link_after_head();
    const Reg value = kScratch[1], h = kScratch[2];
    writer_.load(value, kEntry, entry.payload);
    ops_.load(value, {value, schema_.item.value->offset});
    ops_.load(h, kLruHash);
    writer_.mix(h, value);
    ops_.store(kLruHash, h);
    ops_.jump(done);

    // Replace the oldest entry.
    ops_.bind(miss);
    writer_.load(kEntry, kHead, entry.prev);
    unlink();
    emitter_.store_null(Emitter::field(kEntry, entry.prev));
    emitter_.store_null(Emitter::field(kEntry, entry.next));
    const Reg old_key = kScratch[1];
    ops_.load(old_key, {kEntry, entry.key.offset});
    writer_.check_index(kIndex, old_key);
    emitter_.store_null(index_slot(old_key));
    insert();
    ops_.bind(done);
  }

  void unlink() {
    writer_.load(kBefore, kEntry, schema_.entry.prev);
    writer_.load(kAfter, kEntry, schema_.entry.next);
    writer_.store(kBefore, schema_.entry.next, kAfter);
    writer_.store(kAfter, schema_.entry.prev, kBefore);
  }

  // The second half of push_front: kAfter is the former first entry.
  void link_after_head() {
    writer_.store(kAfter, schema_.entry.prev, kEntry);
    writer_.store(kHead, schema_.entry.next, kEntry);
  }

  // The first half of push_front writes a new object, so it becomes part of the initialisation.
  void insert() {
    const EntryType& entry = schema_.entry;
    tree_->build(kPayloadDepth, kOperation, {kIndex, kHead});
    writer_.load(kAfter, kHead, entry.next);
    writer_.make(
        kEntry, entry.type,
        {{entry.prev, kHead}, {entry.next, kAfter}, {entry.payload, kResult}, {entry.key, kKey}},
        {kIndex});
    writer_.store(index_slot(kKey), kEntry);
    link_after_head();
  }

  // The cache is never empty.
  Reg hash_entries() {
    const EntryType& entry = schema_.entry;
    const Reg at = kOperation, h = kRandom;
    const Label again = ops_.new_label();
    ops_.load(h, kLruHash);
    writer_.load(at, kHead, entry.next);
    ops_.bind(again);
    writer_.load(kResult, at, entry.payload);
    tree_->total(kResult, {kHead, at});
    ops_.add_mem(kResult, {at, entry.key.offset});
    writer_.mix(h, kResult);
    writer_.load(at, at, entry.next);
    ops_.branch(at, Cond::kNotEqual, kHead, again);
    return h;
  }

  SlotAt index_slot(Reg key) const { return emitter_.element(kIndex, schema_.entry_table, key); }

  // ---- alloc

  Reg alloc() {
    const SmallType& small = schema_.small;
    const Reg ring = kSaved[0], h = kSaved[1], first = kSaved[2];
    const Reg s = kScratch[0], sum = kScratch[1], old = kScratch[2], a = kScratch[3],
              fresh = kResult;
    const SlotAt slot = emitter_.element(ring, schema_.small_table, s);

    writer_.make_table(ring, schema_.small_table, kRingSlots, {});
    ops_.move(s, 0);
    writer_.count_up(s, 1, kRingSlots, [&] {
      writer_.make(fresh, small.type, {}, {ring});
      writer_.store(slot, fresh, kUninitialized);
    });
    mark<&Marks::collect>({ring});

    mark<&Marks::start>({ring});
    ops_.move(h, 0);
    ops_.move(first, 0);
    writer_.count_up(first, kRingSlots, kN, [&] {
      ops_.move(sum, 0);
      ops_.move(s, 0);
      writer_.count_up(s, 1, kRingSlots, [&] {
        // sum += old.a + old.b + old.c
        writer_.load(old, slot);
        ops_.load(a, {old, small.c.offset}, small.c.size_bytes);
        ops_.add_mem(a, {old, small.a.offset});
        ops_.add_mem(a, {old, small.b.offset});
        ops_.add(sum, sum, a);

        ops_.add(a, first, s);
        writer_.make(fresh, small.type, {{small.a, a}, {small.b, first}, {small.c, s}}, {ring});
        writer_.store(slot, fresh);
      });
      writer_.mix(h, sum);
      advance(kRingSlots);
      emitter_.poll({.live_refs = {ring}});
    });
    mark<&Marks::stop>({ring});
    return h;
  }

  const Schema& schema_;
  Progress progress_;
  Emitter& emitter_;
  detail::Builder& ops_;
  Writer writer_;
  std::optional<TreeFunctions> tree_;
  std::optional<SteppedTrees> stepped_;
};

}  // namespace

Program compiled(Workload workload, const Schema& schema, Heap& heap, const CodeStyle& style,
                 Progress progress) {
  constexpr std::size_t kCapacityBytes = 1 << 20;
  EmitterOptions options = detail::host_options();
  options.force_slow_paths = options.trash_temps = options.check_facts = style.stress;
  const std::unique_ptr<Emitter> emitter =
      detail::make_host_emitter(style.assembler, heap.config(), options, kCapacityBytes);
  const Label entry = Compiled(schema, *emitter, progress).emit(workload);
  const auto code = std::make_shared<Code>(emitter->finish());
  code->attach(heap);
  MainFunction* const function = code->entry<MainFunction>(emitter->offset_of(entry));
  return [code, function](Mutator& mutator, Marks& marks, std::uint64_t n) {
    return mutator.call(function, mutator.thread(), &marks, n);
  };
}

}  // namespace weir::workloads
