// A range of executable memory, and how bytes get into it though it is never writable.
//
// A page that other threads may be running is not changed. A copy is edited and sealed, and moved
// into its place in one step, so each instruction is fetched whole from the one or the other.
//
// A second, writable mapping would save the copy. But it would leave all code open to stray writes,
// a forked child would share it, and qemu would go on running what it had translated before.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "jit/code/code_mapper.h"
#include "jit/code/run_map.h"

namespace weir::detail {

// Some bytes of code memory.
struct CodeSpan {
  Address start;
  std::size_t size_bytes = 0;

  Address end() const { return start + size_bytes; }
  bool contains(Address address) const { return address - start < size_bytes; }
};

// Used under the loader's lock.
class CodePages {
 public:
  // Also the alignment of a block, which must suit any vector constant in it.
  static constexpr std::size_t kGranuleBytes = 64;
  using Edit = std::function<void(std::span<std::uint8_t> bytes)>;

  // `range` is whole pages that can only be read, and outlives this.
  CodePages(CodeMapper& mapper, CodeSpan range);

  CodeSpan range() const { return range_; }
  std::size_t used_bytes() const { return granules_.taken_count() * kGranuleBytes; }

  // The first free block from `from` on. It may be longer than `size_bytes`.
  std::optional<CodeSpan> take(Address from, std::size_t size_bytes);
  // Pages that become empty return to the system.
  void give_back(CodeSpan block) noexcept;

  // These two throw an Error, and change no code, if the system refuses.
  //
  // Writes a block that has just been taken.
  void fill(CodeSpan block, std::span<const std::uint8_t> bytes);
  // Changes a part of a block that may be running.
  void rewrite(CodeSpan part, const Edit& edit);

  // Joins the range into one mapping again, if it has fallen into more than a few.
  void mend() noexcept;

 private:
  std::size_t granule_at(Address address) const { return (address - range_.start) / kGranuleBytes; }
  bool is_free(Address begin, Address end) const {
    return granules_.is_free(granule_at(begin), granule_at(end));
  }
  bool can_share_pages();
  void protect(CodeSpan pages, int protection);
  void replace(CodeSpan pages, CodeSpan part, const Edit& edit);
  void note_seams(CodeSpan pages);
  void mend_if_above(std::size_t seams_per_mib) noexcept;

  CodeMapper& mapper_;
  CodeSpan range_;
  RunMap granules_;
  // The kernel keeps pages that were moved in as a mapping of their own. These are the page
  // boundaries where two mappings may meet.
  RunMap seams_;
  std::optional<bool> can_move_;
};

}  // namespace weir::detail
