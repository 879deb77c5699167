#include "src/space/reservation.h"

#include <sys/resource.h>

#include <algorithm>

#include "src/base/machine.h"
#include "weir/error.h"

namespace weir::detail {
namespace {

// Large objects may take twice their size in whole regions, and leave as much again in gaps that
// the next one does not fit. Each pin may hold a region too; beyond so many, holes are reused.
constexpr std::uint64_t kSurplusFactor = 3;
constexpr std::uint64_t kRegionsForPins = 2048;
// Each region costs some 150 bytes of native memory, used or not.
constexpr std::uint64_t kMaxSurplusRegions = 1 << 17;
// Under `ulimit -v`, the surplus comes out of what the host could use.
constexpr std::uint64_t kMaxLimitedSurplusBytes = 128 * kMiB;
// Twice the largest heap, which leaves the host most of its address space.
constexpr std::uint64_t kMaxRangeBytes = 2048 * kGiB;
// This also puts the card table's preferred place on a page boundary.
constexpr std::uint64_t kHeapAlignment = 32 * kMiB;
constexpr std::string_view kHeapPurpose = "the heap (max_bytes)";
constexpr std::uint64_t kUnshiftedLimit = 4 * kGiB;
constexpr std::uint64_t kCompressedLimit = 32 * kGiB;

// How far above its base a slot of 32 bits reaches; 0 for other slots.
std::uint64_t reach_of(RefEncoding encoding) {
  if (encoding == RefEncoding::kCompressed) return kCompressedLimit;
  return encoding == RefEncoding::kTagged32 ? kUnshiftedLimit : 0;
}

std::uint64_t wanted_range_bytes(const HeapOptions& options) {
  const std::uint64_t pins = std::min(kRegionsForPins, options.max_bytes / page_bytes());
  std::uint64_t surplus = std::min(kSurplusFactor * options.max_bytes + pins * options.region_bytes,
                                   kMaxSurplusRegions * options.region_bytes);
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    surplus = std::min(surplus, kMaxLimitedSurplusBytes);
  }
  const bool is_narrow = reach_of(options.refs) != 0;
  return std::min(options.max_bytes + surplus,
                  is_narrow ? reach_of(options.refs) - kHeapAlignment : kMaxRangeBytes);
}

// A compressed reference needs no base below 32 GiB, and no shift either below 4 GiB. The first is
// worth any surplus, and the second all but as much again as the core.
Mapping reserve_low(const HeapOptions& options, std::uint64_t wanted_bytes) {
  const std::uint64_t reach = reach_of(options.refs);
  // A host that asks for MAP_32BIT gets the second GiB, so only a core that large takes it.
  const std::uint64_t lowest = options.max_bytes > kGiB ? kGiB : 2 * kGiB;
  for (std::uint64_t at = lowest; at + options.max_bytes <= reach; at += kGiB / 2) {
    const std::uint64_t limit =
        at + 2 * options.max_bytes <= kUnshiftedLimit ? kUnshiftedLimit : reach;
    if (Mapping low = Mapping::at(Address(at), std::min(wanted_bytes, limit - at))) return low;
  }
  // AddressSanitizer leaves nothing else below 32 GiB.
  constexpr std::uint64_t kLastResortBytes = kGiB - kHeapAlignment;
  if (options.max_bytes > kLastResortBytes) return {};
  return Mapping::at(Address(kGiB), std::min(wanted_bytes, kLastResortBytes));
}

// Linux on AArch64 gives out addresses of 48 bits, unless it is asked for others.
Mapping reserve_addressable(const RefCodec& tags, std::uint64_t wanted_bytes) {
  const std::uint64_t last = tags.address_mask | 7;
  const auto fits = [&](Address begin) { return (begin + wanted_bytes - 1).bits() <= last; };
  Mapping heap = Mapping::anywhere(wanted_bytes, kHeapPurpose, kHeapAlignment);
  if (fits(heap.begin())) return heap;
  for (Address at(kMaxRangeBytes); fits(at); at += kMaxRangeBytes) {
    if (Mapping lower = Mapping::at(at, wanted_bytes)) return lower;
  }
  return heap;  // which the config then refuses
}

Mapping reserve_heap(const HeapOptions& options, std::uint64_t wanted_bytes) {
  if (reach_of(options.refs) != 0 && options.fixed_mappings) {
    if (Mapping low = reserve_low(options, wanted_bytes)) return low;
  }
  try {
    if (options.refs == RefEncoding::kTagged32)
      return Mapping::anywhere(wanted_bytes, kHeapPurpose, kUnshiftedLimit);
    return reserve_addressable(options.tags.value_or(RefCodec::raw()), wanted_bytes);
  } catch (const Error&) {
    if (wanted_bytes == options.max_bytes) throw;
    return reserve_heap(options, options.max_bytes);
  }
}

std::uint64_t table_bytes(std::uint64_t heap_bytes, int shift) {
  return align_up(heap_bytes, std::uint64_t{1} << shift) >> shift;
}

RefCodec choose_codec(const HeapOptions& options, Span heap) {
  if (options.refs == RefEncoding::kTagged32) {
    RefCodec codec = options.tags.value_or(RefCodec::tagged32());
    codec.base = align_down(heap.begin, kUnshiftedLimit);
    return codec;
  }
  if (options.tags) return *options.tags;
  if (options.refs == RefEncoding::kTagged) return RefCodec::tagged();
  if (options.refs == RefEncoding::kNanBox) return RefCodec::nanbox();
  if (options.refs == RefEncoding::kRaw) return RefCodec::raw();
  if (heap.end.bits() <= kUnshiftedLimit) return RefCodec::compressed({}, 0);
  if (heap.end.bits() <= kCompressedLimit) return RefCodec::compressed({}, 3);
  // No object may encode as 0.
  return RefCodec::compressed(heap.begin - 4096, 3);
}

}  // namespace

