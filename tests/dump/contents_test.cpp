// Ids, names, roots and awkward graphs.
#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "src/dump/text.h"
#include "tests/dump/list_heap.h"

namespace weir::dump::test {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

using DumpContents = FormatTest;
INSTANTIATE_TEST_SUITE_P(, DumpContents, testing::ValuesIn(kAllFormats), format_name);

TEST_P(DumpContents, AnEmptyHeapIsAValidDump) {
  mutator.allocate(pair);
  EXPECT_THAT(heap_lines(dump()), IsEmpty());
}

TEST_P(DumpContents, HasPinsConstantsAndExternalBytes) {
  const Pin pin(mutator, mutator.allocate(pair));
  mutator.set_external_bytes(pin.ref(), 5000);
  ConstantPool constants(heap);
  constants.add(pin.ref());
  EXPECT_THAT(heap_lines(dump()),
              UnorderedElementsAre("3 Pair 'Pair' 24+5000", "pins: 3", "code constants: 3"));
}

TEST_P(DumpContents, StableIdsFollowObjectsAndAreNeverReused) {
  const Type& cell = heap.define_type("Cell", {data("number"), ref("next")});
  const Field next = cell.field("next");
  std::uint64_t next_number = 0;
  const auto add_cells = [&] {
    for (int i = 0; i < 100; ++i) {
      const Ref object = mutator.allocate(cell);
      object.at<std::uint64_t>(kHeaderBytes) = next_number++;
      mutator.store(object, next, list.ref());
      list.set(object);
    }
  };

  StableIds ids(heap);
  const auto number_of = [](Ref object) { return concat(object.at<std::uint64_t>(kHeaderBytes)); };
  std::map<std::string, std::uint64_t> ids_by_name;
  std::set<std::uint64_t> all_ids;
  for (int round = 0; round < 4; ++round) {
    add_cells();
    const Graph graph = dump({.stable_ids = &ids, .object_name = number_of});
    for (const Node& node : graph.nodes) {
      if (!is_from_heap(node)) continue;
      EXPECT_EQ(ids_by_name.emplace(graph.strings[node.name], node.id).first->second, node.id);
      all_ids.insert(node.id);
    }

    // Every other cell dies, and the rest move.
    for (Ref object = list.ref(); object; object = mutator.load_ref(object, next)) {
      const Ref victim = mutator.load_ref(object, next);
      if (victim) mutator.store(object, next, mutator.load_ref(victim, next));
    }
    const Ref before = list.ref();
    round == 0 ? heap.collect_young() : heap.collect();
    if (round == 0) {
      ASSERT_NE(list.ref(), before);
    }
  }
  EXPECT_EQ(ids_by_name.size(), 400);
  EXPECT_EQ(all_ids.size(), 400);
}

TEST_P(DumpContents, PutsAssignedHashesInIdsOnRequest) {
  push();
  const std::uint64_t hash = mutator.identity_hash(push());
  EXPECT_THAT(heap_lines(dump()), Contains("5 cdr 3"));
  EXPECT_THAT(heap_lines(dump({.hash_in_ids = true})), Contains(concat(hash << 32 | 5, " cdr 3")));
}

TEST_P(DumpContents, AnyBytesInANameGiveValidText) {
  const std::string name("q\"\\\n\x1b[2J\0\xff\xc2\x9b\xe2\x82\xac", 15);
  const Type& type = heap.define_type(name, {ref(name)});
  const Ref object = mutator.allocate(type);
  mutator.store(object, type.field(name), object);
  Value root = mutator.box(object);
  const Registration roots = heap.add_roots(name, {Address::of(&root), SlotKind::kValue});

  // The reader's JSON parser refuses control characters and invalid UTF-8.
  const std::string in_json("q\"\\\n\x1b[2J\0\xef\xbf\xbd\xc2\x9b\xe2\x82\xac", 17);
  const std::string text = is_snapshot() ? in_json : "q\"\\\n\\x1b[2J\\x00\\xff\\u009b\xe2\x82\xac";
  EXPECT_THAT(heap_lines(dump({.object_name = [&](Ref) { return name + "!"; }})),
              UnorderedElementsAre(node_line(3, text, text + "!", 16, 0), "3 " + text + " 3",
                                   in_json + ": 3"));
}

TEST(DumpText, EscapesAllThatATerminalWouldObey) {
  EXPECT_EQ(printable("a\tb\x7f\xc2\x85\u202e\u202c é😀"), "a\\x09b\\x7f\\u0085\\u202e\\u202c é😀");
  // Overlong, a surrogate, beyond Unicode, cut short.
  EXPECT_EQ(printable("\xc0\x9b\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82"),
            R"(\xc0\x9b\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82)");
  EXPECT_EQ(json_string("\"\\\n\xff"), R"("\"\\\u000a\ufffd")");
}

TEST(DumpText, KeepsWhatSurroundsAnInvalidByte) {
  EXPECT_EQ(printable("é\xff€\xe2\x82😀\xe9t"), R"(é\xff€\xe2\x82😀\xe9t)");
  EXPECT_EQ(json_string("\U0010ffff\xf8\x88\x80\ufeff"),
            "\"\U0010ffff\\ufffd\\ufffd\\ufffd\ufeff\"");
}

TEST_P(DumpContents, TypesMayHaveTheNamesThatRawheapReserves) {
  HandleScope scope(mutator);
  push();
  Lines expected;
  std::uint64_t id = 3;
  for (const char* name :
       {"HCLASS", "TAGGED_ARRAY", "GLOBAL_ENV", "JS_NATIVE_POINTER", "INVALID"}) {
    const Type& type = heap.define_type(name, {data("Length"), ref("BitField")});
    mutator.store(scope.hold(mutator.allocate(type)).ref(), type.field("BitField"), list.ref());
    expected.push_back(node_line(id += 2, name, name, 24, 0));
    expected.push_back(concat(id, " BitField 3"));
  }
  EXPECT_THAT(heap_lines(dump()), IsSupersetOf(expected));
}

// Either shape would overflow a mark stack of any fixed size.
TEST_P(DumpContents, HasAllOfAWideArrayAndOfAListWithLeaves) {
  constexpr std::uint64_t kCount = 20'000;
  const Root array(heap, mutator.allocate_array(heap.array_of(pair), kCount));
  for (std::uint64_t i = 0; i < kCount; ++i) {
    push(2);
    mutator.store(mutator.element(array.ref(), i), list.ref());
    list.set(Ref());
  }
  for (std::uint64_t i = 0; i < kCount; ++i) {
    push();
    const Ref leaf = mutator.allocate(pair);
    mutator.store(list.ref(), car, leaf);
  }
  EXPECT_EQ(count_of_type(dump(), "Pair"), 4 * kCount);
}

// Each value is the key of the next, and they are met in the worst order.
TEST_P(DumpContents, FollowsAChainOfEphemerons) {
  constexpr std::uint64_t kLength = 2000;
  const Root array(heap, mutator.allocate_array(heap.array_of(heap.object_type()), kLength));
  Root value(heap, mutator.allocate(pair));
  for (std::uint64_t i = 0; i < kLength; ++i) {
    list.set(mutator.allocate(pair));
    const Ref ephemeron = mutator.make_ephemeron(list.value(), value.value());
    mutator.store(mutator.element(array.ref(), i * 7 % kLength), ephemeron);
    value.set(list.value());
  }
  value.set(Ref());
  EXPECT_EQ(count_of_type(dump(), "Pair"), kLength + 1);
  list.set(Ref());
  EXPECT_EQ(count_of_type(dump(), "Pair"), 0);
}

TEST_P(DumpContents, StopsOtherThreadsAndHasTheirRoots) {
  std::atomic<bool> is_ready = false;
  std::atomic<bool> is_done = false;
  std::thread worker([&] {
    Mutator other(heap, "worker");
    HandleScope scope(other);
    const Handle holder = scope.hold(other.allocate(pair));
    for (; !is_done; is_ready = true) {
      const Ref fresh = other.allocate(pair);
      other.store(holder.ref(), car, fresh);
      other.poll();
    }
  });
  while (!is_ready) mutator.poll();
  for (int i = 0; i < 5; ++i) {
    const Graph graph = dump();
    EXPECT_EQ(count_of_type(graph, "Pair"), 2);
    EXPECT_THAT(heap_lines(graph), Contains(testing::StartsWith("handles of worker: ")));
  }
  is_done = true;
  const Parked parked(mutator);
  worker.join();
}

TEST(DumpFormats, TheExtensionChoosesUnlessTheOptionsDo) {
  ListHeap test;
  const auto format_of = [&](const char* name, const DumpOptions& options) {
    dump_heap(test.mutator, test.folder / name, options);
    return name_of(load_dump(test.folder / name).format);
  };
  EXPECT_EQ(format_of("a.heapsnapshot", {}), "heapsnapshot");
  EXPECT_EQ(format_of("a.rawheap", {}), "rawheap2");
  EXPECT_EQ(format_of("a.heapsnapshot", {.format = parse_dump_format("rawheap1")}), "rawheap1");
  EXPECT_THROW(parse_dump_format("hprof"), Error);
}

TEST(DumpWhileMarking, LeavesTheCycleIntact) {
  ListHeap test({.max_bytes = 16 << 20,
                 .collector = Collector::kLowPause,
                 .verify = true,
                 .manual_marking = true});
  test.push(1000);
  test.heap.start_marking();
  test.heap.step_marking(300);
  EXPECT_EQ(count_of_type(test.dump(), "Pair"), 1000);
  ASSERT_TRUE(test.heap.is_marking());
  test.heap.finish_marking();
  test.heap.collect_young();
  EXPECT_EQ(count_of_type(test.dump(), "Pair"), 1000);
}

}  // namespace
}  // namespace weir::dump::test
