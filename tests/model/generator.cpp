// Draws a program, running it on a plain graph as it goes.
#include <algorithm>
#include <array>
#include <optional>

#include "tests/model/scenario.h"

namespace weir::test {
namespace {

class Generator {
 public:
  explicit Generator(const Scenario& scenario)
      : random_(scenario.seed),
        has_tags_(scenario.heap.refs >= RefEncoding::kTagged),
        can_mark_(scenario.heap.collector == Collector::kLowPause),
        can_sweep_(scenario.heap.manual_marking),
        is_crowded_(scenario.is_crowded),
        plants_words_(scenario.plants_words),
        region_bytes_(static_cast<std::uint32_t>(scenario.heap.region_bytes)) {}

  Program run(std::uint32_t steps) {
    add({Action::kAllocate, {kRoots, 0}, {}, {}, {}, kLimboLength, Shape::kRefs});
    add({Action::kAllocate, {kRoots, 1}, {}, {}, {}, 16U << random_.below(5), Shape::kRefs});

    // Each program has its own mix, and some lack a kind of step altogether.
    struct Choice {
      void (Generator::*draw)();
      std::uint32_t weight;
    };
    std::array<Choice, 14> choices{{{&Generator::allocate, 300},
                                    {&Generator::store, 100},
                                    {&Generator::move, 100},
                                    {&Generator::load, 20},
                                    {&Generator::bulk, 30},
                                    {&Generator::use_tail, 20},
                                    {&Generator::shorten, 20},
                                    {&Generator::make_weak, 30},
                                    {&Generator::use_weak, 50},
                                    {&Generator::pin, 6},
                                    {&Generator::annotate, 20},
                                    {&Generator::pass_time, 15},
                                    {&Generator::collect, 4},
                                    {&Generator::mark, 40}}};
    std::uint32_t total = 0;
    for (Choice& choice : choices) {
      choice.weight *= total == 0 ? 2 : random_.below(4);
      total += choice.weight;
    }
    while (program_.size() < steps) {
      if (is_crowded_ && random_.one_in(800)) {
        add({.action = Action::kBallast, .count = 2U << random_.below(6)});
      }
      if (plants_words_ && random_.one_in(12)) use_words();
      std::uint32_t ticket = random_.below(total);
      const Choice* choice = choices.data();
      for (; ticket >= choice->weight; choice++) ticket -= choice->weight;
      (this->*choice->draw)();
    }
    add({Action::kRunFinalizers, limbo()});
    add({Action::kCollect});
    add({Action::kRunFinalizers, limbo()});
    return std::move(program_);
  }

 private:
  void add(const Step& step) {
    graph_.apply(step);
    program_.push_back(step);
  }

  // ---- Operands

  // Leans to both ends, so that long arrays do not stay empty wherever one looks.
  std::uint32_t index_in(Id id) {
    const auto count = static_cast<std::uint32_t>(graph_[id].slots.size());
    if (id == kRoots) return 2 + random_.below(count - 2);
    if (id == kTable || random_.one_in(3)) return random_.below(count);
    const std::uint32_t near = random_.below(std::min(count, 3U));
    return random_.one_in(2) ? near : count - 1 - near;
  }

  // The end of a random walk: a strong slot that holds an object, if it found one.
  std::optional<Place> walk() {
    std::optional<Place> last;
    Id id = random_.one_in(4) ? kRoots : kTable;
    for (std::uint32_t tries = 1 + random_.below(10); tries > 0; tries--) {
      if (graph_[id].slots.empty()) break;
      const Place place{id, index_in(id)};
      if (!is_stable(graph_.role(place)) || graph_.at(place).object == kNoObject) continue;
      last = place;
      id = graph_.at(place).object;
    }
    return last;
  }

  Id object() {
    const std::optional<Place> place = walk();
    return place ? graph_.at(*place).object : kTable;
  }

  Id object_of(std::initializer_list<Shape> shapes) {
    for (int tries = 0; tries < 24; tries++) {
      const Id id = object();
      if (std::ranges::count(shapes, graph_[id].shape) != 0) return id;
    }
    return kNoObject;
  }

