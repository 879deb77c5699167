#include "src/space/reservation.h"

namespace weir::detail {
namespace {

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

Reservation::Reservation(const HeapOptions& options) : options_(options) {
  Mapping heap = reserve_heap(options);
  range_ = {heap.begin(), heap.begin() + options.max_bytes};
  codec_ = choose_codec(options, range_);
  add(std::move(heap), 0, "the heap (max_bytes)");
}

Address Reservation::add_table(int shift, std::string_view purpose, bool prefers_no_bias) {
  const Address unbiased(range_.begin.bits() >> shift);
  const std::uint64_t size_bytes = range_.size_bytes() >> shift;
  Mapping table;
  if (prefers_no_bias && options_.fixed_mappings) table = Mapping::at(unbiased, size_bytes);
  if (!table) table = Mapping::anywhere(size_bytes, purpose);
  add(std::move(table), shift, purpose);
  return tables_.back().memory.begin() - unbiased.bits();
}

void Reservation::add(Mapping memory, int shift, std::string_view purpose) {
  memory.open(options_.max_bytes >> shift, purpose);
  memory.use_huge_pages(options_.huge_pages);
  if (options_.pretouch) memory.touch(options_.min_bytes >> shift);
  tables_.push_back({std::move(memory), shift});
}

}  // namespace weir::detail
