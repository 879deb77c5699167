// The reader on other producers' files, sound and damaged.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "src/dump/reader/analysis.h"
#include "tests/dump/rawheap_builder.h"
#include "tests/dump/support.h"

namespace weir::dump::test {
namespace {

using namespace std::string_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::UnorderedElementsAre;

// Laid out as ArkTS does it: offsets count from the end of the parent.
constexpr const char* kArkMetadata = R"({"version": "1.0.0",
  "type_enum": {"INVALID": 0, "HCLASS": 0, "LINE_STRING": 2, "TAGGED_ARRAY": 1, "LEXICAL_ENV": 1,
                "JS_OBJECT": 3, "JS_NATIVE_POINTER": 8, "GLOBAL_ENV": 0},
  "type_list": [
    {"name": "JS_OBJECT", "parents": ["ECMA_OBJECT"], "end_offset": 8,
     "offsets": [{"name": "Properties", "offset": 0, "size": 8}]},
    {"name": "ECMA_OBJECT", "parents": ["TAGGED_OBJECT"], "end_offset": 8,
     "offsets": [{"name": "Hash", "offset": 0, "size": 8}]},
    {"name": "TAGGED_OBJECT", "parents": [], "offsets": [], "end_offset": 8},
    {"name": "HCLASS", "parents": ["TAGGED_OBJECT"], "end_offset": 8,
     "offsets": [{"name": "BitField", "offset": 0, "size": 4}]},
    {"name": "TAGGED_ARRAY", "parents": ["TAGGED_OBJECT"], "visit_type": "Array", "end_offset": 8,
     "offsets": [{"name": "Length", "offset": 0, "size": 4}, {"name": "Data", "offset": 8, "size": 8}]},
    {"name": "LEXICAL_ENV", "parents": ["TAGGED_ARRAY"], "offsets": [], "end_offset": 0},
    {"name": "JS_NATIVE_POINTER", "parents": ["TAGGED_OBJECT"], "end_offset": 8,
     "offsets": [{"name": "BindingSize", "offset": 4, "size": 4}]}],
  "type_layout": {"Type_range": {"string_first": "LINE_STRING", "string_last": "LINE_STRING",
                                 "js_object_first": "JS_OBJECT", "js_object_last": "JS_OBJECT"}}})";

// The class of type n is at 1000 + 8n. Its bit field has other bits set too.
std::vector<ImageV1> ark_classes() {
  std::vector<ImageV1> classes;
  for (std::uint64_t type = 1; type <= 7; ++type) {
    classes.push_back({1000 + 8 * type, {1008, 0xabcd00 | type}});
  }
  return classes;
}

std::string ark_v1(const std::vector<ImageV1>& objects, const std::string& names = u32s({0, 0}),
                   const std::string& metadata = kArkMetadata) {
  return assemble_rawheap("",
                          {u32s({1, 8}) + u64s({objects[0].address}), names,
                           object_section_v1(objects, 32), object_section_v1(ark_classes())},
                          metadata);
}

Lines edges_without_classes(const Graph& graph) {
  Lines lines = edge_lines(graph);
  std::erase_if(lines, [](const std::string& line) { return line.find("hclass") != line.npos; });
  return lines;
}

Lines node_lines(const Graph& graph) {
  Lines lines;
  for (const Node& node : graph.nodes) lines.push_back(node_line(graph, node));
  return lines;
}