  // An array or an object with a tail, and often the longest of several. Never the table.
  Id object_with_length() {
    Id best = kNoObject;
    for (int tries = random_.one_in(2) ? 4 : 40; tries > 0; tries--) {
      const Id id = object();
      if (id != kTable && has_length(graph_[id].shape) && graph_[id].length > graph_[best].length)
        best = id;
    }
    return best;
  }

  Cell reference() { return {object(), has_tags_ ? random_.below(4) : 0}; }

  Cell value() {
    if (!random_.one_in(5)) return reference();
    return {kNoObject, has_tags_ && random_.one_in(2) ? 1 + random_.below(1 << 16) : 0};
  }

  bool is_writable(Place place) const {
    const Shape shape = graph_[place.object].shape;
    return shape != Shape::kWeak && shape != Shape::kEphemeron;
  }

  Place place() {
    for (;;) {
      const Id id = random_.one_in(12) ? kRoots : random_.one_in(12) ? kTable : object();
      if (graph_[id].slots.empty()) continue;
      const Place place{id, index_in(id)};
      if (is_writable(place)) return place;
    }
  }

  Place limbo() { return {kLimbo, random_.below(kLimboLength)}; }

  // Mostly short; else about a card, about half a region, or more than a region.
  std::uint32_t length(std::uint32_t element_bytes) {
    if (!random_.one_in(10)) return random_.below(12);
    if (!random_.one_in(6)) return random_.below(2048 / element_bytes);
    const std::uint32_t halves = region_bytes_ / 2 / element_bytes * (1 + random_.below(4));
    return random_.one_in(2) ? halves - random_.below(32 / element_bytes) : random_.below(halves);
  }

  // Up to three regions, where slots are wide. Long ones are rare, since every audit reads them.
  std::uint32_t tail_length(Shape shape) {
    const Tail& tail = tail_of(shape);
    const auto element_bytes =
        static_cast<std::uint32_t>(8 * tail.element.size() + tail.data_bytes);
    if (random_.one_in(250)) return random_.below(3 * region_bytes_ / element_bytes);
    return random_.one_in(3) ? length(element_bytes) : random_.below(6);
  }

  // ---- Steps

  void allocate() {
    if (random_.one_in(12)) {
      const Id original = object();
      const Shape shape = graph_[original].shape;
      if (shape == Shape::kNative || shape >= Shape::kWeak) return;
      return add({Action::kClone, place(), {original}});
    }
    constexpr std::array kShapes = {Shape::kLeaf,   Shape::kNode,   Shape::kNode,   Shape::kNode,
                                    Shape::kNode,   Shape::kHolder, Shape::kRecord, Shape::kRefs,
                                    Shape::kNative, Shape::kRefs,   Shape::kBytes};
    Step step{Action::kAllocate, random_.one_in(10) ? Place() : place()};
    step.shape = random_.one_in(40) ? Shape::kWide : kShapes[random_.below(kShapes.size())];
    if (random_.one_in(3)) step.shape = kTailShapes[random_.below(kTailShapes.size())];
    step.count = has_tail(step.shape) ? tail_length(step.shape)
                                      : length(step.shape == Shape::kBytes ? 1 : 8);
    step.non_moving = step.shape != Shape::kRecord && random_.one_in(25);
    if (slot_count(step.shape, step.count) != 0) {
      // Often the new object goes between a slot and its object, which makes long chains.
      const bool splice = step.place.object != kNoObject && is_strong(graph_.role(step.place));
      step.value = splice && !random_.one_in(3) ? graph_.at(step.place) : value();
      if (step.shape == Shape::kNode) step.value.bits = 0;
    }
    add(step);
  }

  void store_at(Place target, Cell cell) {
    const Role role = graph_.role(target);
    const bool atomic = role == Role::kStrong || role == Role::kRaw;
    add({.action = Action::kStore,
         .place = target,
         .value = cell,
         .write = static_cast<Write>(random_.below(atomic ? 6 : 2))});
  }

  void store() {
    const Place target = place();
    store_at(target, value());
  }

  // Takes an object from one slot to another, which is how one hides from a marker.
  void move() {
    const std::optional<Place> from = walk();
    if (!from || !is_writable(*from)) return;
    const Place to = place();
    const Cell cell = graph_.at(*from);
    // The second store could not name `from` if the first had cut the way to it.
    if (graph_.at(to).object != kNoObject) return;
    store_at(to, cell);
    store_at(*from, {});
  }

