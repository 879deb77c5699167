// Fails each allocation of native memory in turn, through a run that uses all of a heap.
#include <gtest/gtest.h>

#include <array>
#include <thread>
#include <tuple>

#include "tests/heap/world.h"
#include "tests/model/function_builder.h"
#include "tests/process/host.h"
#include "tests/support/failing_new.h"
#include "weir/dump.h"

namespace weir::test {
namespace {

using test_support::FailingNew;
using test_support::SparedNew;

// Objects of every kind come to be, half of them are dropped, and each kind of collection runs.
// A call that is refused is made again with memory to spare; a collection has to do without.
class ShortRun : World {
 public:
  ShortRun(const HeapOptions& options, std::filesystem::path dump_file)
      : World(options), dump_file_(std::move(dump_file)) {}

  // False if the run made too few allocations for one to fail.
  bool run(std::uint64_t index, FailingNew::Mode mode) {
    const Function in_frame = emit_frame();
    bool has_failed = false;
    {
      const FailingNew failing(index, mode, FailingNew::Threads::kAll);
      failing_ = &failing;
      define_types();
      register_roots();
      with_thread_roots(in_frame);
      has_failed = failing.has_failed();
    }
    check_what_was_dropped_dies();
    return has_failed;
  }

  std::uint64_t refusals() const { return refusals_; }
  Statistics statistics() const { return heap.statistics(); }

 private:
  static constexpr std::uint64_t kGroups = 20;  // the odd ones are dropped
  static constexpr std::uint64_t kChainLinks = 3;
  static constexpr std::uint64_t kBulk = 2400;
  static constexpr std::uint64_t kBulkStep = 10;  // what is left of it when it is thinned out
  static constexpr std::uint64_t kExternalBytes = 100;

  // The elements of a group's table. All but the first are kept when the group is dropped.
  enum Part : std::uint8_t { kOwner, kWeak, kFirstLink, kParts = kFirstLink + kChainLinks };

  struct PauseCounter final : Listener {
    void on_pause(const PauseInfo& /*pause*/) override { ++count; }
    std::atomic<std::uint64_t> count = 0;
  };

  void insist(const auto& call) {
    const std::uint64_t external_bytes = heap.statistics().external_bytes;
    try {
      call();
    } catch (const std::bad_alloc&) {
      const SparedNew spared;
      ++refusals_;
      EXPECT_EQ(heap.statistics().external_bytes, external_bytes);
      EXPECT_EQ(heap.verify(), std::nullopt);
      call();
    }
  }

  Slot at(Ref array, std::uint64_t index) const { return mutator.element(array, index); }
  Slot part(std::uint64_t group, std::uint64_t index) const {
    return at(get(groups_->ref(), group), index);
  }
  static Slot slot_in_box(Ref box) { return {box.address() + kHeaderBytes}; }
  static Slot slot_of(Value& value) { return {Address::of(&value), SlotKind::kValue}; }

  // ---- Setting up

  void define_types() {
    const std::uint32_t last_id = bytes.id();
    insist([&] {
      box_ = &heap.define_type(
          {.name = "Box",
           .fields = {data("slot")},
           .static_slots = 1,
           .trace = [](Ref box, SlotVisitor& visitor) { visitor.visit(slot_in_box(box)); }});
    });
    EXPECT_EQ(box_->id(), last_id + 1);
  }

  void register_roots() {
    insist([&] { registrations_[0] = heap.add_listener(pauses_); });
    insist([&] { registrations_[1] = heap.add_roots("slots", slot_of(outside_[0])); });
    insist([&] {
      registrations_[2] = heap.add_roots("reported", [this](SlotVisitor& visitor) {
        for (Value& value : outside_) visitor.visit(slot_of(value));
      });
    });
    insist([&] {
      registrations_[3] = heap.add_weak_table([this](const WeakSweep& sweep) {
        for (Ref& entry : weak_table_) entry = entry ? sweep.survivor(entry) : Ref();
      });
    });
    insist([&] { groups_.emplace(heap, mutator.allocate_array(table, kGroups)); });
    insist([&] { queue_.emplace(heap, mutator.make_queue()); });
    insist([&] { bulk_.emplace(heap, mutator.allocate_array(table, kBulk)); });  // a large one
    insist([&] { constant_ = constants_.add(make(1)); });
    outside_[0] = mutator.box(make(2));
    outside_[1] = mutator.box(make(3));
    mutator.store(box_->static_slot(0), make(4), kRoot);
    insist([&] { std::jthread([this] { visit(); }).join(); });
  }

