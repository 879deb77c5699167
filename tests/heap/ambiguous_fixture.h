// A heap with a range of ambiguous words, and a way to see what becomes of an object.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <memory>
#include <vector>

#include "tests/heap/world.h"

namespace weir::test {

// Follows an object, and keeps it neither alive nor in place.
class Watch {
 public:
  Watch(Heap& heap, Ref object)
      : place_(std::make_unique<Place>(object, object)),
        table_(heap.add_weak_table([place = place_.get()](const WeakSweep& sweep) {
          if (place->now) place->now = sweep.survivor(place->now);
        })) {}

  Ref ref() const { return place_->now; }
  bool is_dead() const { return !place_->now; }
  bool is_in_place() const { return place_->now == place_->first; }
  bool has_moved() const { return !is_dead() && !is_in_place(); }

 private:
  struct Place {
    Ref first;
    Ref now;
  };
  std::unique_ptr<Place> place_;  // off the stack
  Registration table_;
};

class RangeWorld : public World {
 public:
  using World::World;

  Address end_of(Ref object) const { return object.address() + heap.size_of(object); }
  // As a slot would hold it, with every spare tag bit set.
  std::uint64_t encoded(Address target) const {
    const RefCodec& codec = mutator.codec();
    const std::uint64_t tag = codec.has_tags() ? ~(codec.address_mask | codec.tag_mask) : 0;
    return codec.encode(codec.box(Ref(target), tag));
  }
  // Every kind of collection that the heap has.
  void collect_all_ways() {
    heap.collect_young();
    if (heap.options().collector == Collector::kLowPause) {
      heap.start_marking();
      heap.finish_marking();
      heap.collect_young();
    }
    heap.collect();
    heap.shrink();
  }

  std::array<std::uint64_t, 4> words{};
  Registration range = heap.add_ambiguous_roots("words", Address::of(&words), sizeof words);
};

// Each collector with each encoding.
inline std::vector<HeapOptions> ambiguous_setups() {
  std::vector<HeapOptions> setups = all_setups(stepped());
  std::erase_if(setups, [](const HeapOptions& setup) {
    return setup.barrier != (setup.manual_marking ? Barrier::kG1Lean : Barrier::kCard);
  });
  return setups;
}

class Ambiguous : public ::testing::TestWithParam<HeapOptions> {
 protected:
  static HeapOptions moving() {
    HeapOptions options = GetParam();
    options.stress.always_move = true;
    return options;
  }
  static HeapOptions conservative() {
    HeapOptions options = moving();
    options.conservative_stacks = true;
    return options;
  }

  // A node with a child, for as long as the word that `word_for(world, node)` gives is there.
  static void expect_held_by(const auto& word_for) {
    for (const HeapOptions& options : {GetParam(), moving()}) {
      RangeWorld world(options);
      world.make_garbage(20 * kKiB);
      const Ref child = world.make(2);
      world.make(0);
      const Watch held(world.heap, world.make(1));
      world.mutator.store(held.ref(), world.left, child);
      world.words[1] = word_for(world, held.ref());
      world.collect_all_ways();
      ASSERT_TRUE(held.is_in_place());
      EXPECT_EQ(world.sum(held.ref()), 3);

      world.words[1] = 0;
      world.heap.collect();
      EXPECT_EQ(world.count(world.node), 0);
    }
  }
};

}  // namespace weir::test
