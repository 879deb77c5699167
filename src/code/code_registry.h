// The stack maps of all the code that is attached to one heap.
#pragma once

#include <cstdint>
#include <map>
#include <shared_mutex>

#include "src/base/locks.h"
#include "src/code/code_block.h"
#include "weir/code_info.h"
#include "weir/detail/frame_place.h"
#include "weir/value.h"

namespace weir::detail {

// Any thread may add and remove code at any time, attached or not. Neither collects, and either
// waits at most for one stack walk.
class CodeRegistry {
  using Blocks = std::map<Address, CodeBlock::Pointer>;

 public:
  // Of registered code. With it, removal needs no search.
  using Entry = Blocks::const_iterator;

  // `fingerprint` is that of the heap's config.
  explicit CodeRegistry(std::uint64_t fingerprint) : fingerprint_(fingerprint) {}

  // Copies what it needs of `info`. Throws an Error if the code was emitted for another config or
  // ISA, if it overlaps registered code, or if `info` is malformed.
  Entry add(Address start, const CodeInfo& info);
  void remove(Entry entry) noexcept;

  // Says that the code at `start` belongs to `owner`, which stack walks may read from now on.
  void set_owner(Address start, const CodeOwner& owner) noexcept;
  // Undoes that, if the code is still registered.
  void forget_owner(Address start, const CodeOwner& owner) noexcept;

  void on_fork(ForkStep step) { carry_across_fork(mutex_, step); }

  // Looks sites up. They stay valid, and add() and remove() wait, for as long as it lives.
  class Reader {
   public:
    explicit Reader(const CodeRegistry& registry) : registry_(registry), lock_(registry.mutex_) {}

    // The next lookup overwrites the result.
    const CodeSite& find_call(Address return_address) {
      if (return_address != last_address_) {
        last_site_ = registry_.find_call(return_address);
        last_address_ = return_address;
      }
      return last_site_;
    }
    // The range that holds the instruction at `pc`, or null.
    const PackedRange* find_range(Address pc) { return find_call(pc + 1).range; }

   private:
    const CodeRegistry& registry_;
    std::shared_lock<std::shared_mutex> lock_;
    // The last answer: a deep stack is mostly recursion.
    Address last_address_;
    CodeSite last_site_;
  };

 private:
  CodeSite find_call(Address return_address) const;

  std::uint64_t fingerprint_;
  mutable std::shared_mutex mutex_;
  Blocks blocks_;
};

}  // namespace weir::detail
