// The heap's address range, and the side tables that cover it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "src/base/mapping.h"
#include "weir/heap_options.h"

namespace weir::detail {

// The range is larger than max_bytes, where address space can be had. The first max_bytes are the
// *core*. The *surplus* beyond it is closed, and costs nothing, until fragmentation calls for it.
class Reservation {
 public:
  // The options have their defaults filled in.
  explicit Reservation(const HeapOptions& options);

  Span range() const { return range_; }
  Span core() const { return {range_.begin, range_.begin + options_.max_bytes}; }
  // The encoding that suits where the range landed.
  const RefCodec& codec() const { return codec_; }

  // Maps a zeroed table with a byte for each 2^shift of the heap, and gives its biased base: the
  // entry for an address is at that plus (address >> shift). With `prefers_no_bias` it is 0, if the
  // place for that is free.
  Address add_table(int shift, std::string_view purpose, bool prefers_no_bias = false);
  struct Table {
    Address biased;
    int shift;
  };
  // Those that have been added so far.
  std::vector<Table> tables() const;

  // False if there is no surplus, or the system refuses. It stays open.
  bool try_open_surplus();
  // Within what HeapOptions::huge_pages allows.
  void use_huge_pages(bool is_wanted);

 private:
  struct Mapped {
    Mapping memory;
    int shift;
  };

  void add(Mapping memory, int shift, std::string_view purpose);

  const HeapOptions& options_;
  std::vector<Mapped> tables_;  // the heap itself is the first
  Span range_;
  RefCodec codec_;
  std::uint64_t open_bytes_ = options_.max_bytes;
  bool uses_huge_pages_ = options_.huge_pages;
};

}  // namespace weir::detail
