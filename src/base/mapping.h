// Address space from the system.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "src/base/span.h"

namespace weir::detail {

// Zeroed memory that costs nothing until it is touched. It is made closed, as address space that
// not even strict overcommit charges for, and is opened from its start as far as it is needed.
class Mapping {
 public:
  Mapping() = default;
  // Throws an Error that names `purpose` if the system refuses.
  static Mapping anywhere(std::uint64_t size_bytes, std::string_view purpose,
                          std::uint64_t alignment = 1);
  // Empty if the place is taken, or the system refuses.
  static Mapping at(Address place, std::uint64_t size_bytes);
  // False if something is mapped in the span.
  static bool may_be_free(Span span);

  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(begin_, other.begin_);
    std::swap(size_bytes_, other.size_bytes_);
    return *this;
  }
  ~Mapping();

  explicit operator bool() const { return size_bytes_ != 0; }
  Address begin() const { return begin_; }
  std::uint64_t size_bytes() const { return size_bytes_; }

  // Makes the first `size_bytes` usable. If that is more than the mapping has, it grows in place.
  [[nodiscard]] bool try_open(std::uint64_t size_bytes);
  // The same, but throws an Error that names `purpose`.
  void open(std::uint64_t size_bytes, std::string_view purpose);

  // Asks for huge pages, if those are of a modest size, or forbids them.
  void use_huge_pages(bool is_wanted) const;
  // Faults in the first `size_bytes`, which nobody uses yet.
  void touch(std::uint64_t size_bytes) const;
  // Faults in a range that other threads may be using, if the system can.
  static void populate(Address begin, std::uint64_t size_bytes);
  // Gives the span's whole pages back to the system. All of it reads as zero afterwards.
  static void discard(Span span);

 private:
  Mapping(Address begin, std::uint64_t size_bytes) : begin_(begin), size_bytes_(size_bytes) {}

  Address begin_;
  std::uint64_t size_bytes_ = 0;
};

}  // namespace weir::detail
