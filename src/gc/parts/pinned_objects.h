// The objects that one collection leaves in place, because they are pinned or ambiguously referred
// to.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "src/base/native_memory.h"
#include "src/base/span.h"

namespace weir::detail {

class PinnedObjects {
 public:
  void clear() { objects_.clear(); }
  // False if there is no memory for it.
  [[nodiscard]] bool add(Span object) { return try_append(objects_, object); }
  // Once all are added. Drops repeats.
  void sort() {
    std::ranges::sort(objects_, {}, &Span::begin);
    objects_.erase(std::ranges::unique(objects_, {}, &Span::begin).begin(), objects_.end());
  }

  std::span<const Span> all() const { return objects_; }
  // Those that start in `span`.
  std::span<const Span> in(Span span) const {
    return {std::ranges::lower_bound(objects_, span.begin, {}, &Span::begin),
            std::ranges::lower_bound(objects_, span.end, {}, &Span::begin)};
  }

 private:
  std::vector<Span> objects_;
};

inline std::uint64_t total_bytes(std::span<const Span> objects) {
  std::uint64_t total = 0;
  for (const Span object : objects) total += object.size_bytes();
  return total;
}

}  // namespace weir::detail