Reservation::Reservation(const HeapOptions& options) : options_(options) {
  Mapping heap = reserve_heap(options, wanted_range_bytes(options));
  range_ = {heap.begin(), heap.begin() + align_down(heap.size_bytes(), options.region_bytes)};
  codec_ = choose_codec(options, range_);
  add(std::move(heap), 0, kHeapPurpose);
}

Address Reservation::add_table(int shift, std::string_view purpose, bool prefers_no_bias) {
  const Address unbiased(range_.begin.bits() >> shift);
  const std::uint64_t size_bytes = table_bytes(range_.size_bytes(), shift);
  Mapping table;
  if (prefers_no_bias && options_.fixed_mappings) table = Mapping::at(unbiased, size_bytes);
  if (!table) table = Mapping::anywhere(size_bytes, purpose);
  add(std::move(table), shift, purpose);
  return tables_.back().memory.begin() - unbiased.bits();
}

void Reservation::add(Mapping memory, int shift, std::string_view purpose) {
  memory.open(table_bytes(open_bytes_, shift), purpose);
  memory.use_huge_pages(uses_huge_pages_);
  if (options_.pretouch) memory.touch(options_.min_bytes >> shift);
  tables_.push_back({std::move(memory), shift});
}

std::vector<Reservation::Table> Reservation::tables() const {
  std::vector<Table> added;
  for (const auto& [memory, shift] : tables_) {
    if (shift != 0) added.push_back({memory.begin() - (range_.begin.bits() >> shift), shift});
  }
  return added;
}

bool Reservation::try_open_surplus() {
  const auto open = [this](Mapped& table) {
    return table.memory.try_open(table_bytes(range_.size_bytes(), table.shift));
  };
  if (open_bytes_ != range_.size_bytes() && std::ranges::all_of(tables_, open))
    open_bytes_ = range_.size_bytes();
  return open_bytes_ != options_.max_bytes;
}

void Reservation::use_huge_pages(bool is_wanted) {
  uses_huge_pages_ = is_wanted && options_.huge_pages;
  for (const Mapped& table : tables_) table.memory.use_huge_pages(uses_huge_pages_);
}

}  // namespace weir::detail
