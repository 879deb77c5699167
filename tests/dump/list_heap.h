// A small heap of pairs, and a place to dump it.
#pragma once

#include <gmock/gmock.h>

#include "tests/dump/support.h"
#include "weir/dump.h"
#include "weir/heap.h"

namespace weir::dump::test {

class ListHeap {
 public:
  explicit ListHeap(HeapOptions options = {.max_bytes = 16 << 20, .workers = 1})
      : heap(std::move(options)) {}

  // Puts a new pair in front of the list. Null if the heap is exhausted.
  Ref push() {
    const Ref object = mutator.allocate(pair);
    if (!object) return {};
    mutator.store(object, cdr, list.ref());
    list.set(object);
    return object;
  }
  void push(std::uint64_t count) {
    while (count-- > 0) push();
  }

  Graph dump(const DumpOptions& options = {}) {
    dump_heap(mutator, file, options);
    return load_dump(file);
  }

  const ScratchFolder folder;
  const std::filesystem::path file = folder / "dump";
  Heap heap;
  Mutator mutator{heap, "main"};
  const Type& pair = heap.define_type("Pair", {ref("car"), ref("cdr")});
  const Field car = pair.field("car");
  const Field cdr = pair.field("cdr");
  Root list{heap};
};

inline std::uint64_t count_of_type(const Graph& graph, std::string_view type) {
  std::uint64_t count = 0;
  for (const Node& node : graph.nodes) count += graph.strings[node.type_name] == type ? 1 : 0;
  return count;
}

// A ListHeap for each format.
class FormatTest : public testing::TestWithParam<DumpFormat>, public ListHeap {
 public:
  bool is_snapshot() const { return GetParam() == DumpFormat::kHeapSnapshot; }
  Graph dump(DumpOptions options = {}) {
    options.format = GetParam();
    return ListHeap::dump(options);
  }
};

inline std::string format_name(const testing::TestParamInfo<DumpFormat>& info) {
  return std::string(name_of(info.param));
}

}  // namespace weir::dump::test
