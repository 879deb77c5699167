#include "tests/config/support.h"

namespace weir {
namespace {

std::string sample() { return fixture("format1.json"); }
std::string with_card_shift(const std::string& value) {
  return edited(sample(), "\"card_shift\": 10", "\"card_shift\": " + value);
}

// Never change format1.json: files that users have saved must stay readable.
TEST(ConfigJson, ReadsFormat1) {
  const auto entry = [](std::uint64_t n) { return Entry{Address(n << 12), n % 2 == 1}; };
  const VmSpec expected{
      .barrier = Barrier::kG1,
      .card_shift = 10,
      .card_table_base = Address() - 4096,
      .card_table_base_offset = 200,
      .dirty_card = 1,
      .clean_card = 254,
      .young_card = 4,
      .region_shift = 22,
      .heap_base = Address(0x8'0001'0000),
      .heap_bytes = 1 << 30,
      .tlab_top_offset = 104,
      .tlab_end_offset = 112,
      .poll_offset = -8,
      .satb_active_offset = 127,
      .satb_index_offset = 128,
      .satb_buffer_offset = 136,
      .card_queue_index_offset = 144,
      .card_queue_buffer_offset = 152,
      .frame_link_offset = 160,
      .anchor_sp_offset = 168,
      .anchor_pc_offset = 176,
      .result_offset = 192,
      .object_alignment = 16,
      .header_prototype = 5,
      .type_offset = 4,
      .type_bytes = 4,
      .type_bit_offset = 6,
      .type_shift = 3,
      .type_base = Address(0x7000'0000),
      .array_length_offset = 12,
      .array_length_bytes = 4,
      .refs = RefCodec::compressed(Address(0x8'0000'0000), 4),
      .layout_helper_offset = 12,
      .super_check_offset_offset = 20,
      .element_type_offset = 224,
      .secondary_supers_offset = 40,
      .secondary_cache_offset = 32,
      .secondary_length_offset = 4,
      .secondary_data_offset = 16,
      .entries = {entry(1), entry(2), entry(3), entry(4), entry(5), entry(6), entry(7), entry(8),
                  entry(9)},
  };
  EXPECT_EQ(VmConfig::parse(sample()), VmConfig(expected));
}

TEST(ConfigJson, WritesWhatItRead) { EXPECT_EQ(VmConfig::parse(sample()).to_json(), sample()); }

TEST(ConfigJson, HasUsesFloatingPointOnlyWhereItIsFalse) {
  const auto with = [](const std::string& value) {
    return edited(sample(), "\"thread_first\": false",
                  "\"thread_first\": false,\n      \"uses_floating_point\": " + value);
  };
  const VmConfig plain = VmConfig::parse(sample());
  const VmConfig promising = VmConfig::parse(with("false"));
  EXPECT_TRUE(plain->entries.card_queue_full.uses_floating_point);
  EXPECT_FALSE(promising->entries.card_queue_full.uses_floating_point);
  EXPECT_NE(promising.fingerprint(), plain.fingerprint());
  EXPECT_EQ(promising.to_json(), with("false"));
  EXPECT_EQ(VmConfig::parse(with("true")), plain);
  EXPECT_TRUE(is_refused(with("0"), "entries.card_queue_full.uses_floating_point:"));
}

TEST(ConfigJson, EncodingAndLineEndsMakeNoDifference) { expect_same_however_saved(sample()); }

TEST(ConfigJson, AWideCharacterIsNotTakenForItsLowByte) {
  const std::string text = with_card_shift("\"1#\"");
  std::u32string units(text.begin(), text.end());
  units[text.find('#')] = 0x100 + '0';
  EXPECT_TRUE(is_refused(widened(units, 2, false, true), "card_shift: '1?' is not a whole number"));
}

TEST(ConfigJson, KeysComeInAnyOrder) {
  std::string text = edited(sample(), "\"format\": 1,\n  \"barrier\": \"g1\",", "");
  text.insert(text.rfind('}'), R"(, "barrier": "g1", "format": 1)");
  EXPECT_EQ(VmConfig::parse(text), VmConfig::parse(sample()));
}

TEST(ConfigJson, NamesComeInAnyLetterCase) {
  const std::string text =
      edited(edited(sample(), "\"g1\"", "\"G1\""), "compressed", " ComPressed ");
  EXPECT_EQ(VmConfig::parse(text).to_json(), sample());
  EXPECT_EQ(parse_barrier("G1-Lean"), Barrier::kG1Lean);
  EXPECT_EQ(parse_ref_encoding("RAW"), RefEncoding::kRaw);
  // These differ from '-' and '1' in the bit that tells the cases of a letter apart.
  EXPECT_THROW(parse_barrier("g1\rlean"), Error);
  EXPECT_THROW(parse_barrier("g\x11"), Error);
}

TEST(ConfigJson, SkipsComments) {
  const VmConfig clean = VmConfig::parse(sample());
  for (const char* ten : {"/* 9 */ 10", "0xa/* a 5\" card */", "// 9, \"x\": 0x1\r10", "/*/ 9 */10",
                          "/* // */ 10", "// /* \\\n10", "/**/\"10\"// é\n"}) {
    EXPECT_EQ(VmConfig::parse(with_card_shift(ten)), clean) << ten;
  }
  EXPECT_EQ(VmConfig::parse(sample() + "// the end"), clean);
  // A mention of a JVM in a comment does not make the file a JVM's.
  const std::string titled = "// From JVMCI\n/* [old] */" + edited(sample(), "{", "{ // JVMCI\n");
  EXPECT_EQ(VmConfig::parse(titled), clean);
  expect_same_however_saved(titled);
}

TEST(ConfigJson, CommentsHideNoFault) {
  EXPECT_TRUE(is_refused("/* a\nb */\n" + with_card_shift("10,"), "line 6: not valid JSON"));
  EXPECT_TRUE(is_refused(with_card_shift("1/**/0"), "line 4: not valid JSON"));
  EXPECT_TRUE(is_refused(with_card_shift("\"10/*\\\"*/\""), "'10/*\"*/' is not a whole number"));
  EXPECT_TRUE(is_refused(with_card_shift("10 /* ten"), "line 4: the comment is never closed"));
  EXPECT_TRUE(is_refused("/* title\n" + sample(), "line 1: the comment is never closed"));
  EXPECT_TRUE(is_refused("// nothing\n", "empty"));
}

TEST(ConfigJson, AJvmsPrintoutHasNoComments) {
  const std::string printout = fixture("jdk25-G1.txt");
  EXPECT_EQ(VmConfig::parse("java -cp lib/*\n" + printout + "*/"), VmConfig::parse(printout));
}

TEST(ConfigJson, NumbersComeInHexOrDecimal) {
  const VmConfig clean = VmConfig::parse(sample());
  for (const char* ten : {"0xa", "0X0A", "\"0xA\"", "\"10\"", "\" 10 \"", "10.0", "1e1"}) {
    EXPECT_EQ(VmConfig::parse(with_card_shift(ten)), clean) << ten;
  }
  for (const char* base : {"-4096", "-0x1000", "\"-0x1000\"", "0xFFFFFFFFFFFFF000",
                           "18446744073709547520", "\"18446744073709547520\""}) {
    EXPECT_EQ(VmConfig::parse(edited(sample(), "\"0xfffffffffffff000\"", base)), clean) << base;
  }
}

TEST(ConfigJson, RefusesValuesThatDoNotFit) {
  for (const char* value :
       {"266", "-246", "9.5", "true", "null", "\"\"", "\"ten\"", "0x", "0xg", "\"--10\"", "[10]",
        "{}", "1e30", "1e999", "18446744073709551626", "ten"}) {
    EXPECT_TRUE(is_refused(with_card_shift(value), "card_shift")) << value;
  }
  // The first of these has been rounded by a tool that reads numbers as doubles.
  for (const char* value :
       {"1.8446744073709548e19", "0x10000000000000000", "-0x8000000000000001"}) {
    EXPECT_TRUE(is_refused(edited(sample(), "\"0xfffffffffffff000\"", value), "card_table_base:"));
  }
  EXPECT_TRUE(is_refused(edited(sample(), "\"g1\"", "\"G2\""), "barrier: unknown barrier 'G2'"));
  EXPECT_TRUE(is_refused(edited(sample(), "false", "0"), "entries.card_queue_full.thread_first:"));
  EXPECT_TRUE(is_refused(edited(sample(), ": 254", ": 1"), "dirty_card: 1 is also"));
}

TEST(ConfigJson, NamesMissingMisspeltAndRepeatedKeys) {
  const auto changed = [](const char* from, const char* to) { return edited(sample(), from, to); };
  EXPECT_TRUE(is_refused(changed("\"young_card\": 4,", ""), "young_card: missing"));
  EXPECT_TRUE(is_refused(changed("\"shift\": 4,", ""), "refs.shift: missing"));
  EXPECT_TRUE(is_refused(changed("card_shift", "card_shfit"),
                         "unknown field 'card_shfit'; did you mean 'card_shift'?"));
  EXPECT_TRUE(is_refused(changed("\"clone\"", "\"clon\""), "did you mean 'entries.clone'?"));
  EXPECT_TRUE(is_refused(changed("card_shift", "a\\n\\\"0x"), "unknown field 'a\\x0a\"0x'"));
  EXPECT_TRUE(is_refused(changed("card_shift", ""), "unknown field ''"));
  EXPECT_TRUE(is_refused(with_card_shift("10, \"card_shift\": 10"), "card_shift: is given twice"));
  EXPECT_TRUE(is_refused(with_card_shift("10, \"refs\": {}"), "refs: is given twice"));
  EXPECT_TRUE(is_refused(R"({"format": 1, "refs": "raw"})", "refs: must be an object"));
}

TEST(ConfigJson, ANewerFormatIsNamedBeforeItsUnknownKeys) {
  EXPECT_TRUE(is_refused(R"({"load_barrier": {"format": 1}, "format": 2})", "format 1, not 2"));
  EXPECT_TRUE(is_refused(edited(sample(), "\"format\": 1,", ""), "format: missing"));
}

TEST(ConfigJson, RefusesWhatIsNotOneObject) {
  EXPECT_TRUE(is_refused(" \n", "empty"));
  EXPECT_TRUE(is_refused("barrier = g1", "neither"));
  EXPECT_TRUE(is_refused("[" + sample() + "]", "must not be a list"));
  EXPECT_TRUE(is_refused(sample() + sample(), "line 89: not valid JSON"));
  EXPECT_TRUE(is_refused(sample() + '\0' + "more", "line 89: not valid JSON"));
  EXPECT_TRUE(is_refused(with_card_shift("10,"), "line 4: not valid JSON"));
  EXPECT_TRUE(is_refused("{\n\"format\": 1,\n// \"barrier\": \"g1\"\n}",
                         "line 2: not valid JSON: remove the comma"));
}

TEST(ConfigJson, RefusesEveryTruncation) {
  const std::string text = sample();
  for (std::size_t length = 1; length < text.size() - 1; length += 3) {
    EXPECT_TRUE(is_refused(text.substr(0, length), "truncated")) << length;
  }
}

TEST(ConfigJson, LimitsDepthAndSize) {
  const auto nested = [](std::size_t depth) {
    return with_card_shift(std::string(depth - 1, '[') + std::string(depth - 1, ']'));
  };
  EXPECT_TRUE(is_refused(nested(64), "card_shift: must not be a list"));
  EXPECT_TRUE(is_refused(nested(65), "deeper than 64"));
  EXPECT_TRUE(is_refused(std::string(100'000, '['), "deeper than 64"));
  EXPECT_TRUE(is_refused(sample() + std::string(16 << 20, ' '), "16 MiB"));
}

TEST(ConfigJson, LoadNamesTheFile) {
  EXPECT_EQ(VmConfig::load(WEIR_FIXTURES "/format1.json"), VmConfig::parse(sample()));
  EXPECT_EQ(error_of([] { VmConfig::load("absent.json"); }),
            "absent.json: cannot be read: No such file or directory");
  EXPECT_EQ(error_of([] { VmConfig::load("."); }), ".: cannot be read: Is a directory");
  EXPECT_EQ(error_of([] { VmConfig::load("/dev/zero"); }),
            "/dev/zero: larger than 16 MiB, which no configuration is");
}

}  // namespace
}  // namespace weir
