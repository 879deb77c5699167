#include "src/base/mapping.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "src/base/machine.h"
#include "src/base/span.h"
#include "weir/detail/atomics.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

void* map_zeroes(Address place, std::uint64_t size_bytes, int flags) {
  return mmap(place.as<void>(), size_bytes, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

}  // namespace

Mapping Mapping::anywhere(std::uint64_t size_bytes, std::string_view purpose,
                          std::uint64_t alignment) {
  size_bytes = align_up(size_bytes, page_bytes());
  const std::uint64_t slack = alignment > page_bytes() ? alignment : 0;
  void* const raw = map_zeroes({}, size_bytes + slack, 0);
  if (raw == MAP_FAILED) {
    throw Error(concat("cannot reserve ", size_bytes, " bytes of address space for ", purpose, ": ",
                       std::generic_category().message(errno)),
                Error::Kind::kSystem);
  }

  // Trim the slack from both ends.
  const Address begin = align_up(Address::of(raw), alignment);
  const std::uint64_t before = begin - Address::of(raw);
  if (before != 0) munmap(raw, before);
  if (before != slack) munmap((begin + size_bytes).as<void>(), slack - before);
  return {begin, size_bytes};
}

Mapping Mapping::at(Address place, std::uint64_t size_bytes) {
  // ThreadSanitizer turns a place that it dislikes into 0, which must then be only a hint.
#if defined(WEIR_THREAD_SANITIZER)
  constexpr int kFlags = 0;
#else
  constexpr int kFlags = MAP_FIXED_NOREPLACE;
#endif
  size_bytes = align_up(size_bytes, page_bytes());
  void* const raw = map_zeroes(place, size_bytes, kFlags);
  if (raw == MAP_FAILED) return {};

  // An old kernel takes the place as a hint.
  Mapping mapping(Address::of(raw), size_bytes);
  return mapping.begin() == place ? std::move(mapping) : Mapping();
}

Mapping::~Mapping() {
  if (size_bytes_ != 0) munmap(begin_.as<void>(), size_bytes_);
}

void Mapping::prepare(const HeapOptions& options, std::uint64_t heap_bytes_per_byte) const {
  if (options.huge_pages) madvise(begin_.as<void>(), size_bytes_, MADV_HUGEPAGE);
  if (!options.pretouch) return;
  const std::uint64_t step = page_bytes();
  for (std::uint64_t offset = 0; offset < options.min_bytes / heap_bytes_per_byte; offset += step) {
    atomic_write(begin_ + offset, std::uint8_t{0});
  }
}

// A kernel before 5.14 refuses, and then the pages are faulted in as they are used.
void Mapping::populate(Address begin, std::uint64_t size_bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const std::uint64_t lead_bytes = begin.bits() % page_bytes();
  madvise((begin - lead_bytes).as<void>(), lead_bytes + size_bytes, kPopulateWrite);
}

void Mapping::discard(Address begin, std::uint64_t size_bytes) {
  // The system takes only whole pages, and refuses locked ones.
  const bool is_whole = (begin.bits() | size_bytes) % page_bytes() == 0;
  if (!is_whole || madvise(begin.as<void>(), size_bytes, MADV_DONTNEED) != 0) {
    std::memset(begin.as<void>(), 0, size_bytes);
  }
}

}  // namespace weir::detail
