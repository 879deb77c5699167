// How much of a heap the system really holds.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <vector>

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

}  // namespace weir::test
