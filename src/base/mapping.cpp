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

// The first touch of a larger one, such as the 512 MiB of AArch64 with 64 KiB pages, would take
// more memory than many a heap uses.
constexpr std::uint64_t kMaxHugePageBytes = 2 * kMiB;

void* map_zeroes(Address place, std::uint64_t size_bytes, int flags) {
  return mmap(place.as<void>(), size_bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

[[noreturn]] void fail_to_map(std::uint64_t size_bytes, std::string_view purpose) {
  throw Error(concat("cannot reserve ", size_bytes, " bytes of address space for ", purpose, ": ",
                     std::generic_category().message(errno)),
              Error::Kind::kSystem);
}

}  // namespace

Mapping Mapping::anywhere(std::uint64_t size_bytes, std::string_view purpose,
                          std::uint64_t alignment) {
  size_bytes = align_up(size_bytes, page_bytes());
  const std::uint64_t slack = alignment > page_bytes() ? alignment : 0;
  void* const raw = map_zeroes({}, size_bytes + slack, 0);
  if (raw == MAP_FAILED) fail_to_map(size_bytes, purpose);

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
  if (mapping.begin() == place) return mapping;
  errno = EEXIST;
  return {};
}

// Under a limit on address space there may be no room to find out.
bool Mapping::may_be_free(Span span) {
  return at(span.begin, span.size_bytes()) || errno == ENOMEM;
}

Mapping::~Mapping() {
  if (size_bytes_ != 0) munmap(begin_.as<void>(), size_bytes_);
}

bool Mapping::try_open(std::uint64_t size_bytes) {
  size_bytes = align_up(size_bytes, page_bytes());
  if (size_bytes > size_bytes_) {
    Mapping more = at(begin_ + size_bytes_, size_bytes - size_bytes_);
    if (!more) return false;
    size_bytes_ += std::exchange(more.size_bytes_, 0);
  }
  return mprotect(begin_.as<void>(), size_bytes, PROT_READ | PROT_WRITE) == 0;
}

void Mapping::open(std::uint64_t size_bytes, std::string_view purpose) {
  if (!try_open(size_bytes)) fail_to_map(size_bytes, purpose);
}

void Mapping::use_huge_pages(bool is_wanted) const {
  if (is_wanted && page_sizes().huge_page_bytes > kMaxHugePageBytes) return;
  madvise(begin_.as<void>(), size_bytes_, is_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void Mapping::touch(std::uint64_t size_bytes) const {
  const std::uint64_t step = page_bytes();
  for (std::uint64_t offset = 0; offset < size_bytes; offset += step)
    atomic_write(begin_ + offset, std::uint8_t{0});
}

// A kernel before 5.14 refuses, and then the pages are faulted in as they are used.
void Mapping::populate(Address begin, std::uint64_t size_bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack
  const std::uint64_t lead_bytes = begin.bits() % page_bytes();
  madvise((begin - lead_bytes).as<void>(), lead_bytes + size_bytes, kPopulateWrite);
}

void Mapping::discard(Span span) {
  const auto zero = [](Span part) { std::memset(part.begin.as<void>(), 0, part.size_bytes()); };
  // The system takes only whole pages, and refuses locked ones.
  const Span whole{align_up(span.begin, page_bytes()), align_down(span.end, page_bytes())};
  if (whole.is_empty() || madvise(whole.begin.as<void>(), whole.size_bytes(), MADV_DONTNEED) != 0)
    return zero(span);
  zero({span.begin, whole.begin});
  zero({whole.end, span.end});
}

}  // namespace weir::detail
