// How much of a heap the system really holds.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <vector>

#include "src/base/mapping.h"
#include "weir/heap.h"

namespace weir::test {

inline std::uint64_t resident_bytes(const Heap& heap) {
  const auto page_bytes = static_cast<std::uint64_t>(getpagesize());
  std::vector<unsigned char> pages(heap.config()->heap_bytes / page_bytes);
  const auto ask = [&](std::uint64_t size_bytes) {
    return mincore(heap.config()->heap_base.as<void>(), size_bytes, pages.data()) == 0;
  };
  // qemu will not look at the surplus while that is closed, and so holds nothing.
  if (!ask(heap.config()->heap_bytes) && !ask(heap.options().max_bytes))
    throw Error("mincore failed");
  std::uint64_t count = 0;
  for (const unsigned char page : pages) count += page & 1U;
  return count * page_bytes;
}

// Whether MADV_POPULATE_WRITE does anything. It does not under qemu, or before Linux 5.14.
inline bool can_populate() {
  detail::Mapping probe = detail::Mapping::anywhere(1, "a probe");
  probe.open(1, "a probe");
  detail::Mapping::populate(probe.begin(), 1);
  unsigned char page = 0;
  return mincore(probe.begin().as<void>(), 1, &page) == 0 && (page & 1U) != 0;
}

}  // namespace weir::test