  // On another thread, while this one does not collect.
  void visit() {
    try {
      const Mutator visitor(heap, "a visitor with a long name");
    } catch (const std::bad_alloc&) {
      const SparedNew spared;
      EXPECT_NO_THROW(Mutator{heap});
    }
  }

  // Ref (Thread, Ref, ShortRun*): holds the object in a register, and calls churn_and_collect.
  Function emit_frame() {
    FunctionBuilder host(heap);
    host.begin("in_frame");
    host.ops().move(reg::kArguments[0], reg::kSaved[1]);
    host.gc().call_runtime(Address::of(+[](ShortRun* run) { run->churn_and_collect(); }),
                           {.live_refs = {reg::kSaved[0]}});
    host.return_value(reg::kSaved[0]);
    return host.end();
  }

  void with_thread_roots(const Function& in_frame) {
    HandleScope scope(mutator);
    std::optional<Handle> handle;
    for (int i = 0; i < 257; ++i) insist([&] { handle = scope.hold(make(5)); });
    ShadowFrame<1> frame(mutator);
    frame[0].set(make(6));
    const Ref pinned = make(7);
    insist([&] { mutator.pin(pinned); });

    const Ref in_register{Address(in_frame.call(mutator, make(8).address().bits(), this))};
    const SparedNew spared;
    EXPECT_EQ(number(handle->ref()), 5);
    EXPECT_EQ(number(frame[0].ref()), 6);
    EXPECT_EQ(number(pinned), 7);
    EXPECT_EQ(number(in_register), 8);
    mutator.unpin(pinned);
  }

  // The owner has a finalizer, outside memory, a weak reference and an entry in the weak table. It
  // is the first key of a chain of ephemerons, and holds a box that holds a non-moving node.
  void make_group(std::uint64_t group) {
    const Ref parts = mutator.allocate_array(table, kParts);
    mutator.store(at(groups_->ref(), group), parts);
    ShadowFrame<3> frame(mutator);
    const Handle owner = frame[0];
    const Handle key = frame[1];
    const Handle value = frame[2];
    owner.set(make(group));
    mutator.store(part(group, kOwner), owner.value());
    weak_table_.at(group) = owner.ref();
    insist([&] { mutator.set_external_bytes(owner.ref(), kExternalBytes); });
    insist([&] {
      mutator.add_finalizer(owner.ref(),
                            [this](Mutator&, Ref dying) { ++finalized_.at(number(dying)); });
    });
    const Ref weak = mutator.make_weak(owner.value(), queue_->ref());
    mutator.store(part(group, kWeak), weak);

    const Ref box = mutator.allocate(*box_);
    mutator.store(owner.ref(), left, box);
    const Ref fixed = mutator.allocate_non_moving(node);
    mutator.store(fixed, left, owner.value());
    mutator.store_owned(get(owner.ref(), left), slot_in_box(get(owner.ref(), left)),
                        mutator.box(fixed));

    key.set(owner.value());
    for (std::uint64_t link = 0; link < kChainLinks; ++link, key.set(value.value())) {
      value.set(make(link));
      const Ref ephemeron = mutator.make_ephemeron(key.value(), value.value());
      mutator.store(part(group, kParts - 1 - link), ephemeron);
    }
  }

  // ---- Collecting

