// A heap's options, roots, marking steps, listeners and dumps.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "tests/capi/fixture.h"

namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class CHeap : public CApi {
 protected:
  void open_with(weir_heap_options options) {
    options.struct_size = sizeof options;
    open(options);
  }
  weir_statistics statistics() const {
    weir_statistics now = WEIR_STATISTICS_INIT;
    EXPECT_EQ(weir_heap_statistics(heap, &now), WEIR_OK);
    return now;
  }
};

TEST_F(CHeap, EachOptionReachesTheHeapsChecks) {
  const auto expect_refused = [](weir_heap_options options, const char* cause) {
    options.struct_size = sizeof options;
    weir_heap* made = nullptr;
    expect_invalid(weir_heap_new(&options, &made), cause);
  };
  expect_refused({.young_bytes = 1ULL << 40}, "young_bytes");
  expect_refused({.region_bytes = 12345}, "region_bytes");
  expect_refused({.promote_at = 17}, "promote_at");
  expect_refused({.work_stack_entries = 1}, "work_stack_entries");
  expect_refused({.flags = WEIR_HEAP_MANUAL_MARKING}, "needs low-pause");
  expect_refused({.flags = 1ULL << 40}, "unknown bit");
}

TEST_F(CHeap, PromotesAtTheCollectionThatWasAskedFor) {
  open_with({.promote_at = 2, .safepoint_timeout_ms = UINT64_MAX});
  roots[0] = make_pair(1);
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_TRUE(weir_is_young(thread, roots[0]));
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_FALSE(weir_is_young(thread, roots[0]));
  EXPECT_EQ(statistics().copied_objects, 2U);
  EXPECT_EQ(statistics().copied_bytes, 48U);
  EXPECT_EQ(statistics().promoted_bytes, 24U);
}

TEST_F(CHeap, StressHasParts) {
  open_with({.flags = WEIR_HEAP_ALWAYS_MOVE, .collect_every = 10});
  for (int i = 0; i < 100; i++) roots[0] = make_pair(1);
  EXPECT_EQ(statistics().pauses, 10U);
  ASSERT_OK(weir_collect(heap));
  weir_ref before = roots[0];
  ASSERT_OK(weir_collect(heap));
  EXPECT_NE(roots[0], before);
}

TEST_F(CHeap, TheCardTableNeedNotBeFixed) {
  open_with({.flags = WEIR_HEAP_NO_FIXED_MAPPINGS | WEIR_HEAP_NO_HUGE_PAGES | WEIR_HEAP_PRETOUCH});
  std::uint64_t base = 0;
  ASSERT_OK(weir_config_get(weir_heap_config(heap), "card_table_base", &base));
  EXPECT_NE(base, 0U);
}

TEST_F(CHeap, LogsGrowsAndCounts) {
  std::vector<std::string> lines;
  open_with({.min_bytes = 1 << 20,
             .context = &lines,
             .log = [](void* context, const char* line, size_t size) {
               static_cast<decltype(lines)*>(context)->emplace_back(line, size);
             }});
  roots[0] = make_pair(1);
  ASSERT_OK(weir_set_external_bytes(thread, roots[0], 1000));
  ASSERT_OK(weir_collect(heap));
  EXPECT_THAT(lines, ElementsAre(HasSubstr("full")));
  EXPECT_EQ(statistics().external_bytes, 1000U);
  EXPECT_GT(statistics().pause_max_ns, 0U);
  weir_reset_pause_max(heap);
  EXPECT_EQ(statistics().pause_max_ns, 0U);

  ASSERT_OK(weir_grow(heap, 6 << 20));
  EXPECT_GE(statistics().capacity_bytes, 6U << 20);
  expect_invalid(weir_grow(heap, statistics().max_bytes + 1), "max_bytes");
  expect_invalid(weir_set_external_bytes(thread, nullptr, 1), "null");
}

TEST_F(CHeap, StatisticsOfTheFirstReleaseAreNotOverrun) {
  open();
  weir_statistics old = {.struct_size = offsetof(weir_statistics, ambiguous_objects),
                         .max_bytes = 5};
  ASSERT_OK(weir_heap_statistics(heap, &old));
  EXPECT_GT(old.capacity_bytes, 0U);
  EXPECT_EQ(old.max_bytes, 5U);
}

