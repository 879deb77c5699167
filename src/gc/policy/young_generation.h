// How much to allocate between young collections, and what each one does.
#pragma once

#include <cstdint>

#include "src/gc/policy/survival.h"
#include "src/space/occupancy.h"

namespace weir::detail {

// A young generation that stays in a last-level cache of `cache_bytes` (0 if that is unknown).
std::uint64_t cache_share_bytes(std::uint64_t cache_bytes);
// Large enough that reading the roots, which every trace does, is a bounded part of the work.
std::uint64_t young_bytes_for_roots(const Survival& survival);
// Also large enough that copying is a small part of the work, and otherwise `cache_share_bytes`.
std::uint64_t efficient_young_bytes(const Survival& survival, std::uint64_t cache_share_bytes);
// As much of `wanted_bytes` as leaves room for the survivors, or else HeapOptions::young_bytes.
std::uint64_t young_budget_bytes(std::uint64_t wanted_bytes, const Survival& survival,
                                 const Occupancy& heap, const HeapOptions& options);

// Whether a young collection has to find what is dead.
enum class Tracing : std::uint8_t {
  kRequired,
  kWanted,    // unless that would overrun the pause target
  kOptional,  // only allocation asks for the collection
};

struct YoungPlan {
  bool promotes_in_bulk = false;
  std::uint32_t tenure_age = 0;
  std::uint32_t workers = 1;
  bool promotes_pinned = false;  // however young they are
  bool scans_cards = false;      // even if it promotes in bulk
  bool is_timed = false;         // for YoungOutcome::work_duration
};

YoungPlan plan_young(Tracing tracing, std::uint64_t allocated_bytes, const Survival& survival,
                     const Occupancy& heap, const HeapOptions& options);

}  // namespace weir::detail
