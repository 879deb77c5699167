#include <set>

#include "src/config/fields.h"
#include "tests/config/support.h"

namespace weir {
namespace {

TEST(VmConfig, DefaultsSuitEveryBarrierAndEncoding) {
  std::set<std::uint64_t> fingerprints;
  for (const char* barrier : {"card", "card-cond", "g1", "g1-lean"}) {
    for (const RefCodec refs :
         {RefCodec::raw(), RefCodec::compressed(), RefCodec::tagged(), RefCodec::nanbox(),
          RefCodec::tagged32(), RefCodec::nanbox47(1, 2), RefCodec::nanbox47(1, 3)}) {
      const VmConfig config({.barrier = parse_barrier(barrier), .refs = refs});
      EXPECT_EQ(name_of(config->barrier), barrier);
      EXPECT_EQ(parse_ref_encoding(name_of(refs.encoding)), refs.encoding);
      EXPECT_EQ(VmConfig::parse(config.to_json()), config);
      fingerprints.insert(config.fingerprint());
    }
  }
  EXPECT_EQ(fingerprints.size(), 28);
}

TEST(VmConfig, UnknownNamesListTheKnown) {
  EXPECT_EQ(error_of([] { parse_barrier("zgc"); }),
            "unknown barrier 'zgc'; choose card, card-cond, g1 or g1-lean");
  EXPECT_EQ(
      error_of([] { parse_ref_encoding("\x1b[2J"); }),
      "unknown reference encoding '\\x1b[2J'; choose raw, compressed, tagged, nanbox or tagged32");
}

// A member that for_each_field lacks would be missing from the fingerprint and from JSON.
TEST(VmConfig, TheFieldListCoversEveryByteThatMatters) {
  const VmSpec base = *VmConfig::parse(fixture("format1.json"));
  std::set<std::ptrdiff_t> listed;
  detail::for_each_field(base, [&](std::string_view path, const auto& field) {
    const auto first = static_cast<std::ptrdiff_t>(Address::of(&field) - Address::of(&base));
    for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{sizeof(field)}; ++i) {
      EXPECT_TRUE(listed.insert(first + i).second) << path << " is listed twice";
    }
  });
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{sizeof(VmSpec)}; ++i) {
    if (listed.contains(i)) continue;
    VmSpec changed = base;
    *(Address::of(&changed) + i).as<std::uint8_t>() ^= 1;
    EXPECT_TRUE(changed == base) << "byte " << i << " is not padding";
  }
}

TEST(VmConfig, FingerprintTellsSwappedAndAbsentFieldsApart) {
  const auto of = [](const VmSpec& spec) { return VmConfig(spec).fingerprint(); };
  EXPECT_EQ(of({}), of({}));
  EXPECT_NE(of({}), of({.tlab_top_offset = 8, .tlab_end_offset = 0}));
  EXPECT_NE(of({.tlab_top_offset = 64}), of({.tlab_top_offset = 64, .result_offset = 0}));
  EXPECT_NE(of({}), of({.entries = {.clone = {.thread_first = false}}}));
  EXPECT_NE(of({}), of({.card_table_base = Address(1ULL << 63)}));
}