  void load() {
    const Place source = place();
    if (is_strong(graph_.role(source))) add({Action::kLoad, source});
  }

  void bulk() {
    const auto draw = [&] { return object_of({Shape::kRefs, Shape::kTuple, Shape::kClosure}); };
    const Id target = draw();
    const Id source = random_.one_in(2) ? target : draw();
    if (target == kNoObject || source == kNoObject) return;
    std::uint32_t most = std::min(graph_[target].length, graph_[source].length);
    if (target == kTable) most = std::min(most, 4U);
    const std::uint32_t count = random_.below(most + 1);
    const auto start_in = [&](Id id) {
      return Place{id, slot_count(graph_[id].shape, random_.below(graph_[id].length - count + 1))};
    };
    add({random_.one_in(3) ? Action::kFill : Action::kCopy,
         start_in(target),
         start_in(source),
         value(),
         {},
         count});
  }

  // Fills a few elements whole, often with new objects that nothing else holds, and reads a slot.
  void use_tail() {
    const Id id = object_with_length();
    const Shape shape = graph_[id].shape;
    if (!has_tail(shape)) return;
    for (std::uint32_t count = random_.below(4); count > 0; count--) {
      const std::uint32_t element = random_.below(graph_[id].length);
      for (std::uint32_t i = slot_count(shape, element); i < slot_count(shape, element + 1); i++) {
        if (random_.one_in(2)) {
          store_at({id, i}, value());
        } else {
          add({.action = Action::kAllocate, .place = {id, i}, .shape = Shape::kLeaf});
        }
      }
    }
    const Place source{id, index_in(id)};
    add(is_strong(graph_.role(source)) ? Step{Action::kLoad, source}
                                       : Step{Action::kLoadWeak, limbo(), source});
  }

  void shorten() {
    const Id id = object_with_length();
    if (id == kNoObject) return;
    const std::uint32_t before = graph_[id].length;
    const std::uint32_t length =
        before - random_.below(1 + (random_.one_in(2) ? before : std::min(before, 3U)));
    rescue_from(id, slot_count(graph_[id].shape, length));
    add({.action = Action::kShorten, .source = {id}, .count = length});
    // A word may have pointed into what is gone.
    for (std::uint32_t word = 0; word < kWordCount; word++) {
      if (planted_[word] == id) plant(word, id);
    }
  }

  // Copies an object from the slots that are about to go, which hides it from a marker.
  void rescue_from(Id id, std::uint32_t first) {
    for (Place from{id, first}; from.index < graph_[id].slots.size(); from.index++) {
      if (!is_strong(graph_.role(from)) || graph_.at(from).object == kNoObject) continue;
      const Place to = place();
      // Overwriting an object might cut the way to `id`.
      if (graph_.at(to).object == kNoObject) store_at(to, graph_.at(from));
      return;
    }
  }

  void make_weak() {
    switch (random_.below(8)) {
      case 0:
        return add({.action = Action::kAllocate, .place = place(), .shape = Shape::kQueue});
      case 1: {
        // One finalizer an object keeps the record of them simple.
        const Id id = object();
        if (!graph_[id].has_finalizer) add({Action::kAddFinalizer, {}, {id}});
        return;
      }
      case 2:
      case 3:
        return add({Action::kAllocate, place(), {}, reference(), value(), 0, Shape::kEphemeron});
      case 4:
      case 5:
        return add({Action::kAllocate, place(), {}, value(), value(), 0, Shape::kCode});
      default:
        return add({Action::kAllocate,
                    place(),
                    {object_of({Shape::kQueue})},
                    value(),
                    value(),
                    0,
                    Shape::kWeak});
    }
  }

