// Address space from the system.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "weir/heap_options.h"
#include "weir/value.h"

namespace weir::detail {

// Zeroed memory that costs nothing until it is touched.
class Mapping {
 public:
  Mapping() = default;
  // Throws an Error that names `purpose` if the system refuses.
  static Mapping anywhere(std::uint64_t size_bytes, std::string_view purpose,
                          std::uint64_t alignment = 1);
  // Empty if the place is taken.
  static Mapping at(Address place, std::uint64_t size_bytes);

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

  // For the heap, or a new table with a byte for each `heap_bytes_per_byte` of it: applies the
  // options `huge_pages` and `pretouch`.
  void prepare(const HeapOptions& options, std::uint64_t heap_bytes_per_byte) const;
  // Faults in a range that other threads may be using, if the system can.
  static void populate(Address begin, std::uint64_t size_bytes);
  // Gives the range's memory back to the system. It reads as zero afterwards.
  static void discard(Address begin, std::uint64_t size_bytes);

 private:
  Mapping(Address begin, std::uint64_t size_bytes) : begin_(begin), size_bytes_(size_bytes) {}

  Address begin_;
  std::uint64_t size_bytes_ = 0;
};

}  // namespace weir::detail
