// How the model's objects look in a heap, and where each one is.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tests/model/graph.h"
#include "tests/support/fake_code.h"
#include "weir/heap.h"

namespace weir::test {

// Finds objects through a weak table, so it also knows which of them the collector has freed.
class Objects {
 public:
  Objects(Mutator& mutator, const Graph& graph);

  const Type& type(Shape shape) const { return *types_[static_cast<std::size_t>(shape)]; }
  static std::uint64_t record_bytes(std::uint32_t length) { return 24 + 8 * std::uint64_t{length}; }

  // Writes the plain data of a new object.
  void initialize(Ref object, Shape shape, std::uint32_t length, std::uint32_t stamp);
  bool has_data_of(Ref object, const Object& model) const;

  // Makes an object of Shape::kCode, which add() is to be given next. May collect.
  Ref make_code(Value first, Value weak);
  bool is_loaded(Id code) const { return !code_.at(code).is_loaded.expired(); }
  // Whether the code of every dead object is unloaded.
  bool has_unloaded_the_dead() const;

  // Gives the object the next id.
  void add(Ref object) { addresses_.push_back(object); }
  // For a stack, which has an id before it is given to an object.
  void add_late(Id id, Ref object) { addresses_[id] = object; }
  Ref operator[](Id id) const { return addresses_[id]; }  // null once it is dead
  // Where objects were when they died, and before they moved. The latest are last.
  const std::vector<Address>& graves() const { return graves_; }
  const std::vector<Address>& old_places() const { return old_places_; }

  struct Element {
    TailField field;
    std::uint64_t index;
  };

  Slot slot(Place place) const;
  // Nothing unless the slot is in a tail.
  std::optional<Element> element(Place place) const;
  Value value(Cell cell, SlotKind kind = SlotKind::kEncoded) const;
  // With no barrier, so that looking keeps nothing alive.
  Value peek(Place place) const { return mutator_.load(slot(place)); }
  bool is_cleared(Place place) const { return peek(place) == value(kCleared); }
  // The strong form of what is in the heap.
  std::vector<Cell> strong_form() const;

 private:
  struct CodeParts {
    std::array<Slot, 3> slots;
    std::weak_ptr<void> is_loaded;
  };

  void define_types();
  void make_roots();
  Cell cell(Value value, SlotKind kind, const std::unordered_map<std::uint64_t, Id>& ids) const;

  Mutator& mutator_;
  Heap& heap_;
  const Graph& graph_;
  std::array<const Type*, static_cast<std::size_t>(Shape::kRootSet)> types_{};
  std::vector<Ref> addresses_;
  std::vector<Address> graves_;
  std::vector<Address> old_places_;
  // Shared with the trace callback, which the marking thread may run until the heap ends.
  using NativeSlots = std::deque<std::array<std::uint64_t, 3>>;
  std::shared_ptr<NativeSlots> native_slots_ = std::make_shared<NativeSlots>();
  std::unordered_map<Id, CodeParts> code_;
  test_support::FakeCode fake_code_;

  // Roots of every kind.
  std::vector<Slot> roots_;
  std::vector<Root> globals_;
  std::array<Value, 4> native_roots_{};
  ConstantPool constants_;
  HandleScope scope_;
  ShadowFrame<2> frame_;
  std::vector<Registration> registrations_;
};

// Keeps a map of all objects from a Listener's calls alone.
class Census final : public Listener {
 public:
  bool watches_objects() const override { return true; }
  void on_allocate(Ref object, const Type& type, std::uint64_t /*size_bytes*/) override;
  void on_move(Ref from, Ref to) override;
  void on_free(Ref object) override;

  // Whether the calls so far made sense.
  bool is_consistent() const { return is_consistent_; }
  std::size_t size() const { return types_.size(); }
  const Type* type_at(Ref object) const;

 private:
  std::unordered_map<std::uint64_t, const Type*> types_;
  bool is_consistent_ = true;
};

}  // namespace weir::test
