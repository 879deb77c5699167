// A timed loop must take the path that it is named after.
#include <gtest/gtest.h>

#include <algorithm>

#include "tools/costs/cases.h"

namespace weir::costs {
namespace {

VmSpec spec_with_entries(Barrier barrier, RefCodec refs = {}) {
  const Entry any{Address(0x1000)};
  return {
      .barrier = barrier, .refs = refs, .entries = {any, any, any, any, any, any, any, any, any}};
}

std::uint64_t run_case(Rig& rig, std::string_view name, std::uint64_t laps = 1) {
  const std::vector<Case> cases = cases_of(rig);
  const Case& timed = *std::ranges::find(cases, name, &Case::name);
  const EmittedLoop loop(rig, timed);
  rig.prepare(timed.path);
  return loop.run(laps);
}

TEST(TimedLoops, StoresTakeTheirPaths) {
  struct Expected {
    const char* name;
    std::uint64_t logged, enqueued;
    std::uint8_t card;
  };
  Rig rig(spec_with_entries(Barrier::kG1));
  const VmSpec& vm = *rig.config();
  const auto index_at = [&](std::int32_t offset) {
    return *(rig.thread().address() + offset).as<std::uint64_t>();
  };
  rig.prepare(Path::kCardYoung);
  const std::uint64_t empty = index_at(vm.satb_index_offset);

  for (const Expected& expected : {Expected{"store/same_region", 0, 0, vm.clean_card},
                                   Expected{"store/null", 0, 0, vm.clean_card},
                                   Expected{"store/card_young", 0, 0, vm.young_card},
                                   Expected{"store/card_dirty", 0, 0, vm.dirty_card},
                                   Expected{"store/card_clean", 0, kUnroll, vm.clean_card},
                                   Expected{"store/marking", kUnroll, 0, vm.young_card},
                                   Expected{"store/queue_full", empty / 8, 0, vm.young_card}}) {
    SCOPED_TRACE(expected.name);
    run_case(rig, expected.name);
    EXPECT_EQ(index_at(vm.satb_index_offset), empty - 8 * expected.logged);
    EXPECT_EQ(index_at(vm.card_queue_index_offset), empty - 8 * expected.enqueued);
    EXPECT_EQ(*rig.first_card().as<std::uint8_t>(), expected.card);
  }
}

TEST(TimedLoops, GiveTheRightResultsWhereverTheConfigPoints) {
  VmSpec unmappable = spec_with_entries(Barrier::kCard, RefCodec::compressed(Address(1ULL << 62)));
  unmappable.card_table_base = Address(1ULL << 63);
  unmappable.type_base = Address(1ULL << 61);
  for (const VmSpec& spec : {spec_with_entries(Barrier::kG1Lean, RefCodec::nanbox()), unmappable}) {
    Rig rig(spec);
    EXPECT_EQ(run_case(rig, "load"), rig.config()->refs.box(rig.instance()).bits());
    EXPECT_EQ(run_case(rig, "size"), 24U);
    EXPECT_EQ(run_case(rig, "subtype/display"), 1U);
    EXPECT_EQ(run_case(rig, "subtype/cached"), 1U);
    EXPECT_EQ(run_case(rig, "subtype/scan"), 0U);
    EXPECT_EQ(run_case(rig, "store-check"), 1U);
    EXPECT_EQ(run_case(rig, "is-cached"), 1U);
    EXPECT_EQ(run_case(rig, "load-weak-constant"), run_case(rig, "load"));
    const Ref last{Address(run_case(rig, "alloc", 5000))};  // through several TLABs
    EXPECT_EQ(rig.interpreter().load_type(last), rig.instance_type().descriptor);
  }
}

}  // namespace
}  // namespace weir::costs
