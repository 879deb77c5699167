#include "src/gc/parts/compactor.h"

#include <algorithm>
#include <cstring>

namespace weir::detail {

static_assert(MarkBitmap::kBlockBytes == kCardBytes, "the start table lends an entry a card");

Compactor::Compactor(Space& space, const ObjectModel& model, Allocator& allocator, WorkerGang& gang,
                     Marker& marker, Observer& observer)
    : space_(space),
      allocator_(allocator),
      observer_(observer),
      gang_(gang),
      marker_(marker),
      model_(model),
      bitmap_(marker.bitmap()),
      moves_(space_.range(), space_.region_shift()),
      progress_(space_.region_count()),
      live_regions_(with_room_for<Region*>(space_.region_count())),
      destinations_(with_room_for<Region*>(space_.region_count())) {}

std::uint64_t Compactor::run(Pause& pause, Compaction compaction, RootSet& roots,
                             WeakTables& weak_tables) {
  const PhaseScope phase(observer_, Phase::kCompact);
  const std::vector<Region*>& used = marker_.regions();
  marker_.report_dead(pause);
  block_offsets_.emplace(space_.starts(), used);
  gang_.for_each(used.size(), [&](std::size_t i) { measure(*used[i]); });
  release_dead_regions();
  if (!list_reported_roots(pause, roots)) compaction = Compaction::kNone;
  plan(compaction);
  std::uint64_t bulk_promoted_live_bytes = 0;
  for (const Region* region : live_regions_) {
    if (region->is_bulk_promoted) bulk_promoted_live_bytes += progress(*region).live_bytes;
  }

  // Everything outside the heap first, while the objects are still in place.
  update_roots(pause, roots);
  weak_tables.sweep(pause, *this);
  report_moves();

  gang_.for_each(live_regions_.size(), [&](std::size_t i) {
    Region& region = *live_regions_[i];
    if (has_moves_) {
      with_encoding(model_.codec().encoding,
                    [&]<RefEncoding kEncoding>() { update_slots<kEncoding>(region); });
    }
    if (!moves_[region.bottom].stays) return slide(region);
    if (!region.is_large()) marker_.fill_gaps(region);
  });

  block_offsets_.reset();
  offer_holes(compaction);
  gang_.for_each(used.size(), [&](std::size_t i) { marker_.forget(*used[i]); });
  marker_.end();
  settle_regions();
  return bulk_promoted_live_bytes;
}

// ---- Planning

void Compactor::measure(const Region& region) {
  std::uint64_t live_bytes = 0;
  if (region.is_large()) {
    live_bytes = marker_.live_bytes(region);
  } else {
    for (Address block = region.bottom; block < region.top; block += MarkBitmap::kBlockBytes) {
      (*block_offsets_)[block] = static_cast<std::uint32_t>(live_bytes);
      live_bytes += MarkBitmap::bytes_of(bitmap_.bits(block));
    }
  }
  progress(region).live_bytes = live_bytes;
}

void Compactor::release_dead_regions() {
  live_regions_.clear();
  for (Region* region : marker_.regions()) {
    progress(*region).live_bytes == 0 ? space_.release(*region) : live_regions_.push_back(region);
  }
}

void Compactor::plan(Compaction compaction) {
  // Moving a region costs as much however little it gains, so one that is 97% full stays.
  constexpr std::uint64_t kMinGainDivisor = 32;
  const std::uint64_t dense_bytes = space_.region_bytes() - space_.region_bytes() / kMinGainDivisor;
  for (const Region* region : live_regions_) {
    const bool is_dense =
        compaction == Compaction::kUsual && progress(*region).live_bytes >= dense_bytes;
    moves_[region->bottom].stays =
        compaction == Compaction::kNone || is_dense || !region->is_movable();
  }

  // Destinations are the free regions and those that move, lowest first. None lies above its
  // source, since the source itself is one.
  destinations_.clear();
  has_moves_ = false;
  Span room;
  std::uint32_t next_index = 0;
  const auto open_next = [&] {
    const auto is_taken = [&](const Region& region) {
      return space_.state(region) != RegionState::kFree && moves_[region.bottom].stays;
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
Address Compactor::find_split(const Region& region, std::uint64_t room_bytes) const {
  const std::uint32_t* const first = &(*block_offsets_)[region.bottom];
  const std::uint32_t* const last = &(*block_offsets_)[region.top - 1];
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

[[gnu::always_inline]] inline Ref Compactor::forward(Ref object) const {
  const Address from = object.address();
  const Move& move = moves_[from];
  if (move.stays) return object;
  return Ref((from < move.split ? move.below : move.above) + live_bytes_before(from));
}

Ref Compactor::survivor(Ref object) const {
  return marker_.is_live(object) ? forward(object) : Ref();
}

// ---- Updating and moving

// A slot that is reported twice must not be forwarded twice, so all are read before any changes.
// With no memory for that, nothing can move.
bool Compactor::list_reported_roots(Pause& pause, RootSet& roots) {
  bool is_complete = true;
  roots.for_each_reported(pause, [&](const RootGroup&, Slot slot, Ref object) {
    is_complete = is_complete && try_append(reported_roots_, std::pair(slot, object));
  });
  return is_complete;
}

void Compactor::update_roots(Pause& pause, RootSet& roots) {
  const auto update = [this](Slot slot, Ref object) {
    if (forward(object) != object) model_.redirect(slot, forward(object));
  };
  roots.for_each_own(pause, [&](const RootGroup&, Slot slot, Ref object) { update(slot, object); });
  for (const auto& [slot, object] : std::exchange(reported_roots_, {})) update(slot, object);
}

void Compactor::report_moves() const {
  if (!observer_.watches_objects()) return;
  for (const Region* region : live_regions_) {
    bitmap_.for_each_run(region->used(), [&](Span run) {
      model_.walk_objects(run, [&](Ref object, std::uint64_t, const Shape&) {
        if (forward(object) != object) observer_.moved(object, forward(object));
      });
    });
  }
}

template <RefEncoding kEncoding>
void Compactor::update_slots(const Region& region) const {
  const RefCodec codec = model_.codec<kEncoding>();
  const Span window = region.used();
  const auto update = [this, codec](Address slot) __attribute__((always_inline)) {
    const Value value = codec.read(slot);
    const Ref target = codec.unbox(value);
    if (target && !moves_[target.address()].stays)
      codec.write(slot, codec.moved(value, forward(target)));
  };
  const auto update_object = [&](Ref object, const Shape& shape,
                                 auto&& on_mapped) __attribute__((always_inline)) {
    walk_slots<kEncoding>(
        model_, object, shape, on_mapped,
        [&](Span elements) { walk_elements<kEncoding>(elements.within(window), update); },
        [&](const TypeRecord& record) {
          walk_irregular_slots(object, record, window, [this](const ObjectSlot& found) {
            if (const Ref target = model_.target(found.slot))
              model_.redirect(found.slot, forward(target));
          });
        });
  };

  // Each region of a large object does its own part. The mapped slots are all in the first.
  if (!region.has_starts()) {
    const Ref object(region.head->bottom);
    return update_object(object, model_.shape(object), [](Address) {});
  }
  // The next run is being fetched while this one is updated.
  for (Span next = bitmap_.next_run(window); !next.is_empty();) {
    const Span run = std::exchange(next, bitmap_.next_run({next.end, window.end}));
    prefetch_object(Ref(next.begin));
    model_.walk_objects(run, [&](Ref object, std::uint64_t, const Shape& shape) {
      update_object(object, shape, update);
    });
  }
}

// Regions are claimed in ascending order and objects only move down, so a wait always ends.
void Compactor::slide(const Region& region) {
  const Move& move = moves_[region.bottom];
  for (const Span part : {Span{region.bottom, move.split}, Span{move.split, region.top}}) {
    const Span first = bitmap_.next_run(part);
    if (first.is_empty()) continue;
    Address to = forward(Ref(first.begin)).address();
    WEIR_CHECK(to <= first.begin, "objects only move down");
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

void Compactor::offer_holes(Compaction compaction) {
  for (const Region* region : live_regions_) {
    if (region->is_large() || !moves_[region->bottom].stays) continue;
    if (!region->is_non_moving && compaction != Compaction::kMaximal) continue;
    bitmap_.for_each_gap(region->used(), [&](Span gap) { allocator_.add_hole(gap); });
  }
}

void Compactor::settle_regions() {
  for (Region* region : live_regions_) {
    const bool stays = std::exchange(moves_[region->bottom].stays, true);
    stays || progress(*region).new_top ? space_.make_old(*region) : space_.release(*region);
  }
  for (Region* region : destinations_) {
    if (space_.state(*region) == RegionState::kFree) space_.acquire(*region, Generation::kOld);
    const Address new_top = std::exchange(progress(*region).new_top, {});
    space_.poison({new_top, region->top});
    region->top = new_top;
  }
}

}  // namespace weir::detail
