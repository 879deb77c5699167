// Heaps, threads, types and handles take address space as they need it.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <barrier>
#include <deque>
#include <thread>

#include "tests/heap/world.h"
#include "tests/model/function_builder.h"
#include "tests/process/host.h"

namespace weir::test {
namespace {

// Threads that each attach, allocate and hold a handle, all at once. Gives the address space that
// this took. Their stacks and malloc's arenas exist before it is measured.
std::uint64_t attach_threads(World& world, std::uint32_t count,
                             const std::function<void()>& before = {}) {
  std::barrier step(count + 1);
  const auto attach = [&](std::uint64_t number) {
    const auto takes_an_arena = std::make_unique<std::uint64_t>(number);
    step.arrive_and_wait();
    step.arrive_and_wait();
    Mutator mutator(world.heap);
    HandleScope scope(mutator);
    const Handle own = scope.hold(mutator.allocate(world.node));
    own.ref().at<std::uint64_t>(world.node.field("number").offset) = number;
    {
      const Parked parked(mutator);
      step.arrive_and_wait();
      step.arrive_and_wait();
    }
    EXPECT_EQ(world.number(own.ref()), number);
  };

  const Parked parked(world.mutator);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::uint32_t i = 0; i < count; ++i) threads.emplace_back(attach, i);
  step.arrive_and_wait();
  if (before) before();
  const std::uint64_t before_bytes = mapped_bytes();
  step.arrive_and_wait();
  step.arrive_and_wait();
  const std::uint64_t after_bytes = mapped_bytes();
  world.heap.collect();
  EXPECT_EQ(world.count(world.node), count);
  step.arrive_and_wait();
  return after_bytes - std::min(before_bytes, after_bytes);
}

TEST(AddressSpace, AThousandThreadsTakeAtMost1MiBEach) {
  World world({.max_bytes = 16 * kMiB, .workers = 1});
  EXPECT_LE(attach_threads(world, 1000), 1000 * kMiB);
  EXPECT_EQ(world.heap.verify(), std::nullopt);
}

void leave_address_space(std::uint64_t size_bytes) {
  const rlimit limit{mapped_bytes() + size_bytes, RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

class LimitedAddressSpace : public testing::Test {
 protected:
  void SetUp() override {
    if (kIsEmulated) GTEST_SKIP() << "qemu ignores its guest's RLIMIT_AS";
    if (kIsSanitized)
      GTEST_SKIP() << "AddressSanitizer aborts when a mapping of its own is refused";
  }
};

TEST_F(LimitedAddressSpace, SufficesForASmallHeapAndItsThreads) {
  EXPECT_EQ(in_child([] {
              leave_address_space(192 * kMiB);
              World world({.max_bytes = kMiB, .workers = 1});
              leave_address_space(16 * kKiB * kMiB);
              attach_threads(world, 32, [] { leave_address_space(32 * kMiB); });
            }),
            "passed");
}

TEST_F(LimitedAddressSpace, RefusesALargeHeapWithAnError) {
  EXPECT_EQ(in_child([] {
              leave_address_space(192 * kMiB);
              const std::string error =
                  error_of([] { const Heap heap({.max_bytes = 1024 * kMiB}); });
              EXPECT_TRUE(error.starts_with("cannot reserve ")) << error;
            }),
            "passed");
}

TEST_F(LimitedAddressSpace, LetsPausesGoOnWithoutTheirThreads) {
  EXPECT_EQ(in_child([] {
              World world({.max_bytes = 4 * kMiB, .collector = Collector::kLowPause, .workers = 8});
              leave_address_space(kMiB);
              const Root table = world.make_table(5000);
              const std::uint64_t sum = world.churn(table, 100'000);
              world.heap.start_marking();
              world.heap.finish_marking();
              world.heap.collect();
              EXPECT_EQ(world.sum(table.ref()), sum);
            }),
            "passed");
}

TEST_F(LimitedAddressSpace, LetsPausesGoOnWithoutTheVerifiersBitmap) {
  EXPECT_EQ(in_child([] {
              World world(checked(256 * kMiB));
              const Root list = world.make_list(100);
              leave_address_space(kMiB);
              world.heap.collect();
              EXPECT_EQ(world.sum(list.ref()), triangle(100));
            }),
            "passed");
}

TEST(AddressSpace, ASmallHeapTakesLittleAndGivesItBack) {
  // A heap may keep closed room to spare: thrice its size, and 2,048 regions.
  constexpr std::uint64_t kSpareBytes = 3 * kMiB + 2048 * (16 * kKiB);
  if (kIsSanitized) {
    // AddressSanitizer's allocator maps room for each size that it first sees.
    const World first({.max_bytes = kMiB, .workers = 1});
  }
  for (const HeapOptions& options : all_setups({.max_bytes = kMiB, .workers = 1})) {
    const std::uint64_t mapped_before = mapped_bytes();
    const std::uint64_t writable_before = writable_bytes();
    {
      const World world(options);
      EXPECT_LE(writable_bytes(), writable_before + 4 * kMiB) << setup_name(options);
      EXPECT_LE(mapped_bytes(), mapped_before + 8 * kMiB + kSpareBytes) << setup_name(options);
    }
    EXPECT_LT(mapped_bytes(), mapped_before + kMiB) << setup_name(options);
  }
}

// More than there are fixed places for, of heaps or of their type tables.
TEST(AddressSpace, ManyHeapsLiveSideBySide) {
  constexpr std::uint64_t kHeaps = kIsEmulated ? 30 : 300;  // qemu is slow to map
  std::deque<World> worlds;
  std::vector<Root> lists;
  for (std::uint64_t i = 0; i < kHeaps; ++i) {
    HeapOptions options = checked(256 * kKiB);
    options.refs = i % 2 == 0 ? RefEncoding::kCompressed : RefEncoding::kRaw;
    lists.push_back(worlds.emplace_back(options).make_list(i));
  }
  for (std::uint64_t i = 0; i < worlds.size(); ++i) {
    World& world = worlds[i];
    for (int types = 0; i % 23 == 0 && types < 1100; ++types) world.heap.define_type("Late", {});
    world.heap.collect();
    EXPECT_EQ(world.sum(lists[i].ref()), triangle(i));
  }
}

// bool (Thread, Ref)
Function emit_instance_check(Heap& heap, const Type& type) {
  FunctionBuilder host(heap);
  const Label other = host.gc().new_label();
  host.begin("is_instance");
  host.gc().branch_unless_instance(reg::kSaved[0], type, other);
  host.return_value(1);
  host.gc().bind(other);
  host.return_value(0);
  return host.end();
}

TEST(TypeTable, GrowsInPlaceUnderCodeThatChecksTypes) {
  for (const bool fixed_mappings : {true, false}) {
    Heap heap({.max_bytes = 4 * kMiB, .workers = 1, .fixed_mappings = fixed_mappings});
    const Type& base = heap.define_type("Base", {});
    const Function is_base = emit_instance_check(heap, base);
    const Heap neighbour({.max_bytes = kMiB, .fixed_mappings = fixed_mappings});

    std::vector<const Type*> types;
    types.reserve(110'000);
    for (int i = 0; i < 110'000; ++i)
      types.push_back(&heap.define_type({.name = "T", .super = i % 2 == 0 ? &base : nullptr}));
    const Function is_last = emit_instance_check(heap, *types.back());

    Mutator mutator(heap);
    for (std::size_t i = 0; i < types.size(); ++i) {
      const Ref object = mutator.allocate(*types[i]);
      ASSERT_EQ(&heap.type_of(object), types[i]);
      ASSERT_EQ(mutator.is_instance(object, base), i % 2 == 0);
      ASSERT_EQ(is_base.call(mutator, object.address().bits()) != 0, i % 2 == 0);
      ASSERT_EQ(is_last.call(mutator, object.address().bits()) != 0, i + 1 == types.size());
    }
    EXPECT_EQ(heap.verify(), std::nullopt);
  }
}

// Their chunks end after 256, 512, 1,024 and so on.
TEST(Handles, NestedScopesOpenAndCloseAtEachBorder) {
  for (const std::uint64_t outer_count : {0U, 1U, 255U, 256U, 257U, 511U, 512U, 513U, 1024U}) {
    World world;
    HandleScope outer(world.mutator);
    std::vector<Handle> handles;
    const auto hold = [&](HandleScope& scope, std::uint64_t count) {
      while (count-- != 0) handles.push_back(scope.hold(world.make(handles.size())));
    };
    const auto check = [&] {
      world.heap.collect();
      ASSERT_EQ(world.count(world.node), handles.size());
      for (std::size_t i = 0; i < handles.size(); ++i) ASSERT_EQ(world.number(handles[i].ref()), i);
    };
    hold(outer, outer_count);
    for (const std::uint64_t inner_count : {0U, 1U, 256U, 2000U, 1U}) {
      {
        HandleScope inner(world.mutator);
        hold(inner, inner_count);
        check();
      }
      handles.erase(handles.end() - static_cast<std::ptrdiff_t>(inner_count), handles.end());
      check();
    }
    hold(outer, 300);
    check();
  }
}

TEST(Handles, AnOuterScopeAtABorderIsStillGuarded) {
  World world;
  HandleScope outer(world.mutator);
  for (int i = 0; i < 256; ++i) outer.hold(Value());
  HandleScope inner(world.mutator);
  inner.hold(Value());
  EXPECT_DEATH(outer.hold(Value()), "added a handle to an outer HandleScope");
}

TEST(Handles, EndAt2ToThe24) {
  World world;
  HandleScope scope(world.mutator);
  for (int i = 1; i < 1 << 24; ++i) scope.hold(Value());
  const Handle last = scope.hold(world.make(5));
  world.heap.collect_young();
  EXPECT_EQ(world.number(last.ref()), 5);
  EXPECT_DEATH(scope.hold(Value()), "has too many handles");
}

}  // namespace
}  // namespace weir::test
