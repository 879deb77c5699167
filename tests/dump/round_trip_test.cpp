// Each format, read back, gives the graph that the heap held.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "src/dump/reader/analysis.h"
#include "tests/dump/random_heap.h"
#include "tests/model/encodings.h"

namespace weir::dump::test {
namespace {

Lines sorted_heap_lines(const Graph& graph) {
  Lines lines = heap_lines(graph);
  std::ranges::sort(lines);
  return lines;
}

// Only the lines that differ, as there are thousands.
void expect_same_lines(const Lines& actual, const Lines& expected) {
  Lines missing;
  Lines extra;
  std::ranges::set_difference(expected, actual, std::back_inserter(missing));
  std::ranges::set_difference(actual, expected, std::back_inserter(extra));
  EXPECT_THAT(missing, testing::IsEmpty());
  EXPECT_THAT(extra, testing::IsEmpty());
}

// Gives what the heap had in it.
std::set<RandomHeap::Trait> expect_round_trip(const RandomHeap::Plan& plan) {
  const ScratchFolder folder;
  RandomHeap heap(plan);
  for (const DumpFormat format : kAllFormats) {
    SCOPED_TRACE(concat("seed ", plan.seed, ", ", name_of(format)));
    const DumpStats stats = heap.dump(folder / "dump", format);
    const Graph graph = load_dump(folder / "dump");
    EXPECT_EQ(graph.format, format);
    expect_same_lines(sorted_heap_lines(graph), heap.expected_lines(format));
    EXPECT_EQ(stats.objects, std::ranges::count_if(graph.nodes, is_from_heap));
    EXPECT_GT(stats.objects, 10);
    EXPECT_EQ(stats.file_bytes, std::filesystem::file_size(folder / "dump"));

    // Converting loses nothing.
    save_snapshot(graph, folder / "converted");
    EXPECT_EQ(edge_lines(load_dump(folder / "converted")), edge_lines(graph));
  }
  return heap.live_traits();
}

struct Encoding {
  const char* name;
  RefCodec codec;
};

void PrintTo(const Encoding& encoding, std::ostream* out) { *out << encoding.name; }

using DumpRoundTrip = testing::TestWithParam<std::tuple<Encoding, Collector>>;
INSTANTIATE_TEST_SUITE_P(
    , DumpRoundTrip,
    testing::Combine(testing::Values(Encoding{"raw", RefCodec::raw()},
                                     Encoding{"compressed", RefCodec::compressed()},
                                     Encoding{"tagged", RefCodec::tagged()},
                                     Encoding{"tagged32", RefCodec::tagged32()},
                                     Encoding{"nanbox", RefCodec::nanbox()},
                                     Encoding{"tag_range", weir::test::kTagRange},
                                     Encoding{"bare_pointers", weir::test::kBarePointers}),
                     testing::Values(Collector::kThroughput, Collector::kLowPause)),
    [](const auto& instance) {
      const bool is_low_pause = std::get<1>(instance.param) == Collector::kLowPause;
      return concat(std::get<0>(instance.param).name, is_low_pause ? "_low_pause" : "");
    });

TEST_P(DumpRoundTrip, RandomHeaps) {
  const auto [encoding, collector] = GetParam();
  const RefCodec& codec = encoding.codec;
  std::set<RandomHeap::Trait> traits;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    RandomHeap::Plan plan{.seed = 100 * static_cast<std::uint64_t>(codec.encoding) + seed,
                          .refs = codec.encoding,
                          .fixed_mappings = seed % 2 == 0,
                          .collector = collector};
    if (codec.has_tags()) plan.tags = codec;
    if (codec.has_tags() && seed >= 2)
      plan.cleared_weak = weir::test::lookalike(codec, Address(8 * seed));
    traits.merge(expect_round_trip(plan));
  }
  EXPECT_EQ(traits.size(), static_cast<std::size_t>(RandomHeap::Trait::kCount));
}

TEST(DumpRoundTripWithManyTypes, KeepsEveryTypeAndField) {
  for (const RefEncoding refs : {RefEncoding::kRaw, RefEncoding::kCompressed}) {
    const RandomHeap::Plan plan{.seed = 7, .refs = refs, .object_count = 3000, .type_count = 900};
    expect_round_trip(plan);
  }
}

// Without Weir's additions to the metadata, the reader does as rawheap_translator does.
TEST(DumpRoundTripWithManyTypes, OtherReadersStillGetEveryEdge) {
  const auto pairs_of = [](const Graph& graph) {
    std::multiset<std::pair<std::uint64_t, std::uint64_t>> pairs;
    for (NodeIndex node = 0; node < graph.node_count(); ++node) {
      for (const Edge& edge : graph.edges_of(node)) {
        if (edge.to != node) pairs.emplace(graph.nodes[node].id, graph.nodes[edge.to].id);
      }
    }
    return pairs;
  };
  const ScratchFolder folder;
  RandomHeap heap({.seed = 8, .object_count = 3000, .type_count = 900});
  for (const DumpFormat format : {DumpFormat::kRawHeap1, DumpFormat::kRawHeap2}) {
    heap.dump(folder / "dump", format);
    std::string bytes = read_file(folder / "dump");
    ASSERT_THAT(bytes, testing::HasSubstr("weir_number"));
    const Graph exact = parse_dump(bytes);
    const Graph plain = parse_dump(bytes.replace(bytes.rfind("\"weir\""), 6, "\"else\""));
    EXPECT_TRUE(pairs_of(plain) == pairs_of(exact));
    for (NodeIndex node = 0; node < exact.node_count(); ++node) {
      ASSERT_STRCASEEQ(plain.strings[plain.nodes[node].name].c_str(),
                       exact.strings[exact.nodes[node].name].c_str());
    }
  }
}

TEST(DumpConversion, KeepsTheGroupOfEachRoot) {
  const ScratchFolder folder;
  const auto groups_of = [](const Graph& graph) {
    Lines lines;
    for (NodeIndex node = 0; node < graph.node_count(); ++node) {
      if (!is_from_heap(graph.nodes[node])) continue;
      const std::vector<PathStep> path = shortest_path(graph, node);
      if (path.size() == 1) lines.push_back(concat(path[0].group, ": ", graph.nodes[node].id));
    }
    return lines;
  };
  for (const char* name : {"weir-0.1-v1.rawheap", "weir-0.1-v2.rawheap"}) {
    const Graph graph = load_dump(fixture(name));
    save_snapshot(graph, folder / "converted");
    const Lines groups = groups_of(load_dump(folder / "converted"));
    EXPECT_THAT(groups, testing::Contains(testing::StartsWith("globals: ")));
    EXPECT_THAT(groups, testing::IsSubsetOf(heap_lines(graph)));
    EXPECT_EQ(groups, groups_of(graph));
  }
}

// These were written by release 0.1, and must never be written again.
TEST(DumpFixtures, FilesOfEarlierReleasesStillRead) {
  for (const char* name : {"weir-0.1-v1.rawheap", "weir-0.1-v2.rawheap", "weir-0.1.heapsnapshot"}) {
    std::string text;
    for (const std::string& line : sorted_heap_lines(load_dump(fixture(name)))) {
      text += line + "\n";
    }
    EXPECT_EQ(text, read_file(fixture(name).replace_extension(".txt")));
  }
}

}  // namespace
}  // namespace weir::dump::test
