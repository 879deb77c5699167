#include "tests/workloads/plain.h"

#include <algorithm>
#include <cmath>
#include <list>
#include <optional>
#include <vector>

namespace weir::plain {
namespace {

using u64 = std::uint64_t;

u64 next(u64 x) { return x * 6364136223846793005U + 1442695040888963407U; }
u64 pick(u64 x, u64 n) { return ((x >> 32) * n) >> 32; }
u64 mix(u64 h, u64 v) { return (h ^ v) * 1099511628211U; }

u64 nodes(u64 depth) { return (u64{2} << depth) - 1; }
u64 total(int depth, u64 v) {
  return depth == 0 ? v : v + total(depth - 1, 2 * v) + total(depth - 1, 2 * v + 1);
}

u64 trees(u64 n) {
  u64 h = mix(0, nodes(n + 1));
  for (u64 d = 4; d <= n; d += 2) h = mix(h, nodes(d) << (n - d + 4));
  return mix(h, nodes(n));
}

u64 churn(u64 n, u64 slots) {
  std::vector<u64> table(slots);
  for (u64 i = 0; i < slots; ++i) table[i] = i;
  for (u64 i = 0, x = next(1); i < n; ++i, x = next(x)) table[pick(x, slots)] = i;
  u64 h = 0;
  for (const u64 value : table) h = mix(h, value + 7);
  return h;
}

u64 lru(u64 n, u64 capacity) {
  struct Entry {
    u64 key, value;
  };
  std::list<Entry> order;
  std::vector<std::optional<std::list<Entry>::iterator>> index(4 * capacity);
  const auto insert = [&](u64 key, u64 v) { index[key] = order.insert(order.begin(), {key, v}); };
  for (u64 i = 0; i < capacity; ++i) insert(4 * i, i);
  u64 h = 0;
  for (u64 i = 0, x = next(1); i < n; ++i, x = next(x)) {
    const u64 key = pick(x, index.size());
    if (index[key]) {
      order.splice(order.begin(), order, *index[key]);
      h = mix(h, order.front().value);
    } else {
      index[order.back().key].reset();
      order.pop_back();
      insert(key, i);
    }
  }
  for (const Entry& entry : order) h = mix(h, entry.key + total(4, entry.value));
  return h;
}

u64 alloc(u64 n) {
  u64 h = 0;
  u64 ring_sum = 0;
  for (u64 first = 0; first < n; first += 1024) {
    h = mix(h, ring_sum);
    ring_sum = 2 * (1024 * first + 1023 * 1024 / 2);  // of (first + s) + first + s, over s
  }
  return h;
}

u64 scaled(double size, double scale) {
  return static_cast<u64>(std::max(1.0, std::round(size * scale)));
}

}  // namespace

std::uint64_t checksum(std::string_view workload, std::uint64_t n, double scale) {
  if (workload == "trees") return trees(n);
  if (workload == "churn") return churn(n, scaled(1'000'000, scale));
  if (workload == "lru") return lru(n, scaled(160'000, scale));
  return alloc(n);
}

}  // namespace weir::plain
