// The call sites that one stack walk has met. A deep stack has few, many times over.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "src/base/native_memory.h"
#include "src/code/code_block.h"

namespace weir::detail {

// A site in a mapped frame. The walk has checked it, and shown its code's owner.
struct KnownSite {
  Address pc;
  const PackedRange* range = nullptr;
  const PackedFrame* frame = nullptr;
  const PackedMap* map = nullptr;
  std::span<const PackedLocation> roots;  // the map's refs and values
  std::uint32_t listed_registers = 0;     // a bit for each among those
  // If the frame has incoming arguments: the return address that they were checked against.
  Address checked_return;
  bool is_newest_of_run = false;
  // It is not that, is reckoned from sp, and has no derived pointer or incoming argument.
  bool is_plain = false;
  KnownSite* last_caller = nullptr;  // a guess, which saves the wait for a lookup
};

// A hash table by return address. It stays empty for a shallow stack, or if there is no memory.
class KnownSites {
 public:
  KnownSite* find(Address pc) {
    if (count_ == 0) return nullptr;
    KnownSite& entry = entry_for(pc);
    return entry.pc ? &entry : nullptr;
  }
  KnownSite* find_caller(KnownSite& callee, Address pc) {
    if (callee.last_caller == nullptr || callee.last_caller->pc != pc) [[unlikely]]
      callee.last_caller = find(pc);
    return callee.last_caller;
  }

  // Ends the life of all that has been found.
  void add(const KnownSite& site) {
    if (++offered_count_ == kShallowFrames)
      std::ignore = try_allocating([this] { entries_.resize(kEntries); });
    if (entries_.empty()) return;
    if (count_ == kEntries / 2) {
      std::ranges::fill(entries_, KnownSite());
      count_ = 0;
    }
    KnownSite& entry = entry_for(site.pc);
    count_ += entry.pc ? 0 : 1;
    entry = site;
  }

 private:
  // Making the table takes a fraction of the time of looking up so many sites.
  static constexpr std::uint64_t kShallowFrames = 64;
  // At most half are used. That is enough for the sites of a compiler's recursive pass.
  static constexpr int kEntryBits = 9;
  static constexpr std::size_t kEntries = std::size_t{1} << kEntryBits;

  // The one that has `pc`, or else an empty one.
  KnownSite& entry_for(Address pc) {
    constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
    std::size_t index = pc.bits() * kGoldenRatio >> (64 - kEntryBits);
    while (entries_[index].pc && entries_[index].pc != pc) index = (index + 1) % kEntries;
    return entries_[index];
  }

  std::vector<KnownSite> entries_;
  std::size_t count_ = 0;
  std::uint64_t offered_count_ = 0;
};

}  // namespace weir::detail