TEST_F(CHeap, MarksInSteps) {
  open_with({.collector = "low-pause", .flags = WEIR_HEAP_MANUAL_MARKING});
  for (int i = 0; i < 20; i++) {
    weir_ref next = make_pair(1);
    weir_store(thread, weir_field(next, car), weir_box(thread, roots[0], 0), 0);
    roots[0] = next;
  }
  ASSERT_OK(weir_start_marking(heap));
  EXPECT_TRUE(weir_is_marking(heap));
  bool is_done = true;
  ASSERT_OK(weir_step_marking(heap, 1, &is_done));
  EXPECT_FALSE(is_done);
  ASSERT_OK(weir_step_marking(heap, 1000, &is_done));
  EXPECT_TRUE(is_done);
  ASSERT_OK(weir_finish_marking(heap));
  EXPECT_FALSE(weir_is_marking(heap));
  EXPECT_EQ(statistics().concurrent_cycles, 1U);
}

TEST_F(CHeap, KnowsItsThreadsAndObjects) {
  open();
  EXPECT_EQ(weir_thread_heap(thread), heap);
  EXPECT_THAT(weir_thread_name(thread), testing::StartsWith("thread "));
  roots[0] = make_pair(1);
  make_pair(2);
  EXPECT_TRUE(weir_heap_contains(heap, roots[0]));
  EXPECT_FALSE(weir_heap_contains(heap, &roots));
  ASSERT_OK(weir_collect(heap));
  std::vector<weir_ref> seen;
  const auto note = [](void* context, weir_ref object) {
    static_cast<decltype(seen)*>(context)->push_back(object);
  };
  ASSERT_OK(weir_for_each_object(heap, note, &seen));
  EXPECT_THAT(seen, ElementsAre(roots[0]));
  expect_invalid(weir_for_each_object(heap, nullptr, nullptr), "visit is NULL");
  EXPECT_EQ(weir_start_marking(heap), WEIR_INVALID);
}

TEST_F(CHeap, TracedRootsAndSingleRootsFollowTheirObjects) {
  open_with({.flags = WEIR_HEAP_STRESS});
  weir_ref traced = nullptr;
  const auto trace = [](void* context, weir_visitor* visitor) {
    weir_visit(visitor, {context, WEIR_SLOT_RAW});
  };
  weir_registration* registered = nullptr;
  ASSERT_OK(weir_add_traced_roots(heap, "traced", trace, static_cast<void*>(&traced), &registered));
  traced = make_pair(1);
  weir_root* root = nullptr;
  ASSERT_OK(weir_root_new(heap, weir_box(thread, make_pair(2), 0), &root));
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(number_of(traced), 1U);
  EXPECT_EQ(number_of(weir_unbox(thread, *weir_root_cell(root))), 2U);

  weir_root_free(root);
  weir_registration_free(registered);
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(statistics().live_bytes, 0U);
  expect_invalid(weir_root_new(heap, 4096, &root), "not in this heap");
  expect_invalid(weir_add_traced_roots(heap, "none", nullptr, nullptr, &registered),
                 "trace is NULL");
}

struct Watched {
  static Watched& of(void* context) { return *static_cast<Watched*>(context); }

  std::vector<std::string> events;
  std::map<weir_ref, const weir_type*> objects;
  weir_pause pause{};
};

