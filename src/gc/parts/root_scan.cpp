#include "src/gc/parts/root_scan.h"

#include <atomic>

#include "src/base/native_memory.h"
#include "src/gc/parts/batch_claims.h"
#include "src/roots/from_space_bounds.h"

namespace weir::detail {
namespace {

// Enough for the roots that a program sets between two pauses. Beyond that, copying takes the time.
constexpr std::size_t kMaxFindings = 8 << 10;

SlotFilter from_space_filter(const Space& space) {
  return {space.codec(),
          {.heap_begin = space.range().begin,
           .heap_bytes = space.range().size_bytes(),
           .shift = space.region_shift(),
           .table = Address::of(&space.states()[space.range().begin]),
           .bits = bits_of(RegionState::kFromYoung)}};
}

}  // namespace

RootScan::RootScan(Space& space, const ObjectModel& model, WorkerGang& gang)
    : space_(space), model_(model), gang_(gang), filter_(from_space_filter(space)) {}

[[gnu::flatten]] void RootScan::sift(const WordSieve& sieve, std::span<const SlotRange> arrays,
                                     FunctionRef<void(Slot)> visit) const {
  const SlotFilter filter = filter_;
  const auto offer_as = [&](SlotKind kind) {
    return [&, kind](Address place) __attribute__((always_inline)) {
      if (filter.passes({place, kind})) [[unlikely]]
        visit(Slot{place, kind});
    };
  };
  for (const auto& [first, count, kind] : arrays) {
    if (kind == SlotKind::kValue) [[likely]] {
      sieve.for_each_wide(first, count, offer_as(SlotKind::kValue));
    } else if (kind == SlotKind::kEncoded && model_.codec().slot_bytes() == 4) {
      sieve.for_each_narrow(first, count, offer_as(SlotKind::kEncoded));
    } else {
      sieve.for_each_wide(first, count, offer_as(kind));
    }
  }
}

void RootScan::run(Pause& pause, RootSet& roots, Extent listed, RootWork& work, Evacuate evacuate) {
  bool has_stray = false;
  const SlotReader reader(model_.codec());
  const auto update_slot = [&](Slot slot) {
    const Ref object = reader.target(slot);
    if (!object) return;
    if (!space_.range().contains(object.address())) {
      has_stray = true;
    } else if (const Ref moved = evacuate(object); moved != object) {
      model_.redirect(slot, moved);
    }
  };
  roots.for_each_lone(pause, filter_, listed, work, update_slot);

  RootWork arrays;
  roots.prepare_arrays(pause, arrays);
  work.arrays += arrays.arrays;
  work.array_slots += arrays.array_slots;
  const WordSieve sieve = arrays.array_slots < kMinBoundedWords
                              ? WordSieve()
                              : WordSieve(model_.codec(), from_space_bounds(space_));
  const auto update = [&](std::span<const SlotRange> part) { sift(sieve, part, update_slot); };
  if (const std::uint32_t workers = prepare_workers(arrays); workers > 1) {
    share_arrays(pause, roots, sieve, workers, update);
  } else {
    roots.for_each_array(pause.threads(), [] { return true; }, update);
  }
  if (has_stray) roots.fail_with_stray(pause);
}

// Gives how many are worth waking, and have a list.
std::uint32_t RootScan::prepare_workers(const RootWork& arrays) {
  const std::uint32_t wanted = workers_for(arrays, gang_);
  while (findings_.size() + 1 < wanted) {
    if (!try_allocating([this] { findings_.push_back({with_room_for<Slot>(kMaxFindings), {}}); }))
      return static_cast<std::uint32_t>(findings_.size() + 1);
  }
  return wanted;
}

// The embedder's ranges may overlap, so a slot may be read while worker 0 updates it. Then it is
// listed needlessly at worst, and `update` looks at it again.
void RootScan::share_arrays(Pause& pause, const RootSet& roots, const WordSieve& sieve,
                            std::uint32_t workers, ArrayBatches::VisitArrays update) {
  Safepoints::ThreadList& threads = pause.threads();
  std::atomic<std::uint64_t> next_batch{0};
  gang_.run(workers, [&](std::uint32_t number) {
    BatchClaims claims(next_batch);
    if (number == 0) return roots.for_each_array(threads, [&] { return claims.claim(); }, update);

    Findings& found = findings_[number - 1];
    const auto list = [&](std::span<const SlotRange> part) {
      if (found.unfinished_batch) return;
      sift(sieve, part, [&](Slot slot) {
        if (found.slots.size() < kMaxFindings) return found.slots.push_back(slot);
        found.unfinished_batch = claims.last();
      });
    };
    roots.for_each_array(threads, [&] { return !found.unfinished_batch && claims.claim(); }, list);
  });

  for (Findings& found : findings_) {
    for (const Slot slot : found.slots) update({{SlotRange{slot.address, 1, slot.kind}}});
    found.slots.clear();
    if (const std::optional<std::uint64_t> batch = std::exchange(found.unfinished_batch, {})) {
      std::uint64_t met = 0;
      roots.for_each_array(threads, [&] { return met++ == *batch; }, update);
    }
  }
}

}  // namespace weir::detail
