#include "src/space/page_map.h"

#include <algorithm>
#include <bit>

#include "src/base/check.h"
#include "src/base/machine.h"

namespace weir::detail {
namespace {

std::uint64_t ones_in(std::uint64_t word) {
  return static_cast<std::uint64_t>(std::popcount(word));
}

// Calls `visit(index, mask)` for each word that has some of the bits from `first` up to `end`.
template <class Visit>
void for_each_word(std::uint64_t first, std::uint64_t end, Visit&& visit) {
  while (first < end) {
    const std::uint64_t count = std::min(end - first, 64 - first % 64);
    visit(first / 64, ~std::uint64_t{0} >> (64 - count) << first % 64);
    first += count;
  }
}

}  // namespace

std::uint64_t PageMap::Bitmap::count_in(Pages pages) const {
  std::uint64_t total = 0;
  for_each_word(pages.first, pages.end, [&](std::uint64_t index, std::uint64_t mask) {
    total += ones_in(words[index] & mask);
  });
  return total;
}

void PageMap::Bitmap::add(Pages pages) {
  for_each_word(pages.first, pages.end, [&](std::uint64_t index, std::uint64_t mask) {
    count += ones_in(~words[index] & mask);
    words[index] |= mask;
  });
  end = std::max(end, pages.end);
}

void PageMap::Bitmap::remove(Pages pages) {
  for_each_word(pages.first, pages.end, [&](std::uint64_t index, std::uint64_t mask) {
    count -= ones_in(words[index] & mask);
    words[index] &= ~mask;
  });
}

PageMap::PageMap(Reservation& heap, std::uint64_t region_bytes)
    : base_(heap.range().begin),
      shift_(std::countr_zero(std::min(page_bytes(), region_bytes))),
      needed_{map_bitmap(heap)},
      committed_{map_bitmap(heap)},
      written_{map_bitmap(heap)} {}

std::uint64_t* PageMap::map_bitmap(Reservation& heap) const {
  const int shift = shift_ + 3;
  return (heap.add_table(shift, "a table of pages") + (base_.bits() >> shift)).as<std::uint64_t>();
}

PageMap::Pages PageMap::touched(Span span) const {
  if (span.is_empty()) return {};
  return {(span.begin - base_) >> shift_, (align_up(span.end, unit_bytes()) - base_) >> shift_};
}

PageMap::Pages PageMap::covered(Span span) const {
  return {(align_up(span.begin, unit_bytes()) - base_) >> shift_, (span.end - base_) >> shift_};
}

void PageMap::claim(Span span) {
  needed_.add(touched(span));
  written_.add(touched(span));
  commit(span);
}

std::uint64_t PageMap::cost_bytes(Span span) const {
  const Pages pages = touched(span);
  return (pages.end - pages.first - needed_.count_in(pages)) << shift_;
}

void PageMap::for_each_needed(Span span, FunctionRef<void(Span)> visit) const {
  const Pages pages = touched(span);
  for (std::uint64_t page = pages.first; page < pages.end; ++page) {
    if (needed_.has(page)) visit(Span{address_of(page), address_of(page + 1)}.within(span));
  }
}

// With one system call for each run of pages.
void PageMap::trim(std::uint64_t keep_bytes, Address top) {
  const std::uint64_t keep = std::max(keep_bytes >> shift_, needed_.count);
  const auto spare_bits = [&](std::uint64_t page) {
    return committed_.words[page / 64] & ~needed_.words[page / 64];
  };
  const auto is_spare = [&](std::uint64_t page) {
    return (spare_bits(page) >> page % 64 & 1) != 0;
  };
  for (std::uint64_t end = (top - base_) >> shift_; end != 0 && committed_.count > keep;) {
    if (!is_spare(end - 1)) {
      end = spare_bits(end - 1) == 0 ? align_down(end - 1, 64) : end - 1;
      continue;
    }
    const std::uint64_t lowest = excess(end, committed_.count - keep);
    std::uint64_t first = end - 1;
    while (first > lowest && is_spare(first - 1)) --first;
    give_back({first, end});
    end = first;
  }
}

void PageMap::trim_from(Address begin) {
  const std::uint64_t first = (begin - base_) >> shift_;
  if (first < committed_.end) give_back({first, committed_.end});
}

// The system takes only its own pages whole, so small regions take their unneeded neighbours along.
void PageMap::give_back(Pages pages) {
  const std::uint64_t per_page = std::max<std::uint64_t>(page_bytes() >> shift_, 1);
  const Pages below{align_down(pages.first, per_page), pages.first};
  const Pages above{pages.end, align_up(pages.end, per_page)};
  if (needed_.count_in(below) == 0) pages.first = below.first;
  if (needed_.count_in(above) == 0) pages.end = above.end;
  committed_.remove(pages);
  written_.remove(pages);
  Mapping::discard({address_of(pages.first), address_of(pages.end)});
}

void PageMap::check() const {
  const Pages all{0, committed_.end};
  WEIR_CHECK(needed_.count_in(all) == needed_.count && committed_.count_in(all) == committed_.count,
             "the counts of pages are right");
  for_each_word(all.first, all.end, [this](std::uint64_t index, std::uint64_t) {
    WEIR_CHECK((needed_.words[index] & ~committed_.words[index]) == 0,
               "a needed page is committed");
  });
}

}  // namespace weir::detail
