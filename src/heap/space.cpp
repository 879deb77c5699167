#include "src/heap/space.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace weir::detail {
namespace {

constexpr std::uint64_t kGiB = std::uint64_t{1} << 30;

// A compressed reference needs no base below 32 GiB, and no shift either below 4 GiB.
Mapping reserve_heap(const HeapOptions& options) {
  if (options.refs == RefEncoding::kCompressed && options.fixed_mappings) {
    for (std::uint64_t at = kGiB; at + options.max_bytes <= 32 * kGiB; at += kGiB / 2) {
      if (Mapping low = Mapping::at(Address(at), options.max_bytes)) return low;
    }
  }
  // This alignment also puts the card table's preferred place on a page boundary.
  return Mapping::anywhere(options.max_bytes, "the heap (max_bytes)", 32 << 20);
}

RefCodec choose_codec(const HeapOptions& options, Span heap) {
  if (options.tags) return *options.tags;
  if (options.refs == RefEncoding::kTagged) return RefCodec::tagged();
  if (options.refs == RefEncoding::kNanBox) return RefCodec::nanbox();
  if (options.refs == RefEncoding::kRaw) return RefCodec::raw();
  if (heap.end.bits() <= 4 * kGiB) return RefCodec::compressed({}, 0);
  if (heap.end.bits() <= 32 * kGiB) return RefCodec::compressed({}, 3);
  // No object may encode as 0.
  return RefCodec::compressed(heap.begin - 4096, 3);
}

}  // namespace

Space::Space(const HeapOptions& options)
    : memory_(reserve_heap(options)),
      range_{memory_.begin(), memory_.begin() + options.max_bytes},
      codec_(choose_codec(options, range_)),
      region_shift_(std::countr_zero(options.region_bytes)),
      min_bytes_(options.min_bytes),
      marks_young_cards_(has_satb(*options.barrier)),
      stress_(options.stress),
      cards_(range_, options),
      starts_(range_, options),
      regions_(options.max_bytes >> region_shift_),
      flags_(range_, region_shift_),
      free_(regions_.size()),
      young_(regions_.size()),
      old_(regions_.size()),
      capacity_bytes_(options.min_bytes) {
  memory_.prepare(options, 1);
  for (std::uint32_t i = 0; i < region_count(); ++i) {
    Region& region = regions_[i];
    region.index = i;
    region.bottom = region.top = region.indexed_top = range_.begin + i * region_bytes();
    region.is_committed = options.pretouch && i * region_bytes() < options.min_bytes;
    committed_count_ += region.is_committed ? 1 : 0;
    free_.add(i);
  }
}

std::vector<Region*> Space::used_regions() {
  std::vector<Region*> used;
  used.reserve(used_count_);
  for (Region& region : regions_) {
    if (used.size() == used_count_) break;
    if (region.generation != Generation::kFree) used.push_back(&region);
  }
  return used;
}

// The lowest free region is the likeliest to be in the cache.
Region* Space::acquire(Generation generation) {
  std::uint32_t index = free_.next(search_from_);
  if (index == RegionSet::kNone) index = free_.next(0);
  if (index == RegionSet::kNone) return nullptr;

  // Under stress, rotate, so that a stale reference does not soon become right again.
  if (stress_.always_move) search_from_ = (index + 1) % (used_count_ + 16);
  acquire(regions_[index], generation);
  return &regions_[index];
}

void Space::acquire(Region& region, Generation generation) {
  free_.remove(region.index);
  ++used_count_;
  committed_count_ += region.is_committed ? 0 : 1;
  region.is_committed = true;
  if (generation == Generation::kOld) return make_old(region);

  region.generation = Generation::kYoung;
  young_.add(region.index);
  flags_[region.bottom] = region_flag::kYoung;
  if (marks_young_cards_) cards_.fill(extent(region), CardTable::kYoung);
}

