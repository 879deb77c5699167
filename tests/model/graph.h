// The plain model of a heap: objects with numbers for addresses, and the steps that change them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace weir::test {

// Objects are numbered in the order of their allocation.
using Id = std::uint32_t;
inline constexpr Id kNoObject = 0;
inline constexpr Id kRoots = 1;  // no object: its slots are the roots
// An array, in root 0, that takes whatever a weak load, a queue or a finalizer gives. Programs
// never read it, so the rest of the graph does not depend on when the collector runs.
inline constexpr Id kLimbo = 2;
inline constexpr Id kTable = 3;  // an array in root 1, from which most of the graph hangs

inline constexpr std::uint32_t kRootCount = 16;
inline constexpr std::uint32_t kLimboLength = 24;
inline constexpr std::uint32_t kWordCount = 16;  // of ambiguous roots

enum class Shape : std::uint8_t {
  kLeaf,
  kNode,    // three encoded slots, then a raw one
  kWide,    // an instance that spans several cards
  kHolder,  // a strong slot, then two weak ones
  kRecord,  // sized and traced by callbacks
  kNative,  // traced, with its slots in native memory
  kRefs,    // an array
  kBytes,   // an array of plain data
  kString,  // these have fields and a tail; see tail_of
  kTuple,
  kClosure,
  kWeakList,
  kHashTable,
  kWeakTable,
  kMixed,
  kWeak,       // referent, payload, queue
  kQueue,      // no slots; see Object::enqueued
  kEphemeron,  // key, value
  kCode,       // two constants, then a weak one
  kRootSet,
  kStack,  // what its frames hold; see StackMachine
};

enum class Role : std::uint8_t {
  kStrong,
  kRaw,
  kOwned,
  kRoot,
  kFixed,  // strong, and never written again
  kQueue,  // strong, until the collector enqueues its weak reference
  kWeak,
  kEphemeronKey,
  kEphemeronValue,  // follows its key
  kWeakConstant,    // cleared only when its object is freed
};

inline constexpr std::array kTailShapes = {Shape::kString,   Shape::kTuple,     Shape::kClosure,
                                           Shape::kWeakList, Shape::kHashTable, Shape::kWeakTable,
                                           Shape::kMixed};
constexpr bool has_tail(Shape shape) { return shape > Shape::kBytes && shape < Shape::kWeak; }
constexpr bool has_length(Shape shape) { return shape >= Shape::kRefs && shape < Shape::kWeak; }

// An object's slots are those of its fields, and then those of each element in turn.
struct Tail {
  const char* name;
  std::vector<Role> fields;
  std::vector<Role> element;
  std::uint32_t data_bytes = 0;  // in each element, after its slots
};

const Tail& tail_of(Shape shape);
std::uint32_t slot_count(Shape shape, std::uint32_t length);
Role role_of(Shape shape, std::uint32_t index);
constexpr bool is_strong(Role role) { return role < Role::kWeak; }
// Whether only the program changes such a slot.
constexpr bool is_stable(Role role) { return role < Role::kQueue; }

// What a slot holds: an object with a tag, a number, or 0.
struct Cell {
  Id object = kNoObject;
  std::uint32_t bits = 0;

  bool operator==(const Cell&) const = default;
};

// What the collector leaves in a weak field: HeapOptions::cleared_weak.
inline constexpr Cell kCleared{kNoObject, UINT32_MAX};

struct Place {
  Id object = kNoObject;
  std::uint32_t index = 0;
};

// The forms that a store of one slot takes.
enum class Write : std::uint8_t { kPlain, kWithFacts, kRelease, kExchange, kSwap, kFailedSwap };

enum class Action : std::uint8_t {
  // Each puts a new object in `place`, if that is given.
  kAllocate,  // of `shape` and `count`, with `value` in its last slot; see initial_slots
  kClone,     // of `source.object`
  // On `place`
  kLoad,
  kStore,  // of `value`, as `write`
  kCopy,   // of `count` slots from `source`
  kFill,   // of `count` slots with `value`
  // On `source.object`
  kShorten,  // to the length `count`
  kPin,
  kUnpin,
  kHash,
  kSetFlags,
  kSetExternalBytes,
  kAddFinalizer,
  // Each may write `place`, which is in limbo.
  kLoadWeak,  // from `source`
  kLookUp,    // of `source.object`, dead or alive, in a weak table
  kPollQueue,
  kRunFinalizers,
  // On the heap
  kLitter,   // `count` objects that the model does not know
  kBallast,  // likewise, but kept; they fill the heap, and then one in `count` is dropped
  kPoll,
  kPark,
  kCollectYoung,
  kCollect,
  kShrink,
  kStartMarking,
  kStepMarking,  // by `count` objects
  kFinishMarking,
  kStepSweeping,  // ends the marking, and takes `count` steps of what follows it
  kWholeCycle,
  // With an address that the seed `count` picks
  kPlant,  // in word `place.index`; it holds `source.object`, or else is stale or made up
  kFind,
};

struct Step {
  Action action = Action::kPoll;
  Place place = {};
  Place source = {};
  Cell value = {};
  Cell second = {};  // a payload, an ephemeron's value, or the first constant of code
  std::uint32_t count = 0;
  Shape shape = Shape::kLeaf;
  Write write = Write::kPlain;
  bool non_moving = false;
};

using Program = std::vector<Step>;

std::string describe(const Step& step);

struct Object {
  Shape shape = Shape::kLeaf;
  std::uint32_t length = 0;
  std::uint32_t stamp = 0;  // decides its plain data
  std::vector<Cell> slots = {};
  bool is_written = false;  // since its allocation
  bool non_moving = false;
  bool has_finalizer = false;  // that has not run
  std::uint32_t pins = 0;
  std::uint32_t words = 0;  // that were planted to hold it
  std::uint8_t flags = 0;
  std::uint32_t external_bytes = 0;
  std::vector<Id> enqueued = {};
};

class Graph {
 public:
  Graph();

  Id next_id() const { return static_cast<Id>(objects_.size()); }
  Object& operator[](Id id) { return objects_[id]; }
  const Object& operator[](Id id) const { return objects_[id]; }
  Cell at(Place place) const { return objects_[place.object].slots[place.index]; }
  Role role(Place place) const { return role_of(objects_[place.object].shape, place.index); }

  // Does nothing for a step whose outcome is the collector's to decide.
  void apply(const Step& step);
  void write(Place place, Cell value);
  // What `value` becomes in `place`: a raw slot has room for neither a tag nor a number.
  Cell fitted(Place place, Cell value) const;

  // By id, whether an object is reachable from the roots or `more_roots`.
  std::vector<bool> reach(std::vector<Id> more_roots) const;

  // Every stable slot that such slots lead to from the roots, limbo apart, as `read` gives them.
  std::vector<Cell> strong_form(const std::function<Cell(Place)>& read) const;

 private:
  void add(Object object, Place place);

  std::vector<Object> objects_;
};

}  // namespace weir::test
