// A walk takes a quicker way through sites that it has met before, which only a deep stack shows.
#include <random>
#include <set>

#include "src/runtime/runtime.h"
#include "tests/frames/fixture.h"

namespace weir::test {
namespace {

// A recursion through functions of random shapes. Each frame holds cells with its depth.
class DeepWalk : public AssemblerTest {
 public:
  static constexpr std::uint64_t kDepth = 3000;

  DeepWalk() { self = this; }

  void recurse(std::uint32_t function_count, std::uint64_t seed) {
    random_.seed(seed);
    const Label entry = gc.new_label();
    gc.bind(entry);
    std::vector<Label> labels;
    labels.reserve(function_count);
    for (std::uint32_t i = 0; i < function_count; ++i) labels.push_back(gc.new_label());
    begin("entry", {kShared});
    ops.move(kShared, 0);
    call(labels[0]);
    end();
    for (std::uint32_t i = 0; i < function_count; ++i) {
      gc.bind(labels[i]);
      emit_function(labels[(i + 1) % function_count],
                    labels[(i + 1 + random_() % 2) % function_count]);
    }
    const Code code = load(gc);
    run<void>(code, kDepth);
    EXPECT_EQ(checked_count_, kDepth + 1);
  }

  std::function<void()> at_bottom;
  std::vector<Ref*> stack_slots;  // of each frame, from the oldest

 private:
  // It holds a reference or null in every frame, so a function may list it without spilling it.
  static constexpr Reg kShared = kSaved[0];
  static constexpr std::int32_t kDepthOffset = 0;
  static constexpr std::int32_t kCellOffset = 8;
  static constexpr std::int32_t kDerivedOffset = 16;

  // (thread, depth)
  void emit_function(Label odd_callee, Label even_callee) {
    const Reg holder = kSaved[random_() % kSaved.size()];
    const bool has_derived = random_() % 5 == 0;
    RegSet spills{holder};
    for (const Reg reg : kSaved) spills.add(reg != kShared && random_() % 2 == 0 ? reg : Reg());
    begin("recursive", spills, 32 + 16 * static_cast<std::uint32_t>(random_() % 3));
    for (const Reg reg : kSaved) {
      if (spills.contains(reg)) ops.move(reg, reg == holder ? 0 : 0x1234'5678);
    }
    ops.store({kSp, kDepthOffset}, kArgument[1]);
    ops.store({kSp, kCellOffset}, 0);
    Safepoint live{.live_refs = {holder, Location::stack(kCellOffset)}};
    if (holder != kShared && random_() % 2 == 0) live.live_refs.emplace_back(kShared);

    ops.address(kArgument[2], {kSp, kCellOffset});
    call_runtime(descend, live);
    ops.move(holder, kResult);
    if (has_derived) {
      ops.add(kResult, holder, 8);
      ops.store({kSp, kDerivedOffset}, kResult);
      live.derived.push_back({Location::stack(kDerivedOffset), holder});
    }

    const Label bottom = gc.new_label();
    const Label even = gc.new_label();
    const Label back = gc.new_label();
    ops.branch(load_depth(), Cond::kEqual, 0, bottom);
    ops.add(kArgument[1], kArgument[1], -1);
    ops.bit_and(kResult, kArgument[1], 4);
    ops.branch(kResult, Cond::kEqual, 0, even);
    call(odd_callee, live);
    ops.jump(back);
    gc.bind(even);
    call(even_callee, live);
    ops.jump(back);
    gc.bind(bottom);
    call_runtime(reach_bottom, live);

    gc.bind(back);
    ops.move(kArgument[0], holder);
    load_depth();
    ops.load(kArgument[2], {kSp, kCellOffset});
    has_derived ? ops.load(kArgument[3], {kSp, kDerivedOffset}) : ops.add(kArgument[3], holder, 8);
    gc.call_leaf(Address::of(check));
    end();
  }
  Reg load_depth() {
    ops.load(kArgument[1], {kSp, kDepthOffset});
    return kArgument[1];
  }

  // Collections on the way leave old frames below young ones.
  static Ref descend(Thread /*thread*/, std::uint64_t depth, Ref* slot) {
    if (depth % 400 == 100) self->heap.collect_young();
    self->stack_slots.push_back(slot);
    *slot = self->make_cell(depth);
    return self->make_cell(depth);
  }
  static void reach_bottom(Thread /*thread*/) { self->at_bottom(); }
  static void check(Ref held, std::uint64_t depth, Ref stored, std::uint64_t derived) {
    self->checked_count_ += self->number_of(held) == depth && self->number_of(stored) == depth &&
                            derived == held.address().bits() + 8;
  }

  static inline DeepWalk* self = nullptr;
  std::mt19937_64 random_;
  std::uint64_t checked_count_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, DeepWalk, testing::ValuesIn(settings_for({Tool::kAsmjit})),
                         setting_name);

TEST_P(DeepWalk, UpdatesEveryFrameOfAnyShape) {
  at_bottom = [&] {
    heap.collect_young();
    heap.collect();
    heap.collect_young();
  };
  recurse(24, static_cast<std::uint64_t>(GetParam().refs));
}

TEST_P(DeepWalk, GoesOnWhenThereAreMoreSitesThanItKeeps) {
  at_bottom = [&] { heap.collect(); };
  recurse(400, 1);
}

TEST_P(DeepWalk, FindsANewObjectThatWasWrittenIntoAnOldFrame) {
  at_bottom = [&] {
    heap.collect();
    heap.collect_young();
    for (std::size_t i = 0; i < stack_slots.size(); i += 97)
      *stack_slots[i] = make_cell(kDepth - i);
    heap.collect_young();
  };
  recurse(5, 10 + static_cast<std::uint64_t>(GetParam().refs));
}

// A compaction would move a word twice if it were shown twice.
TEST_P(DeepWalk, ShowsEachWordOnce) {
  std::multiset<Address> shown;
  at_bottom = [&] {
    detail::Pause pause = heap.runtime().pause();
    heap.runtime().roots.for_each(
        pause, [&](const detail::RootGroup&, Slot slot, Ref) { shown.insert(slot.address); });
  };
  recurse(24, 20 + static_cast<std::uint64_t>(GetParam().refs));
  EXPECT_EQ(shown.size(), 2 * (kDepth + 1));
  EXPECT_EQ(std::set(shown.begin(), shown.end()).size(), shown.size());
}

TEST_P(DeepWalk, LooksUpFewSitesHoweverManyFramesThereAre) {
  at_bottom = [&] { heap.collect_young(); };
  recurse(7, 2);
  const detail::RootWork& work = heap.runtime().roots.last_work;
  EXPECT_EQ(work.frames, kDepth + 2);
  EXPECT_LT(work.site_lookups, 100U);
}

}  // namespace
}  // namespace weir::test
