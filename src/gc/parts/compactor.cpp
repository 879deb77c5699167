#include "src/gc/parts/compactor.h"

#include <algorithm>
#include <cstring>

namespace weir::detail {

Compactor::Compactor(Space& space, const ObjectModel& model, Allocator& allocator, WorkerGang& gang,
                     Marker& marker, Observer& observer)
    : space_(space),
      allocator_(allocator),
      observer_(observer),
      gang_(gang),
      marker_(marker),
      model_(model),
      bitmap_(marker.bitmap()),
      plan_(space, model, gang, marker),
      is_occupied_(space.range(), space.region_shift()) {}

std::uint64_t Compactor::run(Pause& pause, Compaction compaction, RootSet& roots,
                             WeakTables& weak_tables) {
  const PhaseScope phase(observer_, Phase::kCompact);
  marker_.report_dead(pause);
  if (!list_reported_roots(pause, roots)) compaction = Compaction::kNone;
  plan_.make(pause, compaction, roots, observer_.statistics);

  // Everything outside the heap first, while the objects are still in place.
  update_roots(pause, roots);
  weak_tables.sweep(pause, Extent::kAll, *this);
  report_moves();

  const std::span<Region* const> live = plan_.live_regions();
  const bool slides_in_parallel = !space_.is_by_page();
  for (const Region* region : live)
    is_occupied_[region->bottom] = slides_in_parallel && !plan_.move_of(region->bottom).stays;
  gang_.for_each(live.size(), [&](std::size_t i) {
    Region& region = *live[i];
    if (plan_.has_moves()) {
      with_encoding(model_.codec().encoding,
                    [&]<RefEncoding kEncoding>() { update_slots<kEncoding>(region); });
    }
    if (is_occupied_[region.bottom]) return slide(region);
    if (plan_.move_of(region.bottom).stays && !region.is_large()) marker_.fill_gaps(region);
  });
  for (Region* region : live) {
    if (!slides_in_parallel && !plan_.move_of(region->bottom).stays) slide_by_page(*region);
  }

  plan_.end_forwarding();
  offer_holes(compaction);
  const std::vector<Region*>& used = marker_.regions();
  gang_.for_each(used.size(), [&](std::size_t i) { marker_.forget(*used[i]); });
  marker_.end();
  plan_.settle_regions();
  return plan_.bulk_promoted_live_bytes();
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
    if (plan_.forward(object) != object) model_.redirect(slot, plan_.forward(object));
  };
  roots.for_each_own(pause, [&](const RootGroup&, Slot slot, Ref object) { update(slot, object); });
  for (const auto& [slot, object] : std::exchange(reported_roots_, {})) update(slot, object);
}

void Compactor::report_moves() const {
  if (!observer_.watches_objects()) return;
  for (const Region* region : plan_.live_regions()) {
    bitmap_.for_each_run(region->used(), [&](Span run) {
      model_.walk_objects(run, [&](Ref object, std::uint64_t, const Shape&) {
        if (plan_.forward(object) != object) observer_.moved(object, plan_.forward(object));
      });
    });
  }
}

void Compactor::update_slot(Slot slot) const {
  if (const Ref target = model_.target(slot)) model_.redirect(slot, plan_.forward(target));
}

// The weak sweep has forwarded the objects that own a stack's code.
void Compactor::update_unmapped(Ref object, const TypeRecord& record, Span window) const {
  if (record.role == TypeRecord::Role::kStack) {
    return StackObject(object).for_each_slot(CodeOwners::kLeftOut,
                                             [this](Slot slot) { update_slot(slot); });
  }
  walk_unmapped_slots(object, record, window,
                      [this](const ObjectSlot& found) { update_slot(found.slot); });
}