  void churn_and_collect() {
    for (std::uint64_t group = 0; group < kGroups; ++group) make_group(group);
    for (std::uint64_t i = 0; i < kBulk; ++i) put(*bulk_, i, i);
    drop_groups(1);
    heap.collect_young();
    check_graph();

    thin_out(bulk_->ref(), kBulkStep);
    drop_groups(3);
    if (heap.options().collector == Collector::kLowPause) run_cycle();
    heap.collect_young();
    check_graph();

    drop_groups(5);
    heap.collect();
    mutator.run_finalizers();
    dump();
    heap.shrink();
    drop_groups(7);
    check_graph();
  }

  void drop_groups(std::uint64_t first) {
    for (std::uint64_t group = first; group < kGroups; group += 8)
      mutator.store_null(part(group, kOwner));
  }

  // While it marks, the only references to some nodes move to where it has already been.
  void run_cycle() {
    heap.start_marking();
    ShadowFrame<1> frame(mutator);
    for (std::uint64_t i = 0; i < kBulk; i += 4 * kBulkStep) {
      frame[0].set(mutator.exchange(at(bulk_->ref(), i), Value()));
      put(*bulk_, i, 0);
      mutator.store(get(bulk_->ref(), i), left, frame[0].value());
    }
    if (heap.options().manual_marking) {
      heap.step_marking(100);
    } else {
      const Parked parked(mutator);
      while (heap.is_marking() && !failing_->has_failed()) std::this_thread::yield();
    }
    heap.finish_marking();
  }

  void dump() {
    bool has_written = false;
    try {
      has_written = dump_heap(mutator, dump_file_).objects > kBulk / kBulkStep;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Error::Kind::kSystem);
    } catch (const std::bad_alloc&) {
      ++refusals_;
    }
    const SparedNew spared;
    EXPECT_TRUE(has_written || failing_->has_failed());
    EXPECT_EQ(std::filesystem::remove(dump_file_), has_written);
    EXPECT_TRUE(is_empty(dump_file_.parent_path()));
  }

  // ---- Checking

  void check_group(std::uint64_t group) {
    const Ref owner = mutator.load_ref(part(group, kOwner));
    if (!owner) return;
    EXPECT_EQ(number(owner), group);
    EXPECT_EQ(finalized_.at(group), 0);
    EXPECT_EQ(weak_table_.at(group), owner);
    EXPECT_EQ(mutator.weak_get(mutator.load_ref(part(group, kWeak))), mutator.box(owner));
    EXPECT_EQ(get(mutator.load_ref(slot_in_box(get(owner, left))), left), owner);
    Value key = mutator.box(owner);
    for (std::uint64_t link = 0; link < kChainLinks; ++link) {
      const Ref ephemeron = mutator.load_ref(part(group, kParts - 1 - link));
      ASSERT_EQ(mutator.ephemeron_key(ephemeron), key);
      key = mutator.ephemeron_value(ephemeron);
      EXPECT_EQ(number(mutator.unbox(key)), link);
    }
  }

  void check_graph() {
    std::optional<std::string> fault;
    insist([&] { fault = heap.verify(); });
    const SparedNew spared;
    ASSERT_EQ(fault, std::nullopt);
    EXPECT_EQ(number(mutator.load_ref(constant_)), 1);
    EXPECT_EQ(number(mutator.unbox(outside_[0])), 2);
    EXPECT_EQ(number(mutator.unbox(outside_[1])), 3);
    EXPECT_EQ(number(mutator.load_ref(box_->static_slot(0))), 4);
    for (std::uint64_t group = 0; group < kGroups; ++group) check_group(group);
    for (std::uint64_t i = 0; i < kBulk; i += kBulkStep) ASSERT_EQ(sum(get(bulk_->ref(), i)), i);
  }