  void use_weak() {
    if (random_.one_in(12)) return add({Action::kRunFinalizers, limbo()});
    if (random_.one_in(8)) {
      const Id recent = graph_.next_id() - 1 - random_.below(std::min(graph_.next_id() - 2, 400U));
      return add({Action::kLookUp, limbo(), {recent}});
    }
    const Id id =
        object_of({Shape::kHolder, Shape::kWeak, Shape::kQueue, Shape::kEphemeron, Shape::kCode});
    if (id == kNoObject) return;
    const Shape shape = graph_[id].shape;
    if (shape == Shape::kQueue) return add({Action::kPollQueue, limbo(), {id}});
    if (shape == Shape::kCode) return add({Action::kLoadWeak, limbo(), {id, 2}});
    if (shape == Shape::kWeak && random_.one_in(8))
      return add({Action::kStore, {id, 0}, {}, kCleared});
    if (shape == Shape::kEphemeron && random_.one_in(3)) {
      return add({Action::kStore, {id, 1}, {}, value()});
    }
    const std::uint32_t index = shape == Shape::kWeak ? 0 : random_.below(2);
    add({Action::kLoadWeak, limbo(), {id, shape == Shape::kHolder ? index + 1 : index}});
  }

  void pin() {
    if (random_.below(8) >= pinned_.size()) {
      return add({Action::kPin, {}, {pinned_.emplace_back(object())}});
    }
    std::swap(pinned_[random_.below(pinned_.size())], pinned_.back());
    add({Action::kUnpin, {}, {pinned_.back()}});
    pinned_.pop_back();
  }

  void annotate() {
    if (random_.one_in(2)) return add({Action::kHash, {}, {object()}});
    if (random_.one_in(2))
      return add({Action::kSetFlags, {}, {object()}, {}, {}, random_.below(4)});
    add({Action::kSetExternalBytes, {}, {object()}, {}, {}, random_.below(20'000)});
  }

  void pass_time() {
    if (random_.one_in(2)) return add({.action = Action::kLitter, .count = random_.below(40)});
    add({random_.one_in(2) ? Action::kPoll : Action::kPark});
  }

  void collect() {
    if (!random_.one_in(can_mark_ ? 12 : 4)) return add({Action::kCollectYoung});
    if (random_.one_in(2)) add({Action::kRunFinalizers, limbo()});
    add({random_.one_in(4) ? Action::kShrink : Action::kCollect});
  }

  void mark() {
    if (!can_mark_) return;
    if (!random_.one_in(10)) {
      add({.action = Action::kStepMarking, .count = random_.below(40)});
      if (is_marking_ && random_.one_in(4)) shorten();
      return;
    }
    if (is_marking_ && can_sweep_ && random_.one_in(2)) return sweep();
    if (random_.one_in(12)) return add({Action::kWholeCycle});
    add({is_marking_ ? Action::kFinishMarking : Action::kStartMarking});
    is_marking_ = !is_marking_;
  }

  // The rest of the sweep may be left for the steps that follow.
  void sweep() {
    is_marking_ = false;
    for (std::uint32_t rounds = 1 + random_.below(12); rounds > 0; rounds--) {
      add({.action = Action::kStepSweeping, .count = random_.below(8)});
      shorten();
    }
  }

  void plant(std::uint32_t word, Id id) {
    planted_[word] = id;
    add({Action::kPlant, {kNoObject, word}, {id}, {}, {}, random_.below(1U << 31)});
  }

  void use_words() {
    const std::uint32_t word = random_.below(kWordCount);
    switch (random_.below(8)) {
      case 0:
        return add({.action = Action::kFind, .count = random_.below(1U << 31)});
      case 1:
        return plant(word, object());
      case 2: {
        // The word takes an object from its slot, which is often the only one.
        const std::optional<Place> from = walk();
        if (!from || !is_writable(*from)) return;
        plant(word, graph_.at(*from).object);
        return store_at(*from, {});
      }
      case 3: {
        const Id id = graph_.next_id();
        allocate();
        if (graph_.next_id() != id) plant(word, id);
        return;
      }
      case 4:
        // ... and gives it back.
        if (planted_[word] != kNoObject) store_at(place(), {planted_[word]});
        [[fallthrough]];
      default:
        return plant(word, kNoObject);
    }
  }

  Random random_;
  bool has_tags_;
  bool can_mark_;
  bool can_sweep_;
  bool is_crowded_;
  bool plants_words_;
  std::uint32_t region_bytes_;
  Graph graph_;
  Program program_;
  std::vector<Id> pinned_;
  std::array<Id, kWordCount> planted_{};
  bool is_marking_ = false;
};

}  // namespace

Program generate_program(const Scenario& scenario) {
  return Generator(scenario).run(scenario.steps);
}

}  // namespace weir::test
