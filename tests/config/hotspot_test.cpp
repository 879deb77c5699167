// The fixtures are real JVMs' printouts, trimmed to little more than the keys that Weir reads.
#include <sstream>

#include "tests/config/support.h"

namespace weir {
namespace {

VmSpec imported(const std::string& name) { return *VmConfig::parse(fixture(name + ".txt")); }

TEST(HotSpotImport, G1OnJdk17) {
  const VmSpec expected{
      .barrier = Barrier::kG1,
      .card_shift = 9,
      .card_table_base = Address(0x7f8e'a6b9'c000),
      .dirty_card = 0,
      .clean_card = 0xff,
      .young_card = 4,
      .region_shift = 20,
      .tlab_top_offset = 264,
      .tlab_end_offset = 280,
      .poll_offset = 832,
      .satb_active_offset = 56,
      .satb_index_offset = 32,
      .satb_buffer_offset = 48,
      .card_queue_index_offset = 64,
      .card_queue_buffer_offset = 80,
      .anchor_sp_offset = 656,
      .anchor_pc_offset = 664,
      .anchor_fp_offset = 672,
      .result_offset = 744,
      .header_prototype = 1,
      .type_offset = 8,
      .type_bytes = 4,
      .type_base = Address(0x7f8e'3300'0000),
      .array_length_offset = 12,
      .array_length_bytes = 4,
      .refs = RefCodec::compressed({}, 0),
      .layout_helper_offset = 8,
      .super_check_offset_offset = 20,
      .element_type_offset = 224,
      .secondary_supers_offset = 40,
      .secondary_cache_offset = 32,
      .entries = {.satb_queue_full = {Address(0x7f8e'a85b'b640)},
                  .card_queue_full = {Address(0x7f8e'a85b'b650)},
                  .allocate_instance = {Address(0x7f8e'a8b2'7530)},
                  .allocate_array = {Address(0x7f8e'a8b2'7510)}},
  };
  EXPECT_EQ(VmConfig(imported("jdk17-G1")).to_json(), VmConfig(expected).to_json());
}

TEST(HotSpotImport, KeysThatMovedInLaterJdks) {
  const VmSpec jdk25 = imported("jdk25-G1");
  EXPECT_EQ(jdk25.young_card, 2);
  EXPECT_EQ(jdk25.region_shift, 20);
  EXPECT_EQ(jdk25.satb_active_offset, 72);
  EXPECT_EQ(jdk25.tlab_top_offset, 456);
  EXPECT_EQ(jdk25.poll_offset, 40);
  EXPECT_EQ(jdk25.result_offset, 1240);

  const VmSpec jdk21 = imported("jdk21-G1");
  EXPECT_EQ(jdk21.region_shift, 22);
  EXPECT_EQ(jdk21.card_queue_index_offset, 72);
  EXPECT_EQ(jdk21.array_length_offset, 12);
}

TEST(HotSpotImport, TheFlagsChooseTheBarrier) {
  for (const char* name : {"jdk17-Serial", "jdk25-Parallel"}) {
    EXPECT_EQ(imported(name).barrier, Barrier::kCard);
    EXPECT_FALSE(imported(name).entries.satb_queue_full.address);
  }
}

TEST(HotSpotImport, CompactHeadersAndOtherCardAndRegionSizes) {
  const VmSpec vm = imported("jdk25-G1-compact");
  EXPECT_EQ(vm.card_shift, 7);
  EXPECT_EQ(vm.region_shift, 24);
  EXPECT_EQ(vm.type_offset, 4);
  EXPECT_EQ(vm.type_bit_offset, 10);
  EXPECT_EQ(vm.type_shift, 10);
  EXPECT_EQ(vm.array_length_offset, 8);
  EXPECT_EQ(vm.refs, RefCodec::compressed({}, 3));
}

TEST(HotSpotImport, HeapBasedAndWideReferences) {
  const VmSpec based = imported("jdk25-Serial-based");
  EXPECT_EQ(based.refs, RefCodec::compressed(Address(100ULL << 30), 4));
  EXPECT_EQ(based.object_alignment, 16);

  const VmSpec wide = imported("jdk17-Parallel-wide");
  EXPECT_EQ(wide.refs, RefCodec::raw());
  EXPECT_EQ(wide.type_bytes, 8);
  EXPECT_EQ(wide.array_length_offset, 16);
}

TEST(HotSpotImport, EncodingAndOtherLinesMakeNoDifference) {
  const std::string text = fixture("jdk25-G1.txt");
  const VmConfig clean = VmConfig::parse(text);
  expect_same_however_saved(text);
  expect_same_however_saved(text.substr(0, text.find("openjdk version")));
  EXPECT_EQ(VmConfig::parse("{Heap before GC\n[0.1s][info][gc] Using G1 \xff\n" + text), clean);
  EXPECT_EQ(VmConfig::parse(edited(text, "\n", "\nUseG1GC = false\n")), clean);
  EXPECT_EQ(VmConfig::parse(edited(text, "[vmconfig", "12:00:01 [vmconfig")), clean);
}

TEST(HotSpotImport, OtherLinesOfWideTextMayHoldAnything) {
  const std::string text = fixture("jdk25-G1.txt");
  // A second byte-order mark, a surrogate pair, lone surrogates, and no code point at all.
  std::u32string units = {'[', 0xfeff, 0xe9, 0xd83d, 0xde00, 0xdc00, 0xffffffff, 0xd800, '\n'};
  units.append(text.begin(), text.end());
  for (int form = 0; form < 8; ++form) {
    const std::string wide = widened(units, (form & 4) != 0 ? 4 : 2, form & 2, form & 1);
    EXPECT_EQ(VmConfig::parse(wide), VmConfig::parse(text)) << form;
  }
}

TEST(HotSpotImport, NamesUnsupportedCollectors) {
  for (const std::string jdk : {"unsupported/jdk17", "unsupported/jdk25"}) {
    EXPECT_TRUE(is_refused(fixture(jdk + "-Z.txt"), "ZGC is not supported"));
    EXPECT_TRUE(is_refused(fixture(jdk + "-Shenandoah.txt"), "Shenandoah is not supported"));
  }
  const std::string g1 = fixture("jdk17-G1.txt");
  EXPECT_TRUE(is_refused(edited(g1, "EpsilonGC = false", "EpsilonGC = true"), "Epsilon"));
  EXPECT_TRUE(is_refused(edited(g1, "G1GC = true", "G1GC = false"), "not supported"));
  EXPECT_TRUE(is_refused(edited(g1, "SerialGC = false", "SerialGC = true"), "more than one"));
  EXPECT_TRUE(is_refused(g1.substr(g1.find("openjdk version")), "-Djvmci.PrintConfig=true"));
}

TEST(HotSpotImport, NamesDamagedValues) {
  const std::string text = fixture("jdk17-G1.txt");
  for (const char* value : {"nine", "9[0xa]", "9[0x9", "265[0x109]", "-1"}) {
    const std::string damaged = edited(text, "shift = 9[0x9]", std::string("shift = ") + value);
    EXPECT_TRUE(is_refused(damaged, "cardtable_shift")) << value;
  }
  EXPECT_TRUE(is_refused(text + fixture("jdk17-Serial.txt"), "more than one JVM"));
}

TEST(HotSpotImport, AMissingKeyIsNamedOrMakesNoDifference) {
  for (const char* name : {"jdk17-G1.txt", "jdk25-G1-compact.txt"}) {
    const std::string text = fixture(name);
    const VmConfig clean = VmConfig::parse(text);
    std::istringstream lines(text);
    int needed = 0;
    for (std::string line; std::getline(lines, line);) {
      const std::string head = line.substr(0, std::min(line.find(" = "), line.find(" {")));
      const std::string without = edited(text, line + "\n", "");
      if (error_of([&] { EXPECT_EQ(VmConfig::parse(without), clean) << line; }) == "accepted") {
        continue;
      }
      EXPECT_TRUE(is_refused(without, head.substr(head.rfind(' ') + 1)));
      ++needed;
    }
    EXPECT_GT(needed, 40);
  }
}

TEST(HotSpotImport, RefusesEveryTruncationInsideALine) {
  const std::string text = fixture("jdk25-G1.txt");
  const std::size_t last_line = text.find("[vmconfig:intrinsic]");
  const std::size_t end = text.find('\n', last_line);
  for (std::size_t length = 16; length < end; length += length < last_line - 200 ? 41 : 1) {
    const bool is_line_end = text[length] == '\n' || text[length - 1] == '\n';
    if (is_line_end) continue;
    EXPECT_TRUE(is_refused(text.substr(0, length), "truncated")) << length;
  }
}

}  // namespace
}  // namespace weir