template <RefEncoding kEncoding>
void Compactor::update_slots(const Region& region) const {
  const RefCodec codec = model_.codec<kEncoding>();
  const Span window = region.used();
  const auto update = [this, codec](Address slot) __attribute__((always_inline)) {
    const Value value = codec.read(slot);
    const Ref target = codec.unbox(value);
    if (target && !plan_.move_of(target.address()).stays)
      codec.write(slot, codec.moved(value, plan_.forward(target)));
  };
  const auto update_object = [&](Ref object, const Shape& shape,
                                 auto&& on_mapped) __attribute__((always_inline)) {
    walk_slots<kEncoding>(
        object, shape, on_mapped,
        [&](Span elements) { walk_elements<kEncoding>(elements.within(window), update); },
        [&](const TypeRecord& record) {
          walk_tail_map<kEncoding>(object, record, window, update);
          if (record.has_unmapped_slots) update_unmapped(object, record, window);
        });
  };

  // Each region of a large object does its own part. The mapped slots are all in the first.
  if (!region.has_starts()) {
    const Ref object(region.head->bottom);
    return update_object(object, model_.shape(object), [](Address) {});
  }
  if (plan_.move_of(region.bottom).is_cleared) {
    for (const Span object : plan_.pinned_in(region)) {
      for_each_slot(
          model_, Ref(object.begin), [this](const ObjectSlot& found) { update_slot(found.slot); },
          [&](const TypeRecord& record) {
            update_unmapped(Ref(object.begin), record, Span::everything());
          });
    }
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

void Compactor::move_runs(Span part, Address& to) const {
  bitmap_.for_each_run(part, [&](Span run) {
    if (to != run.begin) std::memmove(to.as<void>(), run.begin.as<void>(), run.size_bytes());
    to += run.size_bytes();
  });
}

// Regions are claimed in ascending order and objects only move down, so a wait always ends.
void Compactor::slide(const Region& region) {
  const Address split = plan_.move_of(region.bottom).split;
  for (const Span part : {Span{region.bottom, split}, Span{split, region.top}}) {
    const Span first = bitmap_.next_run(part);
    if (first.is_empty()) continue;
    Address to = plan_.forward(Ref(first.begin)).address();
    WEIR_CHECK(to <= first.begin, "by region, objects only move down");
    if (to < region.bottom) is_occupied_[to].wait(true);
    move_runs(part, to);
  }
  is_occupied_[region.bottom] = false;
  is_occupied_[region.bottom].notify_all();
}

// The heap needs at most a window's worth of pages more than before.
void Compactor::slide_by_page(Region& region) {
  const Span extent = space_.extent(region);
  const std::span<const Span> pinned = plan_.pinned_in(region);
  // Up to here the region holds objects that have come to rest in it.
  Address settled = extent.begin;
  const auto drop_below = [&](Address end) {
    // A filler will follow each pinned object, and begin the region.
    Address from = pinned.empty() ? settled : region.first + kFillerHeaderBytes;
    for (const Span object : pinned) {
      if (from < end) space_.drop({from, std::max(from, std::min(object.begin, end))});
      from = object.end + kFillerHeaderBytes;
    }
    if (from < end) space_.drop({from, end});
  };

  const Address split = plan_.move_of(region.bottom).split;
  for (Span part : {Span{region.bottom, split}, Span{split, region.top}}) {
    part.begin = bitmap_.next_run(part).begin;
    if (part.is_empty()) continue;
    for (Address to = plan_.forward(Ref(part.begin)).address(); !part.is_empty();) {
      const Span window = Span{part.begin, part.begin + space_.sliding_window_bytes()}.within(part);
      Span arriving{to, to};
      bitmap_.for_each_run(window, [&](Span run) { arriving.end += run.size_bytes(); });
      space_.claim(arriving);
      move_runs(window, to);
      if (extent.contains(arriving.begin)) settled = to;
      drop_below(part.begin = window.end);
    }
  }
  drop_below(extent.end);
  if (pinned.empty()) return;

  // What is left is a region that stays.
  bitmap_.clear({region.bottom, region.top});
  for (const Span object : pinned) bitmap_.mark(object.begin, object.size_bytes(), false);
  marker_.fill_gaps(region);
}

// ---- Finishing

void Compactor::offer_holes(Compaction compaction) {
  for (const Region* region : plan_.live_regions()) {
    const CompactionPlan::Move& move = plan_.move_of(region->bottom);
    if (region->is_large() || !(move.stays || move.is_cleared)) continue;
    if (!region->is_non_moving && compaction != Compaction::kMaximal) continue;
    // By page, the ends of a pinned region are about to be cut off; see Space::drop_fillers.
    const bool is_cut = space_.is_by_page() && !region->is_non_moving;
    bitmap_.for_each_gap(region->used(), [&](Span gap) {
      if (is_cut && gap.end == region->top) return;
      if (is_cut && gap.begin == region->first)
        gap.begin = align_down(gap.end, space_.pages().unit_bytes());
      allocator_.add_hole(gap);
    });
  }
}

}  // namespace weir::detail
