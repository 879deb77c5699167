// The workloads' checksums, computed with no collector and no code in common with tools/workloads.
#pragma once

#include <cstdint>
#include <string_view>

namespace weir::plain {

std::uint64_t checksum(std::string_view workload, std::uint64_t n, double scale);

}  // namespace weir::plain
