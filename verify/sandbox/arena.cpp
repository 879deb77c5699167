#include "verify/sandbox/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "weir/error.h"

namespace weir::testing {

Arena::Arena() : page_bytes_(static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE))) {}

Arena::~Arena() {
  for (const auto& [page, offset] : pages_) munmap(page.as<void>(), page_bytes_);
  for (const Address page : guards_) munmap(page.as<void>(), page_bytes_);
}

bool Arena::map(Address page, int protection) const {
  // A privileged process could map the lowest pages, and so hide the use of a null pointer.
  if (page.bits() < 0x2'0000) return false;
  void* const got = mmap(page.as<void>(), page_bytes_, protection,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (got == page.as<void>()) return true;
  if (got != MAP_FAILED) munmap(got, page_bytes_);  // the address was taken for a hint
  return false;
}

bool Arena::claim(Address begin, std::uint64_t size_bytes) {
  const Address end = page_of(begin + (size_bytes - 1)) + page_bytes_;
  for (Address page = page_of(begin); page != end; page += page_bytes_) {
    if (pages_.contains(page)) continue;
    if (!map(page, PROT_READ | PROT_WRITE)) return false;
    pages_.emplace(page, pages_.size() * page_bytes_);
    for (std::uint64_t i = 0; i < page_bytes_ / 8; ++i) page.as<std::uint64_t>()[i] = noise_.bits();
  }
  return true;
}

void Arena::guard(Address address) {
  const Address page = page_of(address);
  if (!pages_.contains(page) && map(page, PROT_NONE)) guards_.push_back(page);
}

void Arena::seal() {
  for (const auto& [page, offset] : pages_) {
    guard(page - page_bytes_);
    guard(page + page_bytes_);
  }
  expected_.resize(pages_.size() * page_bytes_);
  expect_this();
  initial_ = expected_;
}

void Arena::set_writable(Address begin, std::uint64_t size_bytes, bool writable) const {
  const Address first = page_of(begin);
  const int protection = PROT_READ | (writable ? PROT_WRITE : 0);
  if (mprotect(first.as<void>(), begin + size_bytes - first, protection) != 0) {
    throw Error("the checker cannot protect its memory", Error::Kind::kSystem);
  }
}

void Arena::fill_pages(Address begin, std::uint64_t size_bytes, std::uint8_t byte) const {
  const Address first = page_of(begin);
  std::memset(first.as<void>(), byte, align_up(begin + size_bytes - first, page_bytes_));
}

void Arena::reset() const {
  for (const auto& [page, offset] : pages_) {
    std::memcpy(page.as<void>(), &initial_[offset], page_bytes_);
  }
}

void Arena::expect_this() const {
  for (const auto& [page, offset] : pages_) {
    std::memcpy(&expected_[offset], page.as<void>(), page_bytes_);
  }
}

bool Arena::is_as_expected(Address begin, std::uint64_t size_bytes) const {
  for (Address at = begin; at != begin + size_bytes; at += 1) {
    if (*at.as<std::uint8_t>() != expected(at, 1)) return false;
  }
  return true;
}

std::vector<Address> Arena::differences() const {
  std::vector<Address> found;
  for (const auto& [page, offset] : pages_) {
    if (std::memcmp(page.as<void>(), &expected_[offset], page_bytes_) == 0) continue;
    for (std::uint64_t i = 0; i < page_bytes_; ++i) {
      if (page.as<std::uint8_t>()[i] != expected_[offset + i]) found.push_back(page + i);
    }
  }
  return found;
}

std::uint64_t Arena::expected(Address address, std::uint32_t size_bytes) const {
  const Address page = page_of(address);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &expected_[pages_.at(page) + (address - page)], size_bytes);
  return bits;
}

}  // namespace weir::testing
