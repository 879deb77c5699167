#include <algorithm>
#include <cmath>

#include "tools/workloads/workload.h"

namespace weir::workloads {
namespace {

TreeType define_node(Heap& heap) {
  const Type& type = heap.define_type("Node", {ref("left"), ref("right")});
  return {type, type.field("left"), type.field("right"), std::nullopt};
}

TreeType define_item(Heap& heap) {
  const Type& type = heap.define_type("Item", {ref("left"), ref("right"), data("value")});
  return {type, type.field("left"), type.field("right"), type.field("value")};
}

CellType define_cell(Heap& heap) {
  const Type& type = heap.define_type("Cell", {ref("ref"), data("value")});
  return {type, type.field("ref"), type.field("value")};
}

EntryType define_entry(Heap& heap) {
  const Type& type =
      heap.define_type("Entry", {ref("prev"), ref("next"), ref("payload"), data("key")});
  return {type, type.field("prev"), type.field("next"), type.field("payload"), type.field("key")};
}

SmallType define_small(Heap& heap) {
  const Type& type = heap.define_type("Small", {data("a"), data("b"), data("c", 4)});
  return {type, type.field("a"), type.field("b"), type.field("c")};
}

std::uint64_t scaled_size(double size, double scale) {
  return static_cast<std::uint64_t>(std::max(1.0, std::round(size * scale)));
}

}  // namespace

Schema::Schema(Heap& heap, double scale)
    : node(define_node(heap)),
      item(define_item(heap)),
      cell(define_cell(heap)),
      entry(define_entry(heap)),
      small(define_small(heap)),
      cell_table(heap.array_of(cell.type)),
      entry_table(heap.array_of(entry.type)),
      small_table(heap.array_of(small.type)),
      churn_slots(scaled_size(1'000'000, scale)),
      lru_entries(scaled_size(160'000, scale)),
      lru_keys(kKeysPerEntry * lru_entries) {}

}  // namespace weir::workloads
