// Finds what the roots reach. It has its own mark bits, so a collector's cycle goes on undisturbed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "src/dump/heap_view.h"
#include "src/dump/object_set.h"
#include "weir/dump.h"

namespace weir::dump {

// Roots that come one after another under one name.
struct RootGroup {
  std::string name;
  std::uint64_t count = 0;
};

struct Reachable {
  ObjectSet objects;  // numbered
  std::uint64_t object_count = 0;
  std::uint64_t size_bytes = 0;
  std::vector<std::uint64_t> counts_by_type = {};  // by type id
  std::vector<RootGroup> root_groups = {};
  std::uint64_t root_count = 0;
};

// Takes linear time, and under 4% of the used heap's memory, whatever the shape of the graph.
Reachable find_reachable(const HeapView& view, const DumpProgress& progress);

}  // namespace weir::dump
