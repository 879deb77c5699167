// From a job to its program.
#pragma once

#include "bench/classic/gcbench.h"
#include "bench/classic/hashmap.h"
#include "bench/classic/mixed.h"
#include "bench/classic/splay.h"

namespace weir::classic {

template <template <std::size_t> class Frame>
std::uint64_t dispatch(const Objects& objects, const Job& job) {
  if (const auto* size = std::get_if<GcBenchSize>(&job)) return GcBench<Frame>(objects).run(*size);
  if (const auto* size = std::get_if<SplaySize>(&job)) return Splay<Frame>(objects).run(*size);
  if (const auto* size = std::get_if<HashMapSize>(&job)) return HashMap<Frame>(objects).run(*size);
  return Mixed<Frame>(objects).run(std::get<MixedSize>(job));
}

}  // namespace weir::classic
