// Every root of a heap.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "src/code/stack_roots.h"
#include "weir/type.h"
#include "weir/value.h"

namespace weir::detail {

class Runtime;

// Root cells whose addresses never change. A free one holds 0.
class CellPool {
 public:
  Value* take(Value value);
  void give_back(Value* cell) noexcept;
  std::deque<Value>& cells() { return cells_; }
  std::size_t taken_count() const { return cells_.size() - free_.size(); }

 private:
  std::deque<Value> cells_;
  std::vector<Value*> free_;
};

// Changed under the heap's lock, and read in pauses.
class RootSet {
 public:
  // The embedder's own.
  struct Source {
    std::string name;
    std::function<void(SlotVisitor&)> trace;
  };
  struct Pinned {
    Ref object;
    std::uint64_t count = 0;
  };
  // The roots from `first` up to the next group's.
  struct Group {
    std::string_view kind;
    std::string_view owner;
    std::size_t first = 0;

    std::string name() const { return std::string(kind).append(owner); }
  };

  explicit RootSet(Runtime& runtime) : runtime_(runtime) {}

  CellPool globals;
  CellPool constants;
  std::list<Source> sources;
  std::unordered_map<std::uint64_t, Pinned> pins;  // by address

  // Lists the slots that hold a reference; the embedder may have named one twice. Call it before
  // anything moves, and update_derived() once the slots have their new values.
  std::span<const Slot> gather();
  void update_derived() { stacks_.update_derived(); }
  // The group of a slot that the last gather() gave.
  const Group& group_of(std::size_t index) const;

 private:
  void begin_group(std::string_view kind, std::string_view owner = {});
  void add(Slot slot);
  void add(Value& cell) { add({Address::of(&cell), SlotKind::kValue}); }
  void add(Ref& cell) { add({Address::of(&cell), SlotKind::kRaw}); }
  void gather_threads();

  Runtime& runtime_;
  StackRoots stacks_;
  std::vector<Slot> slots_;
  std::vector<Group> groups_;
};

}  // namespace weir::detail