// Large objects never move, so they come from the top, out of the way of compaction.
Region* Space::acquire_large(std::uint64_t size_bytes, bool& is_zero) {
  const std::uint64_t count = align_up(size_bytes, region_bytes()) >> region_shift_;
  std::uint32_t first = region_count();
  for (std::uint64_t run = 0; run < count;) {
    if (first == 0) return nullptr;
    run = regions_[--first].generation == Generation::kFree ? run + 1 : 0;
  }

  Region& head = regions_[first];
  is_zero = true;
  for (std::uint64_t i = 0; i < count; ++i) {
    Region& region = regions_[first + i];
    is_zero = is_zero && !region.is_committed;
    acquire(region, Generation::kYoung);
    region.head = &head;
    region.top = std::min(extent(region).end, head.bottom + size_bytes);
  }
  return &head;
}

void Space::release(Region& region) {
  poison(region.used());
  young_.remove(region.index);
  old_.remove(region.index);
  free_.add(region.index);
  --used_count_;
  flags_[region.bottom] = 0;
  region.generation = Generation::kFree;
  region.top = region.indexed_top = region.bottom;
  region.head = nullptr;
  region.is_non_moving = region.is_untraced = false;
}

void Space::make_old(Region& region) {
  young_.remove(region.index);
  old_.add(region.index);
  // While one worker takes a free region, another's card sieve may be reading its flags.
  if (flags_[region.bottom] != 0) flags_[region.bottom] = 0;
  region.generation = Generation::kOld;
  region.is_untraced = region.may_hold_traced = false;
  region.indexed_top = region.bottom;
  cards_.fill(extent(region), CardTable::kClean);
  cards_.forget_queued(region.bottom);
}

void Space::poison(Span dead) const {
  if (!stress_.poison || dead.is_empty()) return;
  std::memset(dead.begin.as<void>(), StressOptions::kPoisonByte, dead.size_bytes());
}

void Space::set_capacity(std::uint64_t capacity_bytes) {
  const std::uint64_t wanted = std::max({capacity_bytes, min_bytes_, occupied_bytes()});
  capacity_bytes_ = align_up(std::min(wanted, range_.size_bytes()), region_bytes());
}

std::uint64_t Space::used_bytes() {
  std::uint64_t total = 0;
  for (const Generation generation : {Generation::kYoung, Generation::kOld}) {
    for_each(generation, [&](const Region& region) { total += region.used().size_bytes(); });
  }
  return total;
}

Span Space::commit_ahead(std::uint64_t ahead_bytes) {
  Span run;
  std::uint32_t index = 0;
  for (std::uint64_t left = ahead_bytes >> region_shift_;
       left != 0 && committed_bytes() < capacity_bytes_; --left) {
    index = free_.next(index);
    if (index == RegionSet::kNone) break;
    Region& region = regions_[index++];
    if (region.is_committed) continue;
    if (run.is_empty()) run = {region.bottom, region.bottom};
    if (run.end != region.bottom) break;
    run.end = extent(region).end;
    region.is_committed = true;
    ++committed_count_;
  }
  return run;
}

void Space::populate(Span regions) const {
  Mapping::populate(regions.begin, regions.size_bytes());
  Mapping::populate(Address::of(&starts_.entry(regions.begin)),
                    card_count(regions) * sizeof(std::uint32_t));
}

// From the top down, with one system call for each run of regions.
void Space::uncommit(std::uint64_t keep_bytes) {
  Span run;
  const auto flush = [&] {
    if (!run.is_empty()) Mapping::discard(run.begin, run.size_bytes());
  };
  for (std::uint32_t i = region_count(); i-- > 0 && committed_bytes() > keep_bytes;) {
    Region& region = regions_[i];
    if (region.generation != Generation::kFree || !region.is_committed) continue;
    region.is_committed = false;
    --committed_count_;
    if (extent(region).end != run.begin) {
      flush();
      run.end = extent(region).end;
    }
    run.begin = region.bottom;
  }
  flush();
}

}  // namespace weir::detail
