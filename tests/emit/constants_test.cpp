// Each constant of a config, changed alone, changes the code, and the code still does what the
// interpreter path does.

#include <set>
#include <sstream>

#include "tests/emit/support.h"
#include "verify/report/describe_specimen.h"

namespace weir::testing {
namespace {

struct Variation {
  const char* name;
  Recipe recipe;  // one that folds the constant
  void (*change)(VmSpec&);
  Barrier barrier = Barrier::kG1;
  RefCodec refs = RefCodec::raw();
};

#define CHANGE(recipe, field, value, ...)                                         \
  Variation {                                                                     \
    #field, Recipe::recipe, [](VmSpec& spec) { spec.field = value; }, __VA_ARGS__ \
  }

constexpr RefCodec kCompressed = RefCodec::compressed(Address(0x3000'0000), 3);

const Variation kVariations[] = {
    CHANGE(kStore, barrier, Barrier::kCardCond),
    CHANGE(kStore, card_shift, 7),
    CHANGE(kStore, card_table_base, Address(0x100'0000)),
    CHANGE(kStore, card_table_base_offset, 72),
    CHANGE(kStore, dirty_card, 0x80),
    CHANGE(kStore, clean_card, 1, Barrier::kG1Lean),
    CHANGE(kStore, young_card, 4),
    CHANGE(kStore, region_shift, 22),
    CHANGE(kStore, heap_base, Address(0x5000'0000)),
    CHANGE(kStore, heap_bytes, 32 << 20),
    CHANGE(kAllocate, tlab_top_offset, 264),
    CHANGE(kAllocate, tlab_end_offset, 280),
    CHANGE(kPoll, poll_offset, 296),
    CHANGE(kStore, satb_active_offset, 73),
    CHANGE(kStore, satb_index_offset, 80),
    CHANGE(kLoadWeak, satb_buffer_offset, 80),
    CHANGE(kStore, card_queue_index_offset, 80),
    CHANGE(kCopySlots, card_queue_buffer_offset, 80),
    CHANGE(kAllocate, frame_link_offset, 80),
    CHANGE(kAllocate, anchor_sp_offset, 80),
    CHANGE(kAllocate, anchor_pc_offset, 80),
    CHANGE(kPoll, anchor_fp_offset, 80),
    CHANGE(kAllocateArray, result_offset, 80),
    CHANGE(kAllocateArray, object_alignment, 32),
    CHANGE(kAllocate, header_prototype, 1ULL << 40),
    CHANGE(kLoadType, type_offset, 4),
    CHANGE(kLoadType, type_bytes, 8),
    CHANGE(kLoadType, type_bit_offset, 2),
    CHANGE(kLoadType, type_shift, 3),
    CHANGE(kLoadType, type_base, Address(0x1000)),
    CHANGE(kAllocateArray, array_length_offset, 16),
    CHANGE(kObjectSize, array_length_bytes, 4),
    CHANGE(kLoad, refs.encoding, RefEncoding::kCompressed),
    CHANGE(kLoad, refs.shift, 2, Barrier::kG1, kCompressed),
    CHANGE(kStore, refs.base, Address(0x2000'0000), Barrier::kG1, kCompressed),
    CHANGE(kStore, refs.tag_mask, 3, Barrier::kG1, RefCodec::tagged()),
    CHANGE(kIsRef, refs.tag_bits, 0, Barrier::kG1, RefCodec::tagged()),
    // The address mask follows from the encoding.
    CHANGE(kUnbox, refs, RefCodec::nanbox(), Barrier::kG1, RefCodec::tagged()),
    CHANGE(kObjectSize, layout_helper_offset, 100),
    CHANGE(kIsSubtype, super_check_offset_offset, 100),
    CHANGE(kCanStore, element_type_offset, 104),
    CHANGE(kIsSubtype, secondary_supers_offset, 104),
    CHANGE(kIsSubtype, secondary_cache_offset, 104),
    CHANGE(kIsSubtype, secondary_length_offset, 4),
    CHANGE(kIsSubtype, secondary_data_offset, 16),
    CHANGE(kStore, entries.satb_queue_full.address, Address(0x1234'5678)),
    CHANGE(kStore, entries.satb_queue_full.thread_first, false),
    CHANGE(kStore, entries.card_queue_full.thread_first, false),
    CHANGE(kObjectSize, entries.object_size.thread_first, false),
    CHANGE(kObjectSize, entries.object_size.address, Address()),
    CHANGE(kStoreRelease, entries.is_fresh.thread_first, false),
    CHANGE(kStore, entries.fail.thread_first, false),
    CHANGE(kStore, entries.fail.address, Address()),
    CHANGE(kAllocate, entries.allocate_instance.thread_first, false),
    CHANGE(kAllocateArray, entries.allocate_array.thread_first, false),
    CHANGE(kClone, entries.clone.thread_first, false),
    CHANGE(kPoll, entries.safepoint.address, Address(0x1234'5678)),
};

// The facts are checked, since only that reads the heap's bounds and two of the entries.
Specimen specimen_for(const Variation& variation, TypeInfo type, Isa isa, Assembler assembler) {
  Specimen specimen = Specimen::of(stub_of(variation.recipe, type), isa, assembler);
  specimen.options.check_facts = true;
  if (variation.recipe == Recipe::kStoreRelease) specimen.stub.facts = kFresh;
  return specimen;
}

std::pair<VmConfig, VmConfig> before_and_after(const Variation& variation) {
  VmSpec spec = spec_of(variation.barrier, variation.refs);
  const VmConfig before(spec);
  variation.change(spec);
  return {before, VmConfig(spec)};
}

TEST(Constants, EachChangesTheCodeOfEveryBackEnd) {
  for (const Variation& variation : kVariations) {
    const auto [before, after] = before_and_after(variation);
    for (const Isa isa : kIsas) {
      for (const Assembler assembler : assemblers_for(isa)) {
        const Specimen specimen = specimen_for(variation, {Address(0x8000)}, isa, assembler);
        EXPECT_NE(emit_sample(before, specimen).bytes, emit_sample(after, specimen).bytes)
            << variation.name << " in " << describe(specimen);
      }
    }
  }
}

TEST(Constants, ChangedCodeMatchesTheInterpreterPath) {
  for (const Variation& variation : kVariations) {
    SCOPED_TRACE(variation.name);
    Checker checker(before_and_after(variation).second);
    for (const Assembler assembler : assemblers_for(kHostIsa)) {
      EXPECT_PASSES(checker.check(specimen_for(variation, checker.type({}), kHostIsa, assembler),
                                  {.cases = 200}));
    }
  }
}

// The name of each line of the JSON that holds a value, and that line.
std::vector<std::pair<std::string, std::string>> fields_of(const VmConfig& config) {
  std::vector<std::pair<std::string, std::string>> fields;
  std::istringstream json(config.to_json());
  for (std::string line; std::getline(json, line);) {
    const std::size_t colon = line.find("\":");
    if (colon == std::string::npos || line.ends_with('{')) continue;
    const std::size_t start = line.find('"') + 1;
    fields.emplace_back(line.substr(start, colon - start), line);
  }
  return fields;
}

TEST(Constants, NoFieldIsLeftOut) {
  std::set<std::string> unchanged;
  for (const auto& [name, line] : fields_of(VmConfig(spec_of(Barrier::kG1))))
    unchanged.insert(name);
  for (const Variation& variation : kVariations) {
    const auto [before, after] = before_and_after(variation);
    const auto old_fields = fields_of(before);
    for (const auto& field : fields_of(after)) {
      if (std::ranges::count(old_fields, field) == 0) unchanged.erase(field.first);
    }
  }
  EXPECT_EQ(unchanged, std::set<std::string>{"format"});
}

}  // namespace
}  // namespace weir::testing
