// The sizes at which the programs are measured.
#pragma once

#include <array>
#include <string_view>

#include "bench/classic/programs.h"

namespace weir::classic {

struct Workload {
  std::string_view name;
  std::uint64_t heap_mib;
  Job warm_up;  // with about a twentieth of the live data
  Job job;
};

inline constexpr std::array kWorkloads = {
    Workload{"gcbench", 144, GcBenchSize{14, 100'000}, GcBenchSize{18, 2'000'000}},
    Workload{"splay", 120, SplaySize{400, 5, 6'000}, SplaySize{8'000, 5, 120'000}},
    Workload{"hashmap", 1200, HashMapSize{105'000}, HashMapSize{2'100'000}},
    Workload{"mixed", 512, MixedSize{25, 500}, MixedSize{512, 10'000}},
};

}  // namespace weir::classic
