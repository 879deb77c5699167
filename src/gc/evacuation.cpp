#include "src/gc/evacuation.h"

#include <optional>

#include "src/heap/runtime.h"

namespace weir::detail {

Evacuation::Evacuation(Runtime& runtime, Workers& workers, const Marking& marking,
                       RememberedSets& remembered)
    : runtime_(runtime),
      space_(runtime.space),
      workers_(workers),
      shared_{runtime,
              marking,
              remembered,
              {space_.range(), runtime.options},
              {space_, runtime.options.stress}} {
  for (std::uint32_t i = 0; i < workers.count(); ++i) evacuators_.emplace_back(shared_);
}

EvacuationWork Evacuation::run(const EvacuationPlan& plan) {
  if (plan.promotes_in_place) promote_in_place();
  choose_regions(plan);
  plan_card_search(plan);
  shared_.copy_space.begin();
  for (Evacuator& evacuator : evacuators_) evacuator.begin(plan.tenure_age);

  trace(plan.workers);
  {
    const PhaseScope phase(runtime_.observer, Phase::kWeak);
    process_references(runtime_, *this);
    runtime_.sweep_weak_tables(*this);
  }
  evacuators_[0].flush();
  shared_.copy_space.end();
  report_objects();
  settle_regions();
  return count_work();
}

// ---- Preparing

// With nothing young left, no card needs to be dirty, unless it has a remembered set to feed.
void Evacuation::promote_in_place() {
  const PhaseScope phase(runtime_.observer, Phase::kPromote);
  CardTable& cards = space_.cards();
  space_.for_each(Generation::kOld, [&](const Region& region) {
    if (shared_.feeds_sets(region)) return;
    cards.fill(cards_to_search(region), CardTable::kClean);
    cards.forget_queued(region.bottom);
  });
  Statistics& statistics = runtime_.observer.statistics;
  space_.for_each(Generation::kYoung, [&](Region& region) {
    space_.make_old(region);
    region.is_untraced = true;
    if (shared_.feeds_sets(region)) cards.dirty_in_pause(region.used());
    statistics.promoted_bytes += region.used().size_bytes();
    ++statistics.regions_kept_in_place;
  });
}

void Evacuation::choose_regions(const EvacuationPlan& plan) {
  is_young_only_ = plan.old_regions.empty();
  regions_ = plan.old_regions;
  space_.for_each(Generation::kYoung, [&](Region& region) { regions_.push_back(&region); });
  for (const Region* region : regions_) {
    std::uint8_t flags = region_flag::kCollecting;
    if (!region->is_movable()) flags |= region_flag::kStays;
    if (region->generation == Generation::kOld) flags |= region_flag::kTenured;
    space_.flags()[region->bottom] = flags;
  }

  // The card table merges the remembered sets, and drops their duplicates.
  for (const Region* region : plan.old_regions) {
    shared_.remembered.for_each_card(*region, [&](Address card) {
      const Region& source = space_.region_of(card);
      if (source.generation == Generation::kOld && card < source.top) space_.cards().dirty(card);
    });
    shared_.remembered.untrack(region->bottom);
  }
}

Span Evacuation::cards_to_search(const Region& region) {
  const CardTable& cards = space_.cards();
  return cards.is_queued() ? cards.queued_span(region.bottom).within(region.used()) : region.used();
}

void Evacuation::plan_card_search(const EvacuationPlan& plan) {
  CardSearch& search = shared_.cards;
  search.parts.clear();
  search.next = 0;
  search.is_sieved = plan.promotes_in_place;
  space_.for_each(Generation::kOld, [&](Region& region) {
    const Span span = cards_to_search(region);
    if (span.is_empty() || space_.flags()[region.bottom] != 0) return;
    space_.cards().forget_queued(region.bottom);
    if (region.is_large()) {
      const Shape& shape = runtime_.model.shape(Ref(region.head->bottom));
      if (shape.slot_map == 0 && shape.rest == Shape::Rest::kNone) return;
    }
    search.parts.push_back({&region, span});
  });
}

// ---- Tracing

void Evacuation::trace(std::uint32_t workers) {
  {
    const PhaseScope phase(runtime_.observer, Phase::kRoots);
    for (const Slot slot : runtime_.roots.gather()) evacuators_[0].update(slot);
    runtime_.roots.update_derived();
  }

  shared_.pool.open();
  workers_.run(workers, [&](std::uint32_t worker) {
    if (worker != 0 && !shared_.pool.join()) return;
    Evacuator& evacuator = evacuators_[worker];
    evacuator.is_shared = workers > 1;
    std::optional<PhaseScope> phase;

    if (worker == 0) phase.emplace(runtime_.observer, Phase::kCards);
    evacuator.scan_cards();
    if (worker == 0) phase.emplace(runtime_.observer, Phase::kEvacuate);
    do {
      evacuator.drain();
    } while (shared_.pool.wait_for_work(evacuator.stack));
    evacuator.is_shared = false;
    if (worker != 0) evacuator.flush();
  });
}

void Evacuation::drain() {
  Evacuator& evacuator = evacuators_[0];
  for (;;) {
    do {
      evacuator.drain();
    } while (shared_.pool.refill(evacuator.stack));
    const std::optional<std::uint32_t> index = shared_.pool.take_overflow();
    if (!index) return;
    rescan(space_.region(*index));
  }
}

// Calls `visit(Ref, Header, size_bytes)` for all that starts in a region, some of it forwarded.
template <class Visit>
void Evacuation::walk_evacuated(const Region& region, Visit&& visit) const {
  if (!region.has_starts()) return;
  for (Span rest = region.used(); !rest.is_empty();) {
    const Ref object(rest.begin);
    const Header header = Header::of(object);
    const std::uint64_t size_bytes = runtime_.model.size(header.destination(object));
    visit(object, header, size_bytes);
    rest.begin += size_bytes;
  }
}

void Evacuation::rescan(const Region& region) {
  Evacuator& evacuator = evacuators_[0];
  evacuator.flush();
  const bool is_evacuating = (space_.flags()[region.bottom] & region_flag::kCollecting) != 0;
  walk_evacuated(region.is_large() ? *region.head : region,
                 [&](Ref object, Header header, std::uint64_t) {
                   if (is_evacuating && !header.is_kept()) return;
                   evacuator.rescan(object);
                   // The pool may hold a slot of the next object, which must not be done twice.
                   while (shared_.pool.refill(evacuator.stack)) evacuator.drain();
                 });
}

Ref Evacuation::survivor(Ref object) const {
  if ((space_.flags()[object.address()] & region_flag::kCollecting) == 0) return object;
  const Header header = Header::of(object);
  return header.is_reached() ? header.destination(object) : Ref();
}

Findings& Evacuation::findings() { return gather_findings(evacuators_); }

// ---- Finishing

void Evacuation::report_objects() const {
  if (!runtime_.observer.watches_objects()) return;
  for (const Region* region : regions_) {
    walk_evacuated(*region, [&](Ref object, Header header, std::uint64_t) {
      if (header.is_forwarded()) return runtime_.observer.moved(object, header.destination(object));
      if (!header.is_kept() && !is_filler(header)) runtime_.observer.freed(object);
    });
  }
}

// A region in which an object was kept is promoted in place, and the others are freed.
void Evacuation::settle_regions() {
  std::vector<Region*> kept;
  for (Region* region : regions_) {
    const bool is_kept = (region->is_large() ? region->head : region)->is_kept;
    is_kept ? kept.push_back(region) : space_.release(*region);
  }
  if (kept.empty()) return;

  const PhaseScope phase(runtime_.observer, Phase::kPromote);
  runtime_.observer.statistics.regions_kept_in_place += kept.size();
  for (Region* region : kept) {
    region->is_kept = false;
    space_.make_old(*region);
  }
  std::atomic<std::size_t> next{0};
  workers_.run(static_cast<std::uint32_t>(kept.size() / 2), [&](std::uint32_t worker) {
    for (std::size_t i = next++; i < kept.size(); i = next++) {
      tidy_kept_region(*kept[i], evacuators_[worker]);
    }
    evacuators_[worker].flush();
  });
}

// The rest of the region becomes fillers, since it points into regions that are now free.
void Evacuation::tidy_kept_region(const Region& region, Evacuator& evacuator) const {
  const auto fill = [this](Span gap) {
    space_.poison(gap);
    write_filler(gap);
  };
  Address gap_begin = region.bottom;
  walk_evacuated(region, [&](Ref object, Header header, std::uint64_t size_bytes) {
    if (!header.is_kept()) return;
    fill({std::exchange(gap_begin, object.address() + size_bytes), object.address()});
    header.released().write_to(object);
    runtime_.model.for_each_slot(object, [&](Slot slot, Address place) {
      evacuator.remember(place, runtime_.model.target(slot));
    });
  });
  if (!region.is_large()) fill({gap_begin, region.top});
}

EvacuationWork Evacuation::count_work() {
  EvacuationWork total;
  for (const Evacuator& evacuator : evacuators_) {
    total.cards_searched += evacuator.work.cards_searched;
    total.cards_scanned += evacuator.work.cards_scanned;
    total.copied_objects += evacuator.work.copied_objects;
    total.young_copy_bytes += evacuator.work.young_copy_bytes;
    total.old_copy_bytes += evacuator.work.old_copy_bytes;
    total.kept_bytes += evacuator.work.kept_bytes;
    total.tenured_bytes += evacuator.work.tenured_bytes;
  }
  Statistics& statistics = runtime_.observer.statistics;
  statistics.cards_searched += total.cards_searched;
  statistics.cards_scanned += total.cards_scanned;
  statistics.copied_objects += total.copied_objects;
  statistics.copied_bytes += total.young_copy_bytes + total.old_copy_bytes;
  statistics.promoted_bytes += total.old_copy_bytes + total.kept_bytes - total.tenured_bytes;
  return total;
}

}  // namespace weir::detail
