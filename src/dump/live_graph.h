// The graph that a dump shows: the reachable objects of a stopped heap, numbered in address order.
// Nothing is copied. A writer makes a pass over the heap for each part of its file.
#pragma once

#include <cstdint>
#include <string>

#include "src/dump/heap_view.h"
#include "src/dump/output_file.h"
#include "src/dump/reachability.h"
#include "src/dump/ticker.h"
#include "weir/dump.h"

namespace weir {

struct StableIds::Table {
  explicit Table(Heap& owner) : heap(owner), ids(owner) {}

  const Heap& heap;
  detail::ObjectMap ids;
  std::uint64_t given_count = 0;
};

}  // namespace weir

namespace weir::dump {

struct LiveObject {
  Ref ref;
  const Shape& shape;
  std::uint64_t index;
};

struct LiveEdge {
  std::uint64_t slot;  // its number, as Shape counts them
  Ref target;
  bool is_weak;
};

class LiveGraph {
 public:
  LiveGraph(Heap& heap, const DumpOptions& options);

  const HeapView& view() const { return view_; }
  const Reachable& reachable() const { return reachable_; }
  const DumpOptions& options() const { return options_; }

  // As many as Reachable::root_count says, group by group.
  void for_each_root(const std::function<void(Ref)>& visit) const;

  template <class Visit>
  void for_each_object(std::string_view phase, Visit visit) const {
    Ticker ticker(options_.progress, phase, reachable_.object_count);
    std::uint64_t index = 0;
    reachable_.objects.for_each([&](Ref object) __attribute__((always_inline)) {
      ticker.reach(index);
      visit(LiveObject{object, view_.shape_of(object), index++});
    });
  }

  // A weak slot whose target is not in the graph gives no edge. An ephemeron holds its value
  // strongly if its key is in the graph, and weakly otherwise.
  template <class Visit>
  [[gnu::always_inline]] void for_each_edge(const LiveObject& object, Visit visit) const {
    view_.for_each_reference(
        object.ref, object.shape, [&](std::uint64_t slot, Ref target, Strength strength) {
          const bool is_weak = strength != Strength::kStrong && is_weak_now(object, slot, strength);
          if (!is_weak || contains(target)) visit(LiveEdge{slot, target, is_weak});
        });
  }

  std::uint64_t index_of(Ref object) const { return reachable_.objects.index_of(object); }
  std::uint64_t size_of(const LiveObject& object) const {
    return view_.size_of(object.ref, object.shape);
  }
  std::uint64_t id_of(const LiveObject& object) const {
    return has_plain_ids_ ? nth_id(object.index) : special_id_of(object);
  }

  bool has_native_sizes() const { return has_native_sizes_; }
  std::uint64_t native_bytes_of(const LiveObject& object) const {
    if (!has_native_sizes_) return 0;
    return options_.native_bytes ? options_.native_bytes(object.ref)
                                 : view_.inspector().external_bytes(object.ref);
  }

 private:
  static constexpr std::uint64_t nth_id(std::uint64_t n) { return 3 + 2 * n; }

  bool contains(Ref object) const {
    return reachable_.objects.covers(object) && reachable_.objects.contains(object);
  }
  bool is_weak_now(const LiveObject& owner, std::uint64_t slot, Strength strength) const;
  std::uint64_t special_id_of(const LiveObject& object) const;

  const DumpOptions& options_;
  HeapView view_;
  Reachable reachable_;
  bool has_plain_ids_;
  bool has_native_sizes_;
};

// For a writer that finds other contents than it counted in an earlier pass.
[[noreturn]] void refuse_changing_answers();

void write_rawheap(const LiveGraph& graph, DumpFormat version, OutputFile& out);
void write_snapshot(const LiveGraph& graph, OutputFile& out);

}  // namespace weir::dump
