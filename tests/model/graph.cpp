#include "tests/model/graph.h"

#include <algorithm>
#include <array>
#include <utility>

#include "weir/detail/message.h"

namespace weir::test {
namespace {

constexpr std::array kActionNames = {
    "allocate",     "clone",          "load",          "store",       "copy",
    "fill",         "shorten",        "pin",           "unpin",       "hash",
    "set flags",    "set external",   "add finalizer", "load weak",   "look up",
    "poll queue",   "finalize",       "litter",        "ballast",     "poll",
    "park",         "collect young",  "collect",       "shrink",      "start marking",
    "step marking", "finish marking", "step sweeping", "whole cycle", "plant",
    "find"};
static_assert(kActionNames.size() == static_cast<std::size_t>(Action::kFind) + 1);

std::vector<Cell> initial_slots(const Step& step) {
  if (step.shape == Shape::kWeak) return {step.value, step.second, {step.source.object}};
  if (step.shape == Shape::kEphemeron) return {step.value, step.second};
  if (step.shape == Shape::kCode) return {step.second, {}, step.value};
  std::vector<Cell> slots(slot_count(step.shape, step.count));
  if (!slots.empty()) slots.back() = step.value;
  return slots;
}

}  // namespace

const Tail& tail_of(Shape shape) {
  using enum Role;
  static const std::array<Tail, kTailShapes.size()> tails{{
      {"String", {kStrong}, {}, 1},
      {"Tuple", {kStrong, kStrong}, {kStrong}},
      {"Closure", {kRaw, kWeak, kStrong}, {kStrong}},
      {"WeakList", {kStrong}, {kWeak}},
      {"HashTable", {}, {kStrong, kStrong}, 4},
      {"WeakTable", {kStrong}, {kEphemeronKey, kEphemeronValue}, 4},
      {"Mixed", {kEphemeronKey, kEphemeronValue}, {kWeak, kRaw, kStrong}, 3},
  }};
  return tails.at(static_cast<std::size_t>(shape) - static_cast<std::size_t>(kTailShapes[0]));
}

std::uint32_t slot_count(Shape shape, std::uint32_t length) {
  if (has_tail(shape)) {
    const Tail& tail = tail_of(shape);
    return static_cast<std::uint32_t>(tail.fields.size() + length * tail.element.size());
  }
  switch (shape) {
    case Shape::kNode:
      return 4;
    case Shape::kWide:
      return 150;
    case Shape::kHolder:
    case Shape::kNative:
    case Shape::kWeak:
    case Shape::kCode:
      return 3;
    case Shape::kEphemeron:
      return 2;
    case Shape::kRecord:
    case Shape::kRefs:
    case Shape::kRootSet:
      return length;
    default:
      return 0;
  }
}

Role role_of(Shape shape, std::uint32_t index) {
  if (has_tail(shape)) {
    const Tail& tail = tail_of(shape);
    if (index < tail.fields.size()) return tail.fields[index];
    return tail.element[(index - tail.fields.size()) % tail.element.size()];
  }
  switch (shape) {
    case Shape::kNode:
      return index == 3 ? Role::kRaw : Role::kStrong;
    case Shape::kHolder:
      return index == 0 ? Role::kStrong : Role::kWeak;
    case Shape::kRecord:
    case Shape::kNative:
      return Role::kOwned;
    case Shape::kWeak:
      return index == 0 ? Role::kWeak : index == 1 ? Role::kFixed : Role::kQueue;
    case Shape::kEphemeron:
      return index == 0 ? Role::kEphemeronKey : Role::kEphemeronValue;
    case Shape::kCode:
      return index == 2 ? Role::kWeakConstant : Role::kOwned;
    case Shape::kRootSet:
      return Role::kRoot;
    default:
      return Role::kStrong;
  }
}

std::string describe(const Step& step) {
  return detail::concat(kActionNames[static_cast<std::size_t>(step.action)], ", place #",
                        step.place.object, "[", step.place.index, "], source #", step.source.object,
                        "[", step.source.index, "], value #", step.value.object, ", count ",
                        step.count);
}

Graph::Graph() : objects_(kLimbo) {
  objects_[kRoots] = {.shape = Shape::kRootSet, .slots = std::vector<Cell>(kRootCount)};
}

void Graph::apply(const Step& step) {
  Object& source = objects_[step.source.object];
  switch (step.action) {
    case Action::kAllocate:
      return add({step.shape, step.count, next_id(), initial_slots(step),
                  step.value != Cell{} || step.second != Cell{}, step.non_moving},
                 step.place);
    case Action::kClone:
      return add({source.shape, source.length, source.stamp, source.slots, true}, step.place);
    case Action::kStore:
      if (step.write != Write::kFailedSwap) write(step.place, step.value);
      return;
    case Action::kCopy: {
      const auto first = source.slots.begin() + step.source.index;
      const std::vector<Cell> cells(first, first + step.count);
      for (std::uint32_t i = 0; i < step.count; i++) {
        write({step.place.object, step.place.index + i}, cells[i]);
      }
      return;
    }
    case Action::kFill:
      for (std::uint32_t i = 0; i < step.count; i++) {
        write({step.place.object, step.place.index + i}, step.value);
      }
      return;
    case Action::kShorten:
      source.length = step.count;
      source.slots.resize(slot_count(source.shape, step.count));
      return;
    case Action::kPin:
      source.pins++;
      return;
    case Action::kUnpin:
      source.pins--;
      return;
    case Action::kSetFlags:
      source.flags = static_cast<std::uint8_t>(step.count);
      return;
    case Action::kSetExternalBytes:
      source.external_bytes = step.count;
      return;
    case Action::kAddFinalizer:
      source.has_finalizer = true;
      return;
    default:
      return;
  }
}

void Graph::add(Object object, Place place) {
  const Id id = next_id();
  objects_.push_back(std::move(object));
  if (place.object != kNoObject) write(place, {id});
}

Cell Graph::fitted(Place place, Cell value) const {
  return role(place) == Role::kRaw ? Cell{value.object} : value;
}

void Graph::write(Place place, Cell value) {
  Object& object = objects_[place.object];
  if (object.shape == Shape::kEphemeron && object.slots[0].object == kNoObject) return;
  object.slots[place.index] = fitted(place, value);
  object.is_written = true;
}

std::vector<bool> Graph::reach(std::vector<Id> more_roots) const {
  std::vector<bool> reached(objects_.size());
  std::vector<Id> work = std::move(more_roots);
  std::vector<Place> ephemerons;  // their values
  work.push_back(kRoots);
  reached[kNoObject] = true;
  while (!work.empty()) {
    const Id id = work.back();
    work.pop_back();
    if (!reached[id]) {
      reached[id] = true;
      const Object& object = objects_[id];
      for (std::uint32_t i = 0; i < object.slots.size(); i++) {
        const Id target = object.slots[i].object;
        if (reached[target]) continue;
        const Role role = role_of(object.shape, i);
        if (is_strong(role)) work.push_back(target);
        if (role == Role::kEphemeronValue) ephemerons.push_back({id, i});
      }
      work.insert(work.end(), object.enqueued.begin(), object.enqueued.end());
    }
    if (!work.empty()) continue;
    std::erase_if(ephemerons, [&](Place value) {
      const bool holds = reached[at({value.object, value.index - 1}).object];
      if (holds) work.push_back(at(value).object);
      return holds;
    });
  }
  return reached;
}

std::vector<Cell> Graph::strong_form(const std::function<Cell(Place)>& read) const {
  std::vector<bool> seen(objects_.size());
  seen[kNoObject] = seen[kLimbo] = true;
  std::vector<Cell> form;
  std::vector<Id> work = {kRoots};
  while (!work.empty()) {
    const Id id = work.back();
    work.pop_back();
    for (std::uint32_t i = 0; i < objects_[id].slots.size(); i++) {
      if (!is_stable(role({id, i}))) continue;
      const Cell cell = form.emplace_back(read({id, i}));
      if (!seen[cell.object]) work.push_back(cell.object);
      seen[cell.object] = true;
    }
  }
  return form;
}

}  // namespace weir::test