TEST(VmConfig, NamesTheFieldAtFault) {
  constexpr Barrier kG1 = Barrier::kG1;
  const Address high(1ULL << 40);
  const std::vector<std::pair<const char*, VmSpec>> cases = {
      {"barrier", {.barrier = static_cast<Barrier>(4)}},
      {"card_shift", {.card_shift = 3}},
      {"card_shift", {.card_shift = 17}},
      {"region_shift", {.region_shift = 8}},
      {"secondary_cache_offset", {.secondary_cache_offset = -8}},
      {"region_shift", {.region_shift = 41}},
      {"dirty_card", {.dirty_card = 0xff}},
      {"young_card", {.barrier = kG1, .young_card = 0}},
      {"young_card", {.barrier = Barrier::kG1Lean, .young_card = 0xff}},
      {"tlab_end_offset", {.tlab_end_offset = 0}},
      {"tlab_top_offset", {.tlab_top_offset = 100}},
      {"tlab_top_offset", {.tlab_top_offset = INT32_MAX - 7}},
      {"poll_offset", {.poll_offset = 12}},
      {"satb_active_offset", {.barrier = kG1, .satb_active_offset = 23}},
      {"satb_buffer_offset", {.barrier = Barrier::kG1Lean, .satb_buffer_offset = 32}},
      {"card_queue_index_offset", {.barrier = kG1, .card_queue_index_offset = 40}},
      {"card_queue_buffer_offset", {.barrier = kG1, .card_queue_buffer_offset = 48}},
      {"card_table_base_offset", {.card_table_base_offset = 8}},
      {"frame_link_offset", {.frame_link_offset = 16}},
      {"anchor_pc_offset", {.anchor_sp_offset = 64, .anchor_pc_offset = 64}},
      {"result_offset", {.anchor_fp_offset = 64, .result_offset = 64}},
      {"object_alignment", {.object_alignment = 4}},
      {"object_alignment", {.object_alignment = 24}},
      {"type_bytes", {.type_bytes = 2}},
      {"type_offset", {.type_offset = 2}},
      {"type_bit_offset", {.type_bit_offset = 32}},
      {"type_shift", {.type_shift = 33}},
      {"array_length_bytes", {.array_length_bytes = 0}},
      {"array_length_offset", {.type_offset = 12}},
      {"array_length_offset", {.array_length_offset = 248}},
      {"header_prototype", {.header_prototype = 1ULL << 31}},
      {"header_prototype",
       {.header_prototype = 1ULL << 32, .array_length_offset = 4, .array_length_bytes = 4}},
      {"refs.encoding", {.refs = {.encoding = static_cast<RefEncoding>(5)}}},
      {"refs.shift", {.refs = {.shift = 3}}},
      {"refs.shift", {.refs = RefCodec::compressed({}, 4)}},
      {"refs.base", {.refs = {.base = high}}},
      {"refs.base", {.refs = RefCodec::compressed(Address(4))}},
      {"refs.base", {.heap_bytes = 8, .refs = RefCodec::compressed(high)}},
      {"refs.tag_mask", {.refs = {.tag_mask = 1}}},
      {"refs.tag_mask", {.refs = RefCodec::tagged(0, 0)}},
      {"refs.tag_mask", {.refs = RefCodec::tagged(8, 8)}},
      {"refs.tag_mask", {.refs = RefCodec::nanbox(0xfffd'0000'0000'0000, 0)}},
      {"refs.tag_mask", {.refs = RefCodec::nanbox(0xffff'c000'0000'0000, 0)}},
      {"refs.base", {.refs = RefCodec::tagged32(1, 1, Address(1 << 30))}},
      {"refs.tag_range", {.refs = {.tag_range = 8}}},
      {"heap_bytes", {.heap_bytes = (1ULL << 47) + 1, .refs = RefCodec::nanbox47(1, 2)}},
      {"heap_bytes", {.heap_bytes = (1ULL << 32) + 1, .refs = RefCodec::tagged32()}},
      {"refs.tag_bits", {.refs = RefCodec::tagged(1, 2)}},
      {"refs.address_mask", {.refs = {.encoding = RefEncoding::kTagged, .tag_mask = 1}}},
      {"heap_base", {.heap_base = Address(4), .heap_bytes = 8}},
      {"heap_bytes", {.heap_base = high, .heap_bytes = UINT64_MAX}},
      {"heap_bytes", {.heap_bytes = (32ULL << 30) + 1, .refs = RefCodec::compressed()}},
      {"heap_bytes", {.heap_bytes = (1ULL << 48) + 1, .refs = RefCodec::nanbox()}},
      {"super_check_offset_offset", {.layout_helper_offset = 4}},
      {"secondary_cache_offset", {.secondary_cache_offset = 16}},
      {"secondary_data_offset", {.secondary_data_offset = 0}},
      {"secondary_length_offset", {.secondary_length_offset = 16}},
  };
  for (const auto& test : cases) {
    const std::string message = error_of([&] { return VmConfig(test.second); });
    EXPECT_EQ(message.substr(0, message.find(':')), test.first) << message;
  }
}

TEST(VmConfig, AcceptsTheEdges) {
  const std::vector<VmSpec> cases = {
      {.card_shift = 4, .region_shift = 4},
      {.card_shift = 16, .region_shift = 40},
      {.barrier = Barrier::kG1, .satb_active_offset = 4095},
      {.tlab_top_offset = -8},
      {.tlab_top_offset = 32},  // the SATB index, which `card` does not use
      {.barrier = Barrier::kG1Lean, .tlab_top_offset = 48},
      {.header_prototype = 1ULL << 41, .type_bytes = 8, .type_bit_offset = 42},
      {.heap_bytes = 32ULL << 30, .refs = RefCodec::compressed()},
      {.heap_bytes = 1ULL << 48, .refs = RefCodec::nanbox()},
      {.refs = RefCodec::tagged(1, 0)},
  };
  for (const VmSpec& spec : cases) EXPECT_EQ(error_of([&] { return VmConfig(spec); }), "accepted");
}

}  // namespace
}  // namespace weir