// The reader's message, or "" if it takes the file.
std::string complaint_about(const std::string& bytes) {
  try {
    parse_dump(bytes);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string with_u32(std::string bytes, std::size_t offset, std::uint32_t value) {
  return bytes.replace(offset, 4, u32s({value}));
}

std::string with_text(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(DumpReader, ConvertsTheWorkedExampleInBothVersions) {
  const ScratchFolder folder;
  for (const char* name : {"pairs-v1.rawheap", "pairs-v2.rawheap"}) {
    save_snapshot(load_dump(fixture(name)), folder / "out");
    const Graph graph = load_dump(folder / "out");
    EXPECT_THAT(edge_lines(graph), UnorderedElementsAre("1 -subroot- 7", "7 car 9", "7 hclass 5",
                                                        "9 hclass 5", "5 hclass 3"));
    EXPECT_THAT(node_lines(graph),
                ElementsAre("1 SyntheticRoot 'SyntheticRoot' 0+0", "3 HCLASS 'hclass' 16+0",
                            "5 HCLASS 'hclass' 16+0", "7 PAIR 'top' 24+0", "9 PAIR 'pair' 24+0"));
  }
}

TEST(DumpReader, FollowsEveryRuleOfV1) {
  const std::string padded_names =
      u32s({1, 0, 10, 1}) + u64s({16}) + "a_GLOBAL\0b\0"s + std::string(5, '\0');
  const Graph graph = parse_dump(ark_v1({{16, {1040, 77, 24 | 1, 32, 16, 48}},  // an object
                                         {24, {1032, 3, 0, 40, 16, 32}},        // an array of 3
                                         {32, {1016, 16}},                      // a string
                                         {40, {1048, std::uint64_t{900} << 32}},
                                         {48, {1056, 0, 32}}},
                                        padded_names));
  EXPECT_THAT(edges_without_classes(graph),
              ElementsAre("1 -subroot- 16", "16 weak:Properties 24", "16 InlineProperty 32",
                          "16 InlineProperty 48", "24 [1] 40", "24 [2] 16", "48 [1] 32"));
  EXPECT_THAT(node_lines(graph), Contains("16 JS_OBJECT 'a_GLOBAL' 48+0"));
  EXPECT_THAT(node_lines(graph), Contains("32 LINE_STRING '' 16+0"));
  EXPECT_THAT(node_lines(graph), Contains("40 JS_NATIVE_POINTER 'js_native_pointer' 16+900"));
  EXPECT_EQ(graph.nodes[1].kind, NodeKind::kFramework);
}

TEST(DumpReader, FollowsEveryRuleOfV2) {
  const std::string table = entry_v2(16, 36, 0x305, 70) + entry_v2(0, 48, 4) + entry_v2(9, 999, 2);
  const std::string payload = u32s({16}) + "\x04\x10\0\0\0"s + u32s({0, 16, 808}) +  // the object
                              u32s({0}) + "\x02\x12"s + u32s({9}) + "\x06"s + u32s({16}) +
                              u32s({9});
  const Graph graph = parse_dump(assemble_rawheap(
      "1.0.1",
      {u32s({2, 4, 16, 16}), u32s({1, 0, 1, 2, 808, 9}) + "s\0"s, u32s({3, 24}) + table + payload},
      kArkMetadata + "\0"s));
  EXPECT_THAT(edge_lines(graph), ElementsAre("1 -subroot- 16", "1 -subroot- 16", "16 Properties 0",
                                             "16 InlineProperty 16", "0 [0] 9", "0 [1] 16"));
  EXPECT_THAT(node_lines(graph), Contains("16 JS_OBJECT 'js_object' 36+70"));
  EXPECT_THAT(node_lines(graph), Contains("9 LINE_STRING 's' 999+0"));
}

TEST(DumpReader, GivesTheOffsetOfEachFault) {
  const std::string v1 = read_file(fixture("pairs-v1.rawheap"));
  const std::string v2 = read_file(fixture("pairs-v2.rawheap"));
  const std::pair<std::string, std::string> cases[] = {
      {"", "offset 0: the file is empty"},
      {"\x1f\x8b\x08", "offset 0: the file is compressed"},
      {"JAVA PROFILE 1.0.2", "offset 0: this is neither"},
      {with_text(v2, "2.0.0", "3.0.0"), "offset 0: rawheap version 3.0.0 is not supported"},
      {v1.substr(0, 276), "offset 268: the trailer does not fit"},
      {with_u32(v1, 16, 0), "offset 16: there are no roots"},
      {with_u32(v1, 16, ~0U), "offset 16: 4294967295 roots do not fit"},
      {with_u32(v1, 20, 4), "offset 20: a root has 4 bytes"},
      {with_u32(v1, 24, 8), "offset 24: the root 0x8 is not in the object table"},
      {with_u32(v1, 32, ~0U), "offset 32: 4294967295 names do not fit"},
      {with_u32(v1, 40, ~0U), "offset 40: 4294967296 bytes of a name do not fit"},
      {with_u32(v1, 44, ~0U), "offset 44: 4294967295 named objects do not fit"},
      {with_u32(v1, 48, 8), "offset 48: the named object 0x8"},
      {with_u32(v1, 56, 0x41414141), "offset 59: a name does not end with NUL"},
      {with_u32(v1, 60, ~0U), "offset 60: 4294967295 objects do not fit"},
      {with_u32(v1, 64, 0), "offset 64: an object table entry cannot have 0 bytes"},
      {with_u32(v1, 88, 8), "offset 88: the image of object 3 is outside"},
      {with_u32(v1, 188, 77), "offset 188: the metadata has no type 77"},
      {with_u32(v1, 196, 8), "offset 196: the class 0x8"},
      {with_u32(v1, 260, 1000), "offset 260: the object section cannot be"},
      {with_u32(v1, 268, 1U << 30), "offset 268: the section index cannot have"},
      {with_u32(v1, 272, 8), "offset 272: the section index has items of 8 bytes"},
      {with_text(v1, "\"version\":", "\"version\";"), "offset 286: the JSON is malformed"},
      {with_text(v1, "BitField", "BitFjeld"), "offset 276: the metadata lacks HCLASS.BitField"},
      {with_u32(v2, 128, 9), "offset 128: the metadata has no type 9"},
      {with_u32(v2, 136, ~0U), "offset 181: the object section has no room"},
      {with_u32(v2, 166, 40), "offset 166: the class of object 7"},
  };
  for (const auto& [bytes, message] : cases)
    EXPECT_THAT(complaint_about(bytes), StartsWith(message));
}

TEST(DumpReader, RefusesEveryTruncationAndSurvivesEveryChangedByte) {
  const ScratchFolder folder;
  save_snapshot(load_dump(fixture("pairs-v1.rawheap")), folder / "snapshot");
  for (const auto& file :
       {fixture("pairs-v1.rawheap"), fixture("pairs-v2.rawheap"), folder / "snapshot"}) {
    const std::string bytes = read_file(file);
    // The line end of a snapshot may go.
    for (std::size_t size = 0; size < bytes.size() - (bytes.back() == '\n' ? 1 : 0); ++size) {
      ASSERT_THAT(complaint_about(bytes.substr(0, size)), StartsWith("offset ")) << size;
      std::string changed = bytes;
      changed[size] = static_cast<char>(changed[size] ^ (1 << size % 8));
      ASSERT_THAT(complaint_about(changed), testing::AnyOf("", StartsWith("offset "))) << size;
    }
  }
}

TEST(DumpReader, RefusesImagesThatOverlapToMultiplyEdges) {
  constexpr std::uint32_t kCount = 2000;
  std::vector<ImageV1> objects = {{16, std::vector<std::uint64_t>(kCount, 24)}};
  objects[0].words[0] = 1024;
  objects[0].words[1] = kCount;
  for (std::uint64_t i = 1; i < kCount; ++i)
    objects.push_back({16 + 8 * i + (i > 1 ? 4096 : 0), {1016}});
  std::string bytes = ark_v1(objects);
  ASSERT_EQ(complaint_about(bytes), "");

  // Every entry gets the size and the position of the first.
  constexpr std::size_t kFirstSize = 16 + 16 + 8 + 8 + 16;
  for (std::size_t i = 1; i < kCount; ++i) {
    bytes.replace(kFirstSize + 32 * i, 8, bytes.substr(kFirstSize, 8));
  }
  EXPECT_THAT(complaint_about(bytes), HasSubstr("overlap"));
}

TEST(DumpReader, RefusesSectionsThatOverlapToMultiplyObjects) {
  std::string bytes = assemble_rawheap(
      "",
      {u32s({1, 8}) + u64s({1008}), u32s({0, 0}), object_section_v1(ark_classes()), u32s({0, 24})},
      kArkMetadata);
  ASSERT_EQ(complaint_about(bytes), "");
  const std::size_t last_extent = bytes.find('{') - 16;
  bytes.replace(last_extent, 8, bytes.substr(last_extent - 8, 8));
  EXPECT_THAT(complaint_about(bytes),
              StartsWith(concat("offset ", last_extent, ": the object section overlaps")));
}

TEST(DumpReader, RefusesFaultyMetadata) {
  const auto complaint = [](const std::string& metadata) {
    return complaint_about(ark_v1({{16, {1016}}}, u32s({0, 0}), metadata));
  };
  EXPECT_EQ(complaint("\xef\xbb\xbf"s + kArkMetadata + "\r\n"), "");
  EXPECT_THAT(complaint(with_text(kArkMetadata, R"("parents": [])", R"("parents": ["HCLASS"])")),
              HasSubstr("is its own ancestor"));
  EXPECT_THAT(complaint(with_text(kArkMetadata, R"("offset": 8)", R"("offset": -8)")),
              HasSubstr("'type_list[4].offsets[1].offset' must be a whole number"));
  EXPECT_THAT(complaint(with_text(kArkMetadata, "version", "edition")), HasSubstr("no 'version'"));
  EXPECT_THAT(complaint(with_text(kArkMetadata, "type_list", "types")),
              HasSubstr("no 'type_list'"));
  EXPECT_THAT(complaint("{\"x\":" + std::string(100000, '[')), HasSubstr("nested too deeply"));

  // 250 types that each inherit 2,000 fields.
  std::string numbers;
  std::string children;
  std::string fields = "{}";
  for (int i = 0; i < 2000; ++i) fields += ",{}";
  for (int i = 0; i < 250; ++i) {
    numbers += concat(",\"T", i, "\":3");
    children += concat(R"(,{"name":"T)", i, R"(","parents":["Base"]})");
  }
  EXPECT_THAT(complaint(concat(R"({"version":"1.0.0","type_enum":{"INVALID":0)", numbers,
                               R"(},"type_list":[{"name":"Base","parents":[],"offsets":[)", fields,
                               "]}", children, "]}")),
              HasSubstr("inherit too many fields"));
}

// As V8 writes one: seven fields, and a kind of node that rawheap has not.
constexpr const char* kV8Snapshot = R"json({"snapshot": {"meta": {
  "node_fields": ["type", "name", "id", "self_size", "edge_count", "trace_node_id", "detachedness"],
  "node_types": [["object shape", "string", "object", "synthetic"], "string", "number"],
  "edge_fields": ["type", "name_or_index", "to_node"],
  "edge_types": [["element", "property", "weak"], "string_or_number", "node"]}},
  "nodes": [3,0,1,0,1,0,0, 2,1,3,32,2,0,0, 1,2,5,24,0,0,0, 0,0,7,80,0,0,0],
  "edges": [0,1,7, 1,3,14, 2,3,21], "trace_tree": [1, [2, []]],
  "strings": ["", "Point", "hello", "x"]})json";

