#include "tests/model/scenario.h"

#include <algorithm>
#include <array>

#include "tests/model/encodings.h"
#include "weir/detail/message.h"

namespace weir::test {

Scenario draw_scenario(Collector collector, Barrier barrier, RefEncoding refs, std::uint64_t seed) {
  // Each configuration has its own programs.
  Random random(seed << 8 | static_cast<unsigned>(collector) << 4 |
                static_cast<unsigned>(barrier) << 2 | static_cast<unsigned>(refs));
  Scenario scenario{.seed = random.next(), .steps = 6000};

  HeapOptions& heap = scenario.heap;
  heap.collector = collector;
  heap.barrier = barrier;
  heap.refs = refs;
  heap.workers = 1 + seed % 2;
  heap.manual_marking = collector == Collector::kLowPause && seed / 2 % 2 == 0;
  heap.region_bytes = std::uint64_t{16} << 10 << random.below(2);
  heap.max_bytes = heap.region_bytes << (9 + random.below(2));
  heap.min_bytes = heap.region_bytes << (3 + random.below(6));
  if (!random.one_in(3)) heap.young_bytes = heap.region_bytes << random.below(3);
  if (!random.one_in(4)) heap.tenure_age = random.below(4);
  heap.huge_pages = false;
  heap.fixed_mappings = random.one_in(2);
  heap.verify = true;

  heap.stress.poison = !random.one_in(4);
  heap.stress.always_move = random.one_in(3);
  if (random.one_in(4)) heap.stress.copy_limit_objects = random.below(60);
  if (random.one_in(4)) heap.stress.work_stack_entries = 2 + random.below(16);
  if (random.one_in(8)) {
    heap.stress.collect_every = 1 + random.below(8);
    scenario.steps = 250 * heap.stress.collect_every;
  } else if (random.one_in(4)) {
    // With its own choice of sizes and ages, the collector also promotes regions untraced.
    scenario.is_crowded = true;
    scenario.steps = 3000;
    heap.max_bytes = 3 << 20;
    heap.min_bytes = std::min(heap.min_bytes, heap.max_bytes);
    // Copy space runs out by itself here, and evacuating every full region would only be slow.
    heap.stress.copy_limit_objects.reset();
    heap.stress.always_move &= collector == Collector::kThroughput;
    heap.young_bytes = random.one_in(2) ? 0 : 512 << 10;
    heap.tenure_age.reset();
  }

  scenario.code = {.xbyak = random.one_in(2),
                   .force_slow_paths = random.one_in(6),
                   .check_facts = random.one_in(2)};
  scenario.watches_objects = random.one_in(5);
  if (random.one_in(2)) heap.stress.promote_every = 1 + random.below(3);
  // Pauses then leave cards pending, and allocation has to wait for room.
  if (collector == Collector::kLowPause && !heap.manual_marking && random.one_in(2))
    heap.pause_target = std::chrono::microseconds(10 << random.below(5));
  return scenario;
}

Scenario twisted(Scenario scenario, Twist twist) {
  Random random(scenario.seed ^ static_cast<unsigned>(twist));
  scenario.seed = random.next();
  scenario.steps /= 2;
  scenario.plants_words = twist != Twist::kByPage;
  scenario.heap.conservative_stacks = twist == Twist::kStackWords;
  scenario.is_by_page = twist == Twist::kByPage || random.one_in(2);
  scenario.watches_objects |= random.one_in(4);
  // Only a region of many pages has anchors, or is worth clearing.
  if (!scenario.is_crowded) scenario.heap.region_bytes <<= random.below(3);
  return scenario;
}

Scenario with_tags_in_turn(Scenario scenario, std::uint64_t turn) {
  constexpr std::array kLowTags = {RefCodec::tagged(), RefCodec::tagged32()};
  constexpr std::array kHighTags = {RefCodec::nanbox(), kTagRange, kBarePointers};
  HeapOptions& heap = scenario.heap;
  if (heap.refs < RefEncoding::kTagged) return scenario;
  heap.tags = heap.refs == RefEncoding::kTagged ? kLowTags[turn % kLowTags.size()]
                                                : kHighTags[turn % kHighTags.size()];
  heap.refs = heap.tags->encoding;
  if (scenario.seed % 4 != 0) heap.cleared_weak = lookalike(*heap.tags, Address(0x7118));
  return scenario;
}

std::string describe(const Scenario& scenario) {
  const HeapOptions& heap = scenario.heap;
  const StressOptions& stress = heap.stress;
  std::string text = detail::concat(heap.workers, " workers, regions of ", heap.region_bytes >> 10,
                                    " KiB, ", heap.min_bytes >> 10, " to ", heap.max_bytes >> 10,
                                    " KiB, young ", heap.young_bytes >> 10, " KiB");
  const auto add = [&](bool holds, const auto&... pieces) {
    if (holds) text += detail::concat(", ", pieces...);
  };
  add(heap.refs == RefEncoding::kTagged32,
      heap.fixed_mappings ? "tagged32" : "tagged32 with a base");
  add(heap.tags == kTagRange, "a range of tags");
  add(heap.tags == kBarePointers, "bare pointers");
  add(heap.cleared_weak != Value(), "cleared to ", detail::hex(heap.cleared_weak.bits()));
  add(heap.manual_marking, "manual marking");
  add(heap.pause_target != HeapOptions().pause_target, "a target of ", heap.pause_target.count(),
      " us");
  add(heap.tenure_age.has_value(), "tenure age ", heap.tenure_age.value_or(0));
  add(stress.poison, "poison");
  add(stress.always_move, "always move");
  add(stress.copy_limit_objects.has_value(), "copy limit ", stress.copy_limit_objects.value_or(0));
  add(stress.work_stack_entries.has_value(), "work stack ", stress.work_stack_entries.value_or(0));
  add(stress.promote_every != 0, "promote every ", stress.promote_every);
  add(stress.collect_every != 0, "collect every ", stress.collect_every);
  add(scenario.is_crowded, "crowded");
  add(scenario.plants_words, heap.conservative_stacks ? "words on the stack" : "named words");
  add(scenario.is_by_page, "by page");
  add(scenario.code.xbyak, "xbyak");
  add(scenario.code.force_slow_paths, "slow paths");
  add(scenario.code.check_facts, "checked facts");
  add(scenario.watches_objects, "listener");
  return text;
}

}  // namespace weir::test
