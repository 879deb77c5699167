#include "src/gc/compaction.h"

#include <algorithm>
#include <cstring>

#include "src/heap/runtime.h"

namespace weir::detail {

static_assert(MarkBitmap::kBlockBytes == kCardBytes, "a block borrows its card's start entry");

Compaction::Compaction(Runtime& runtime, Workers& workers, Marking& marking)
    : runtime_(runtime),
      space_(runtime.space),
      workers_(workers),
      marking_(marking),
      model_(runtime.model),
      bitmap_(marking.bitmap()),
      starts_(space_.starts()),
      moves_(space_.range(), space_.region_shift()),
      progress_(space_.region_count()) {}

std::uint64_t Compaction::run(Effort effort) {
  const PhaseScope phase(runtime_.observer, Phase::kCompact);
  const std::vector<Region*>& used = marking_.regions();
  marking_.report_dead();
  workers_.for_each(used.size(), [&](std::size_t i) { measure(*used[i]); });
  release_dead_regions();
  plan(effort);
  std::uint64_t untraced_live_bytes = 0;
  for (const Region* region : live_regions_) {
    if (region->is_untraced) untraced_live_bytes += progress(*region).live_bytes;
  }

  // Everything outside the heap first, while the objects are still in place.
  runtime_.sweep_weak_tables(*this);
  update_roots();
  report_moves();

  workers_.for_each(live_regions_.size(), [&](std::size_t i) {
    Region& region = *live_regions_[i];
    if (has_moves_) {
      with_encoding(model_.codec().encoding,
                    [&]<RefEncoding kEncoding>() { update_slots<kEncoding>(region); });
    }
    if (!moves_[region.bottom].stays) return slide(region);
    if (!region.is_large()) marking_.fill_gaps(region);
  });

  offer_holes(effort);
  workers_.for_each(used.size(), [&](std::size_t i) { marking_.forget(*used[i]); });
  marking_.end();
  settle_regions();
  return untraced_live_bytes;
}

// ---- Planning

void Compaction::measure(const Region& region) {
  std::uint64_t live_bytes = 0;
  if (region.is_large()) {
    live_bytes = marking_.live_bytes(region);
  } else {
    for (Address block = region.bottom; block < region.top; block += MarkBitmap::kBlockBytes) {
      starts_.entry(block) = static_cast<std::uint32_t>(live_bytes);
      live_bytes += MarkBitmap::bytes_of(bitmap_.bits(block));
    }
  }
  progress(region).live_bytes = live_bytes;
}

void Compaction::release_dead_regions() {
  live_regions_.clear();
  for (Region* region : marking_.regions()) {
    progress(*region).live_bytes == 0 ? space_.release(*region) : live_regions_.push_back(region);
  }
}

void Compaction::plan(Effort effort) {
  // Moving a region costs as much however little it gains.
  const std::uint64_t dense_bytes = space_.region_bytes() - space_.region_bytes() / 32;
  for (const Region* region : live_regions_) {
    const bool is_dense = effort == Effort::kUsual && progress(*region).live_bytes >= dense_bytes;
    moves_[region->bottom].stays = effort == Effort::kSweep || is_dense || !region->is_movable();
  }

  // Destinations are the free regions and those that move, lowest first. None lies above its
  // source, since the source itself is one.
  destinations_.clear();
  has_moves_ = false;
  Span room;
  std::uint32_t next_index = 0;
  const auto open_next = [&] {
    const auto is_taken = [&](const Region& region) {
      return region.generation != Generation::kFree && moves_[region.bottom].stays;
    };
    while (is_taken(space_.region(next_index))) ++next_index;
    room = space_.extent(*destinations_.emplace_back(&space_.region(next_index++)));
  };
  const auto fill = [&](std::uint64_t size_bytes) {
    progress(*destinations_.back()).new_top = room.begin += size_bytes;
  };

  for (const Region* region : live_regions_) {
    Move& move = moves_[region->bottom];
    if (move.stays) continue;
    const std::uint64_t live_bytes = progress(*region).live_bytes;
    progress(*region).is_occupied = has_moves_ = true;
    if (room.is_empty()) open_next();
    move.below = room.begin;
    move.split = region->top;
    if (live_bytes <= room.size_bytes()) {
      fill(live_bytes);
      continue;
    }
    move.split = find_split(*region, room.size_bytes());
    const std::uint64_t below_bytes = live_bytes_before(move.split);
    fill(below_bytes);
    open_next();
    move.above = room.begin - below_bytes;
    fill(live_bytes - below_bytes);
  }
}

// The first live object that does not fit in `room_bytes` with those before it.
Address Compaction::find_split(const Region& region, std::uint64_t room_bytes) const {
  const std::uint32_t* const first = &starts_.entry(region.bottom);
  const std::uint32_t* const last = &starts_.entry(region.top - 1);
  const std::uint32_t* const past = std::upper_bound(first, last + 1, room_bytes);
  const Address block = region.bottom + static_cast<std::uint64_t>(past - 1 - first) * kCardBytes;

  // Only the start of a run is known to be the start of an object.
  Address at = bitmap_.run_start(block, region.bottom);
  for (std::uint64_t taken_bytes = live_bytes_before(at);;) {
    if (!bitmap_.is_marked(at)) at = bitmap_.next_run({at, region.top}).begin;
    const std::uint64_t size_bytes = model_.size(Ref(at));
    taken_bytes += size_bytes;
    if (taken_bytes > room_bytes) return at;
    at += size_bytes;
  }
}

[[gnu::always_inline]] inline Ref Compaction::forward(Ref object) const {
  const Address from = object.address();
  const Move& move = moves_[from];
  if (move.stays) return object;
  return Ref((from < move.split ? move.below : move.above) + live_bytes_before(from));
}

Ref Compaction::survivor(Ref object) const {
  return marking_.is_live(object) ? forward(object) : Ref();
}

// ---- Updating and moving

// A slot that was registered twice must not be forwarded twice, so all are read before any changes.
void Compaction::update_roots() {
  const std::span<const Slot> slots = runtime_.roots.gather();
  std::vector<Ref> targets;
  targets.reserve(slots.size());
  for (const Slot slot : slots) targets.push_back(forward(model_.target(slot)));
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (targets[i] != model_.target(slots[i])) model_.redirect(slots[i], targets[i]);
  }
  runtime_.roots.update_derived();
}