TEST(DumpReader, ReadsV8Snapshots) {
  const Graph graph = parse_dump("\xef\xbb\xbf\r\n"s + kV8Snapshot);
  EXPECT_THAT(node_lines(graph),
              ElementsAre("1  '' 0+0", "3 Point 'Point' 32+0", "5 (string) 'hello' 24+0",
                          "7 (object shape) '' 80+0"));
  EXPECT_THAT(edge_lines(graph), ElementsAre("1 [1] 3", "3 x 5", "3 weak:x 7"));
}

TEST(DumpReader, ReadsASnapshotThatAnotherToolRespelt) {
  std::string text = kV8Snapshot;
  text.replace(text.find("3,32,"), 5, "3.0,\r\n\t3.2e1,");
  text.replace(text.find("Point"), 5, R"(P\u00e9\ud83d\ude00\/€)");
  EXPECT_THAT(node_lines(parse_dump(text)), Contains("3 Pé😀/€ 'Pé😀/€' 32+0"));
}

TEST(DumpReader, ReadsASnapshotsKeysInAnyOrder) {
  const std::string text = read_file(fixture("v8-weak-map.heapsnapshot"));
  const Graph expected = parse_dump(text);
  const nlohmann::json sorted = nlohmann::json::parse(text);
  Lines keys = {"edges", "nodes", "snapshot", "strings"};
  do {
    nlohmann::ordered_json reordered;
    for (const std::string& key : keys) reordered[key] = sorted[key];
    const Graph graph = parse_dump(reordered.dump());
    EXPECT_EQ(node_lines(graph), node_lines(expected)) << reordered;
    EXPECT_EQ(edge_lines(graph), edge_lines(expected)) << reordered;
  } while (std::ranges::next_permutation(keys).found);
}