  void check_what_was_dropped_dies() {
    heap.collect();
    mutator.run_finalizers();
    heap.collect();
    EXPECT_EQ(mutator.run_finalizers(), 0);
    check_graph();
    for (std::uint64_t group = 1; group < kGroups; group += 2) {
      EXPECT_EQ(finalized_.at(group), 1);
      EXPECT_EQ(weak_table_.at(group), Ref());
      EXPECT_EQ(mutator.weak_get(mutator.load_ref(part(group, kWeak))), Value());
      for (std::uint64_t link = kFirstLink; link < kParts; ++link)
        EXPECT_EQ(mutator.ephemeron_value(mutator.load_ref(part(group, link))), Value());
    }
    std::uint64_t queued = 0;
    while (mutator.poll_queue(queue_->ref())) ++queued;
    EXPECT_EQ(queued, kGroups / 2);
    EXPECT_EQ(heap.statistics().external_bytes, kGroups / 2 * kExternalBytes);

    // So no refused call has left a root or a pin.
    const bool has_marked = heap.options().collector == Collector::kLowPause;
    const std::uint64_t bulk_nodes = kBulk / kBulkStep + (has_marked ? kBulk / kBulkStep / 4 : 0);
    EXPECT_EQ(count(node), 4 + kGroups / 2 * (2 + kChainLinks) + bulk_nodes);
    EXPECT_EQ(pauses_.count, heap.statistics().pauses);
  }

