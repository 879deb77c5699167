#include "src/gc/parts/evacuator.h"

#include <optional>

#include "src/gc/parts/old_regions.h"

namespace weir::detail {
namespace {

// With more pinned in a region, the gaps between them would make poor buffers, and each young
// collection would pay for them again.
constexpr std::size_t kMaxYoungPins = 64;
constexpr std::uint64_t kMaxYoungPinnedDivisor = 8;

}  // namespace

Evacuator::Evacuator(const HeapOptions& options, Space& space, const ObjectModel& model,
                     WorkerGang& gang, const Marker& marker, RememberedCards& remembered,
                     const ReferenceProcessor& references, Allocator& allocator, Observer& observer)
    : options_(options),
      space_(space),
      model_(model),
      gang_(gang),
      references_(references),
      allocator_(allocator),
      observer_(observer),
      shared_{.space = space,
              .model = model,
              .marker = marker,
              .remembered = remembered,
              .pool{space.range(), options},
              .copy_space{space, options.stress},
              .has_kept{space.range(), space.region_shift()}} {
  collection_set_.reserve(space.region_count());
  shared_.cards.parts.reserve(space.region_count());
  for (std::uint32_t i = 0; i < gang.count(); ++i) workers_.emplace_back(options, shared_);
}

EvacuationCounts Evacuator::run(Pause& pause, const YoungPlan& plan,
                                std::span<Region* const> old_regions, RootSet& roots,
                                WeakTables& weak_tables) {
  WEIR_CHECK(old_regions.empty() || !plan.promotes_in_bulk || plan.scans_cards,
             "the cards that refer to old regions are scanned when those are evacuated");
  if (plan.promotes_in_bulk) promote_in_bulk(plan.scans_cards);
  build_collection_set(old_regions);
  plan_card_search(plan);
  shared_.copy_space.begin();
  for (EvacuationWorker& worker : workers_) worker.begin(plan.tenure_age);

  const auto now = [&] { return plan.is_timed ? Clock::now() : Clock::time_point(); };
  const Clock::time_point start = now();
  const std::uint64_t root_work_bytes = update_roots(pause, plan, roots).as_copied_bytes();
  // The copies that the roots have led to count as work, and reading the roots does not.
  const EvacuationCounts& so_far = workers_[0].counts;
  const std::uint64_t copied =
      copy_work(so_far.copied_objects, so_far.young_copy_bytes + so_far.old_copy_bytes);
  const Clock::time_point work_start =
      start +
      std::chrono::round<Clock::duration>(
          (now() - start) * (as_real(root_work_bytes) / as_real(root_work_bytes + copied + 1)));
  trace(plan.workers);
  {
    const PhaseScope phase(observer_, Phase::kWeak);
    references_.process(pause, *this);
    weak_tables.sweep(pause, extent(), *this);
  }
  workers_[0].flush();
  shared_.copy_space.end();
  report_objects();
  settle_regions();
  EvacuationCounts counts = count_work();
  counts.root_work_bytes = root_work_bytes;
  counts.work_duration = now() - work_start;
  return counts;
}

// ---- Preparing

// With nothing young left, a dirty card matters only to the candidates for evacuation. Unless this
// pause is to scan it, it is left pending.
void Evacuator::promote_in_bulk(bool scans_cards) {
  const PhaseScope phase(observer_, Phase::kPromote);
  CardTable& cards = space_.cards();
  RememberedCards& remembered = shared_.remembered;
  if (!scans_cards) {
    for_each_old_region(space_, gang_, [&](const Region& region) {
      const Span span = cards_to_search(region);
      if (span.is_empty()) return;
      cards.for_each_dirty_group(span, [&](Address group, std::uint32_t mask) {
        if (remembered.is_active()) remembered.unrank(group, mask);
        cards.fill({group, group + kCardGroupBytes}, CardTable::kClean);
      });
      cards.forget_queued(region.bottom);
    });
  }
  Statistics& statistics = observer_.statistics;
  space_.for_each(Generation::kYoung, [&](Region& region) {
    space_.make_old(region);
    region.is_bulk_promoted = true;
    if (scans_cards) {
      cards.dirty_in_pause(region.used());
    } else if (remembered.is_active()) {
      remembered.unrank(region);
    }
    statistics.promoted_bytes += region.used().size_bytes();
    ++statistics.regions_kept_in_place;
  });
}

void Evacuator::build_collection_set(std::span<Region* const> old_regions) {
  shared_.is_young_only = old_regions.empty();
  collection_set_.assign(old_regions.begin(), old_regions.end());
  space_.for_each(Generation::kYoung, [&](Region& region) { collection_set_.push_back(&region); });
  for (Region* region : collection_set_) space_.add_to_collection_set(*region);
}

Span Evacuator::cards_to_search(const Region& region) {
  const CardTable& cards = space_.cards();
  return cards.is_queued() ? cards.queued_span(region.bottom).within(region.used()) : region.used();
}

void Evacuator::plan_card_search(const YoungPlan& plan) {
  CardSearch& search = shared_.cards;
  search.parts.clear();
  search.next = 0;
  search.is_sieved = plan.promotes_in_bulk;
  if (plan.promotes_in_bulk && !plan.scans_cards) return;  // they are all clean by now
  CardTable& cards = space_.cards();
  const RegionSet& old = space_.old_regions();
  for (auto index = old.next(0); index != RegionSet::kNone; index = old.next(index + 1)) {
    if (cards.is_queued() && !cards.has_queued(index)) continue;
    Region& region = space_.region(index);
    const Span span = cards_to_search(region);
    if (span.is_empty() || space_.state(region) != RegionState::kOld) continue;
    cards.forget_queued(region.bottom);
    if (region.holds_large_data(model_)) {
      cards.fill(span, CardTable::kClean);
    } else {
      search.parts.push_back({&region, span});
    }
  }
}

// ---- Tracing

// Before anything is copied.
RootWork Evacuator::pin_objects(Pause& pause, RootSet& roots) {
  pinned_.clear();
  if (collection_set_.empty()) return {};
  EvacuationCounts& counts = workers_[0].counts;
  const auto pin_and_count = [&](const RootGroup&, Ref object) {
    if (!pin(object)) return;
    ++counts.ambiguous_objects;
    counts.ambiguous_bytes += model_.size(object);
  };
  const RootWork work = roots.ambiguous.for_each_pinned(pause, AmbiguousRoots::Within::kFromSpace,
                                                        ages(), pin_and_count);
  for (const Region* region : collection_set_) {
    for (const Ref object : roots.pins.in(*region)) pin(object);
  }
  pinned_.sort();
  return work;
}

// False if it is pinned already.
bool Evacuator::pin(Ref object) {
  if (Header::of(object).is_kept()) return false;
  workers_[0].pin(object);
  const Address place = object.address();
  const bool is_listed =
      !space_.region_of(place).is_large() && pinned_.add({place, place + model_.size(object)});
  if (!is_listed) shared_.has_kept[place] = true;
  return true;
}

// A stack's ambiguous roots pin a few new objects at every collection, and most die soon after.
// Promoting a region for each would fill the heap with empty ones. By page, that costs only a page.
void Evacuator::choose_regions_to_stay_young() {
  if (space_.is_by_page()) return;
  const std::uint32_t tenure_age = options_.tenure_age.value_or(Header::kMaxAge);
  const auto is_due = [&](Span object) {
    return Header::of(Ref(object.begin)).age() >= tenure_age;
  };
  for (std::span<const Span> rest = pinned_.all(); !rest.empty();) {
    const Region& region = space_.region_of(rest.front().begin);
    const std::span<const Span> own = pinned_.in(region.used());
    rest = rest.subspan(own.size());
    const bool is_few = own.size() <= kMaxYoungPins &&
                        total_bytes(own) <= space_.region_bytes() / kMaxYoungPinnedDivisor;
    if (space_.state(region) != RegionState::kFromYoung || !is_few ||
        std::ranges::any_of(own, is_due))
      continue;
    space_.plan_to_stay_young(region);
    workers_[0].counts.kept_bytes -= total_bytes(own);
  }
}

RootWork Evacuator::update_roots(Pause& pause, const YoungPlan& plan, RootSet& roots) {
  const PhaseScope phase(observer_, Phase::kRoots);
  RootWork work = pin_objects(pause, roots);
  if (!plan.promotes_pinned) choose_regions_to_stay_young();
  if (plan.promotes_in_bulk && collection_set_.empty()) {
    roots.pass_over(pause);
  } else {
    root_scan_.run(pause, roots, extent(), work, [this](Ref object) { return retain(object); });
    roots.last_work = work;
  }
  return work;
}

void Evacuator::trace(std::uint32_t workers) {
  shared_.pool.open();
  gang_.run(workers, [&](std::uint32_t number) {
    const bool is_first = number == 0;
    if (!is_first && !shared_.pool.join()) return;
    EvacuationWorker& worker = workers_[number];
    worker.is_shared = workers > 1;
    std::optional<PhaseScope> phase;

    if (is_first) phase.emplace(observer_, Phase::kCards);
    worker.scan_cards();
    if (is_first) phase.emplace(observer_, Phase::kEvacuate);
    do {
      worker.drain();
    } while (shared_.pool.wait_for_work(worker.stack));
    worker.is_shared = false;
    if (!is_first) worker.flush();
  });
}

void Evacuator::drain() {
  EvacuationWorker& worker = workers_[0];
  for (;;) {
    do {
      worker.drain();
    } while (shared_.pool.refill(worker.stack));
    const std::optional<std::uint32_t> index = shared_.pool.take_overflow();
    if (!index) return;
    rescan(space_.region(*index));
  }
}

// Calls `visit(Ref, Header, size_bytes)` for all that starts in a region, some of it forwarded.
template <class Visit>
void Evacuator::walk_evacuated(const Region& region, Visit&& visit) const {
  if (!region.has_starts()) return;
  for (Span rest = region.used(); !rest.is_empty();) {
    const Ref object(rest.begin);
    const Header header = Header::of(object);
    const std::uint64_t size_bytes = model_.size(header.destination(object));
    visit(object, header, size_bytes);
    rest.begin += size_bytes;
  }
}

void Evacuator::rescan(const Region& region) {
  EvacuationWorker& worker = workers_[0];
  worker.flush();
  const bool is_evacuating = is_from_space(space_.state(region));
  walk_evacuated(region.is_large() ? *region.head : region,
                 [&](Ref object, Header header, std::uint64_t) {
                   if (is_evacuating && !header.is_kept()) return;
                   worker.rescan(object);
                   // The pool may hold a slot of the next object, which must not be done twice.
                   while (shared_.pool.refill(worker.stack)) worker.drain();
                 });
}

Ref Evacuator::survivor(Ref object) const {
  if (!is_from_space(space_.state(object.address()))) return object;
  const Header header = Header::of(object);
  return header.is_reached() ? header.destination(object) : Ref();
}

// ---- Finishing

void Evacuator::report_objects() const {
  if (!observer_.watches_objects()) return;
  for (const Region* region : collection_set_) {
    walk_evacuated(*region, [&](Ref object, Header header, std::uint64_t) {
      if (header.is_forwarded()) return observer_.moved(object, header.destination(object));
      if (!header.is_kept() && !is_filler(header)) observer_.freed(object);
    });
  }
}

// A region in which an object was kept is promoted in place, or stays young. The others are freed.
void Evacuator::settle_regions() {
  std::vector<Region*>& kept = collection_set_;
  std::erase_if(kept, [this](Region* region) {
    const bool is_kept = shared_.has_kept[(region->is_large() ? region->head : region)->bottom] ||
                         !pinned_.in(region->used()).empty();
    if (!is_kept) space_.release(*region);
    return !is_kept;
  });
  if (kept.empty()) return;

  const PhaseScope phase(observer_, Phase::kPromote);
  observer_.statistics.regions_kept_in_place += kept.size();
  std::uint32_t walks = 0;
  for (Region* region : kept) {
    stays_young(space_.state(*region)) ? space_.stay_young(*region) : space_.make_old(*region);
    walks += shared_.has_kept[region->bottom] ? 1 : 0;
  }
  std::atomic<std::size_t> next{0};
  gang_.run(walks / 2, [&](std::uint32_t number) {
    for (std::size_t i = next++; i < kept.size(); i = next++)
      tidy_kept_region(*kept[i], workers_[number]);
    workers_[number].flush();
  });
  for (Region* region : kept) {
    shared_.has_kept[region->bottom] = false;
    space_.state(*region) == RegionState::kYoung ? reopen_young_region(*region)
                                                 : space_.drop_fillers(*region, model_);
  }
}

// The rest of the region becomes fillers, since it points into regions that are now free.
void Evacuator::tidy_kept_region(Region& region, EvacuationWorker& worker) const {
  const auto fill = [this](Span gap) {
    space_.poison(gap);
    write_filler(gap);
  };
  const bool is_young = space_.state(region) == RegionState::kYoung;
  Address gap_begin = region.first;
  const auto tidy = [&](Ref object, Header header, std::uint64_t size_bytes) {
    if (!header.is_kept()) return;
    fill({std::exchange(gap_begin, object.address() + size_bytes), object.address()});
    (is_young && header.age() < Header::kMaxAge ? header.older() : header)
        .released()
        .write_to(object);
    if (is_young) return;
    for_each_slot(model_, object, [&](const ObjectSlot& found) {
      worker.remember(found.place, model_.target(found.slot));
    });
  };

  if (shared_.has_kept[region.bottom]) {
    walk_evacuated(region, tidy);
  } else {
    for (const Span object : pinned_.in(region.used()))
      tidy(Ref(object.begin), Header::of(Ref(object.begin)), object.size_bytes());
  }
  if (is_young) region.top = space_.extent(region).end;
  if (!region.is_large()) fill({gap_begin, region.top});
}

// Under stress, the memory that objects have left is not reused at once.
void Evacuator::reopen_young_region(Region& region) {
  model_.walk_objects<0>(region.used(), [&](Ref object, std::uint64_t size_bytes, const Shape&) {
    const Span place{object.address(), object.address() + size_bytes};
    if (region.has_anchors) space_.starts().anchor(place);
    if (is_filler(Header::of(object)) && !options_.stress.always_move)
      allocator_.add_eden_gap(place);
  });
}

EvacuationCounts Evacuator::count_work() {
  EvacuationCounts total;
  for (const EvacuationWorker& worker : workers_) {
    total.cards_searched += worker.counts.cards_searched;
    total.cards_scanned += worker.counts.cards_scanned;
    total.copied_objects += worker.counts.copied_objects;
    total.young_copy_bytes += worker.counts.young_copy_bytes;
    total.old_copy_bytes += worker.counts.old_copy_bytes;
    total.kept_bytes += worker.counts.kept_bytes;
    total.tenured_bytes += worker.counts.tenured_bytes;
    total.ambiguous_objects += worker.counts.ambiguous_objects;
    total.ambiguous_bytes += worker.counts.ambiguous_bytes;
  }
  Statistics& statistics = observer_.statistics;
  statistics.cards_searched += total.cards_searched;
  statistics.cards_scanned += total.cards_scanned;
  statistics.copied_objects += total.copied_objects;
  statistics.copied_bytes += total.young_copy_bytes + total.old_copy_bytes;
  statistics.promoted_bytes += total.old_copy_bytes + total.kept_bytes - total.tenured_bytes;
  return total;
}

}  // namespace weir::detail