std::string with_sorted_metadata(const std::string& rawheap) {
  std::uint32_t offset = 0;
  std::memcpy(&offset, &rawheap[rawheap.size() - 8], sizeof offset);
  const std::string metadata = rawheap.substr(offset, rawheap.size() - 8 - offset);
  const std::string sorted = nlohmann::json::parse(metadata).dump(2);
  return rawheap.substr(0, offset) + sorted + u32s({offset, size32(sorted)});
}

TEST(DumpReader, ReadsWeirsMetadataWithSortedKeys) {
  for (const char* name : {"weir-0.1-v1.rawheap", "weir-0.1-v2.rawheap"}) {
    const std::string bytes = read_file(fixture(name));
    EXPECT_EQ(heap_lines(parse_dump(with_sorted_metadata(bytes))), heap_lines(parse_dump(bytes)));
  }
}

TEST(DumpReader, SaysThatSortingLostAnotherProducersTypeNumbers) {
  for (const char* name : {"pairs-v1.rawheap", "pairs-v2.rawheap"}) {
    EXPECT_THAT(complaint_about(with_sorted_metadata(read_file(fixture(name)))),
                HasSubstr("the keys of 'type_enum' have been sorted"));
  }
}

TEST(DumpReader, AWeakMapsKeyRetainsItsValue) {
  const std::string text = read_file(fixture("v8-weak-map.heapsnapshot"));
  const auto retained_by_key_with = [&](const std::string& table_edge) {
    const Graph graph = parse_dump(
        with_text(text, "3 / part of key (Key @11) -> value (Value @13) pair in WeakMap (table @7)",
                  table_edge));
    return find_dominators(graph).retained_bytes[find_node(graph, 11)];
  };
  constexpr std::uint64_t kKeyAndShape = 24 + 80;
  for (const char* name :
       {"12 / part of key (a @7) @11) -> value ( @13) pair in WeakMap (table @7)",
        "3 / part of key (%s @%u) -> value (%s @%u) pair in WeakMap (table @%u)"}) {
    EXPECT_EQ(retained_by_key_with(name), kKeyAndShape + 5000) << name;
  }
  for (const char* name :
       {"3 / part of key (Key @11) -> value (Value @13) pair in WeakMap (table @17)",
        "a pair in WeakMap (table @7)", "3", ""}) {
    EXPECT_EQ(retained_by_key_with(name), kKeyAndShape) << name;
  }
}