void Compaction::report_moves() const {
  if (!runtime_.observer.watches_objects()) return;
  for (const Region* region : live_regions_) {
    bitmap_.for_each_run(region->used(), [&](Span run) {
      model_.walk(run, [&](Ref object, std::uint64_t, const Shape&) {
        if (forward(object) != object) runtime_.observer.moved(object, forward(object));
      });
    });
  }
}

template <RefEncoding kEncoding>
void Compaction::update_slots(const Region& region) const {
  const RefCodec codec = model_.codec<kEncoding>();
  const Span window = region.used();
  const auto update = [this, codec](Address slot) __attribute__((always_inline)) {
    const Value value = codec.read(slot);
    const Ref target = codec.unbox(value);
    if (target && !moves_[target.address()].stays)
      codec.write(slot, codec.moved(value, forward(target)));
  };
  const auto update_rest = [&](Ref object, const Shape& shape) {
    if (shape.rest == Shape::Rest::kElements) {
      const Span part = model_.elements(object).within(window);
      for (Address slot = part.begin; slot < part.end; slot += codec.slot_bytes()) update(slot);
      return;
    }
    model_.for_each_other_slot(object, shape, window, [&](Slot slot, Address) {
      if (const Ref target = model_.target(slot)) model_.redirect(slot, forward(target));
    });
  };

  // Each region of a large object does its own part.
  if (!region.has_starts()) {
    const Ref object(region.head->bottom);
    return update_rest(object, model_.shape(object));
  }
  // The next run is being fetched while this one is updated.
  for (Span next = bitmap_.next_run(window); !next.is_empty();) {
    const Span run = std::exchange(next, bitmap_.next_run({next.end, window.end}));
    prefetch_object(Ref(next.begin));
    model_.walk(run, [&](Ref object, std::uint64_t, const Shape& shape) {
      model_.for_each_mapped_slot<kEncoding>(object, shape.slot_map, update);
      if (shape.rest != Shape::Rest::kNone) update_rest(object, shape);
    });
  }
}

// Regions are claimed in ascending order and objects only move down, so a wait always ends.
void Compaction::slide(const Region& region) {
  const Move& move = moves_[region.bottom];
  for (const Span part : {Span{region.bottom, move.split}, Span{move.split, region.top}}) {
    const Span first = bitmap_.next_run(part);
    if (first.is_empty()) continue;
    Address to = forward(Ref(first.begin)).address();
    const Region& destination = space_.region_of(to);
    if (&destination != &region) progress(destination).is_occupied.wait(true);

    bitmap_.for_each_run(part, [&](Span run) {
      if (to != run.begin) std::memmove(to.as<void>(), run.begin.as<void>(), run.size_bytes());
      to += run.size_bytes();
    });
  }
  progress(region).is_occupied = false;
  progress(region).is_occupied.notify_all();
}

// ---- Finishing

void Compaction::offer_holes(Effort effort) {
  for (const Region* region : live_regions_) {
    if (region->is_large() || !moves_[region->bottom].stays) continue;
    if (!region->is_non_moving && effort != Effort::kUtmost) continue;
    bitmap_.for_each_gap(region->used(), [&](Span gap) { runtime_.allocator.add_hole(gap); });
  }
}

void Compaction::settle_regions() {
  for (Region* region : live_regions_) {
    const bool stays = std::exchange(moves_[region->bottom].stays, true);
    stays || progress(*region).new_top ? space_.make_old(*region) : space_.release(*region);
  }
  for (Region* region : destinations_) {
    if (region->generation == Generation::kFree) space_.acquire(*region, Generation::kOld);
    const Address new_top = std::exchange(progress(*region).new_top, {});
    space_.poison({new_top, region->top});
    region->top = new_top;
  }
}

}  // namespace weir::detail