  std::filesystem::path dump_file_;
  const FailingNew* failing_ = nullptr;
  std::uint64_t refusals_ = 0;
  const Type* box_ = nullptr;
  PauseCounter pauses_;
  std::array<Value, 2> outside_{};
  std::array<Ref, kGroups> weak_table_{};
  std::array<int, kGroups> finalized_{};
  std::array<Registration, 4> registrations_;
  std::optional<Root> groups_;
  std::optional<Root> queue_;
  std::optional<Root> bulk_;
  ConstantPool constants_{heap};
  Slot constant_;
};

enum class Marking { kNone, kManual, kBackground };
using Shortage = std::tuple<Marking, std::uint32_t, FailingNew::Mode>;

class EachAllocation : public testing::TestWithParam<Shortage> {};

const auto kModes = testing::Values(FailingNew::Mode::kOnce, FailingNew::Mode::kForGood);

std::string mode_name(FailingNew::Mode mode) {
  return mode == FailingNew::Mode::kOnce ? "Once" : "ForGood";
}

std::string shortage_name(const testing::TestParamInfo<Shortage>& info) {
  const std::array collectors{"Throughput", "ManualMarking", "BackgroundMarking"};
  return detail::concat(collectors.at(static_cast<std::size_t>(std::get<0>(info.param))), "_",
                        std::get<1>(info.param), "Workers_", mode_name(std::get<2>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(Fails, EachAllocation,
                         testing::Combine(testing::Values(Marking::kNone, Marking::kManual,
                                                          Marking::kBackground),
                                          testing::Values(1U, 2U), kModes),
                         shortage_name);

TEST_P(EachAllocation, AndTheHeapStaysWhole) {
  const auto [marking, workers, mode] = GetParam();
  HeapOptions options = checked(kMiB);
  options.workers = workers;
  options.young_bytes = 512 * kKiB;
  if (marking != Marking::kNone) options.collector = Collector::kLowPause;
  options.manual_marking = marking == Marking::kManual;
  if (workers == 2) {
    options.barrier = Barrier::kG1;
    options.refs = RefEncoding::kTagged;
    options.stress.work_stack_entries = 64;  // so that even a small pause takes both workers
  }

  // A run is more than ten times as slow there, so each setting fails only a part of them.
  constexpr std::uint64_t kStride = kIsSanitized || kIsEmulated ? 7 : 1;
  const TemporaryFolder folder;
  std::uint64_t refusals = 0;
  for (std::uint64_t index = (workers - 1) % kStride;; index += kStride) {
    std::uint64_t log_lines = 0;
    options.log = [&](std::string_view) { ++log_lines; };
    ShortRun run(options, folder.path() / "dump");
    const bool has_failed = run.run(index, mode);
    EXPECT_EQ(log_lines, run.statistics().pauses);
    ASSERT_FALSE(HasFailure()) << "at allocation " << index;
    refusals += run.refusals();
    if (has_failed) continue;

    RecordProperty("allocations", static_cast<int>(index));
    EXPECT_GT(refusals, 20 / kStride);
    if (marking == Marking::kNone) return;
    EXPECT_GT(run.statistics().concurrent_cycles, 0);
    EXPECT_GT(run.statistics().satb_entries, 0);
    EXPECT_GT(run.statistics().mixed_collections, 0);
    return;
  }
}

// ---- Calls that the run does not make

class NoNativeMemory : public testing::TestWithParam<FailingNew::Mode> {
 protected:
  // Repeats `call` until none of its allocations fails. Counts the times that it threw.
  static std::uint64_t fail_each(const auto& call, const auto& check) {
    std::uint64_t refusals = 0;
    for (std::uint64_t index = 0; !HasFailure(); ++index) {
      {
        const FailingNew failing(index, GetParam());
        try {
          call();
        } catch (const std::bad_alloc&) {
          ++refusals;
        }
        if (!failing.has_failed()) break;
      }
      check();
    }
    return refusals;
  }
};

INSTANTIATE_TEST_SUITE_P(Fails, NoNativeMemory, kModes,
                         [](const auto& info) { return mode_name(info.param); });

TEST_P(NoNativeMemory, AHeapThatCannotBeMadeLeavesNothingMapped) {
  constexpr std::uint64_t kHeapBytes = 8 * kMiB;
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    std::uint64_t last_bytes = mapped_bytes();
    const auto make = [&] {
      std::optional<Heap> heap(
          HeapOptions{.max_bytes = kHeapBytes, .collector = collector, .workers = 2});
      const SparedNew spared;
      EXPECT_EQ(heap->verify(), std::nullopt);
      heap.reset();
    };
    const auto check = [&] {
      const std::uint64_t before_bytes = std::exchange(last_bytes, mapped_bytes());
      EXPECT_LT(last_bytes, before_bytes + kHeapBytes);
    };
    EXPECT_GT(fail_each(make, check), 50);
  }
  EXPECT_EQ(in_child([] {}), "passed") << "a fork knows of no heap that was never made";
}

TEST_P(NoNativeMemory, AHeapIsDestroyedWithoutAny) {
  std::optional<World> world(checked());
  const auto owned = std::make_shared<int>();
  world->mutator.add_finalizer(world->make(1), [owned](Mutator&, Ref) {});
  world->heap.collect();
  const FailingNew failing(0, GetParam());
  world.reset();
  EXPECT_FALSE(failing.has_failed());
  EXPECT_EQ(owned.use_count(), 1);
}

TEST_P(NoNativeMemory, ADumpFromCodeFailsAndLeavesNoFile) {
  World world;
  const Root list = world.make_list(10);
  const TemporaryFolder folder;
  DumpRequest request{.file = folder.path() / "dump"};
  std::uint64_t result = 0;
  const auto check = [&] {
    EXPECT_EQ(request.error.has_value(), result == 0);
    EXPECT_EQ(std::filesystem::remove(request.file), result == 1);
  };
  EXPECT_EQ(fail_each([&] { result = dump_from_code(world.mutator.thread(), &request); }, check),
            0);
  EXPECT_EQ(result, 1);
}

TEST_P(NoNativeMemory, AnAllocationThatWouldDumpStillGivesNull) {
  World world(checked(kMiB));
  const TemporaryFolder folder;
  DumpOnExhaustion dump(world.heap, folder.path() / "dump", {}, [](const DumpRequest&) {});
  const auto exhaust = [&] { EXPECT_FALSE(world.mutator.allocate_array(world.bytes, 2 * kMiB)); };
  EXPECT_EQ(fail_each(exhaust, [&] { dump.rearm(); }), 0);
  EXPECT_TRUE(exists(folder.path() / "dump"));
}

}  // namespace
}  // namespace weir::test