TEST_F(CHeap, AListenerSeesPausesAndObjects) {
  open();
  Watched watched;
  const weir_listener listener = {
      .struct_size = sizeof listener,
      .context = &watched,
      .on_phase_begin =
          [](void* to, const char* phase, uint64_t) {
            Watched::of(to).events.push_back(std::string("+") + phase);
          },
      .on_phase_end = [](void* to, const char* phase,
                         uint64_t) { Watched::of(to).events.push_back(std::string("-") + phase); },
      .on_pause =
          [](void* to, const weir_pause* pause) {
            Watched::of(to).events.push_back(std::string(pause->kind) + " by " + pause->cause);
            Watched::of(to).pause = *pause;
          },
      .on_allocate = [](void* to, weir_ref object, const weir_type* type,
                        uint64_t) { Watched::of(to).objects[object] = type; },
      .on_move =
          [](void* to, weir_ref from, weir_ref moved) {
            auto& objects = Watched::of(to).objects;
            objects[moved] = objects.extract(from).mapped();
          },
      .on_free = [](void* to, weir_ref object) { Watched::of(to).objects.erase(object); }};
  weir_registration* registered = nullptr;
  ASSERT_OK(weir_add_listener(heap, &listener, &registered));
  make_pair(1);
  roots[0] = make_pair(2);
  timespec before{};
  clock_gettime(CLOCK_MONOTONIC, &before);
  ASSERT_OK(weir_collect_young(heap));
  EXPECT_THAT(watched.objects, ElementsAre(testing::Pair(roots[0], pair)));
  EXPECT_THAT(watched.events,
              testing::IsSupersetOf({"+young", "+roots", "-roots", "-young", "young by request"}));
  EXPECT_LT(watched.pause.start_ns / 1'000'000'000 - static_cast<std::uint64_t>(before.tv_sec),
            600U);
  EXPECT_EQ(watched.pause.capacity_bytes, statistics().capacity_bytes);

  weir_registration_free(registered);
  const weir_listener deaf = WEIR_LISTENER_INIT;
  ASSERT_OK(weir_add_listener(heap, &deaf, &registered));
  watched.events.clear();
  ASSERT_OK(weir_collect(heap));
  EXPECT_THAT(watched.events, testing::IsEmpty());
  weir_registration_free(registered);
}

class CDump : public CHeap {
 protected:
  void TearDown() override {
    std::filesystem::remove(file);
    CHeap::TearDown();
  }
  std::string dump(weir_dump_options options) {
    options.struct_size = sizeof options;
    EXPECT_EQ(weir_dump_with(thread, file.c_str(), &options, &stats), WEIR_OK) << weir_last_error();
    return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
  }

  const std::string file = testing::TempDir() + std::to_string(getpid()) + ".heapsnapshot";
  weir_dump_stats stats = WEIR_DUMP_STATS_INIT;
};

TEST_F(CDump, AsksItsCallbacks) {
  open();
  roots[0] = make_pair(1);
  const std::string text =
      dump({.object_name = [](void*, weir_ref) { return "the only pair"; },
            .native_bytes = [](void* context,
                               weir_ref) { return *static_cast<std::uint64_t*>(context); },
            .context = &(number_of(roots[0]) = 777'000)});
  EXPECT_THAT(text, HasSubstr("the only pair"));
  EXPECT_THAT(text, testing::ContainsRegex(",7770(00|24),"));
  EXPECT_THAT(stats, testing::FieldsAre(sizeof stats, 1U, 24U, text.size()));
  EXPECT_THAT(dump({.object_name = [](void*, weir_ref) -> const char* { return nullptr; }}),
              HasSubstr("\"Pair\""));

  const weir_dump_options bad = {.struct_size = sizeof bad, .flags = 2};
  expect_invalid(weir_dump_with(thread, file.c_str(), &bad, &stats), "unknown bit");
}

TEST_F(CDump, ReportsItsProgress) {
  open();
  for (int i = 0; i < 100'000; i++) {
    weir_ref next = make_pair(1);
    weir_store(thread, weir_field(next, car), weir_box(thread, roots[0], 0), 0);
    roots[0] = next;
  }
  std::set<std::string> phases;
  dump({.format = "rawheap2",
        .progress = [](void* context, const char* phase, uint64_t,
                       uint64_t) { static_cast<decltype(phases)*>(context)->emplace(phase); },
        .context = &phases});
  EXPECT_THAT(phases, Contains(testing::Not(testing::IsEmpty())));
}

TEST_F(CDump, StableIdsAreNotUsedAgain) {
  open();
  weir_stable_ids* ids = nullptr;
  ASSERT_OK(weir_stable_ids_new(heap, &ids));
  roots[0] = make_pair(1);
  const std::string fresh = dump({}), stable = dump({.stable_ids = ids});
  ASSERT_OK(weir_collect(heap));
  EXPECT_EQ(dump({.stable_ids = ids}), stable);
  roots[0] = make_pair(2);
  EXPECT_EQ(dump({}), fresh);
  EXPECT_NE(dump({.stable_ids = ids}), stable);
  weir_stable_ids_free(ids);

  weir_identity_hash(thread, roots[0]);
  EXPECT_NE(dump({.flags = WEIR_DUMP_HASH_IN_IDS}), fresh);
}

}  // namespace