TEST(DumpReader, RefusesFaultySnapshots) {
  const std::array<const char*, 3> cases[] = {
      {"2,3,21]", "2,3,28]", "there is no node 4"},
      {"2,3,21]", "2,3,20]", "'edges[8]' ends an edge that leads to no node"},
      {"2,3,21]", "2,4,21]", "there is no string 4"},
      {"2,3,21]", "3,3,21]", "an edge of an unknown type"},
      {", 2,3,21]", "]", "the nodes have 3 edges, but 'edges' has 2"},
      {"80,0,0,0]", "80,0,0,0,1]", "the last node is incomplete"},
      {"80,0,0,0]", "80,4294967295,0,0]", "more than 2^32"},
      {"3,32", "3,\"32\"", "'nodes[10]' must be a whole number"},
      {"self_size", "size", "the field 'self_size'"},
      {"\"nodes\"", "\"knots\"", "it has no nodes"},
      {"\"snapshot\"", "\"header\"", "'nodes' needs a 'snapshot.meta'"},
      {"{\"snapshot", "{\"nodes\": [], \"snapshot", "'nodes' appears twice"},
  };
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(complaint_about(with_text(kV8Snapshot, from, to)), HasSubstr(message));
  }
  EXPECT_THAT(complaint_about(R"({"format": 1})"), HasSubstr("no .heapsnapshot"));
}

}  // namespace
}  // namespace weir::dump::test
