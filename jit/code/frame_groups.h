// Registers the unwind data of many blocks of code with libgcc as one.
//
// Before version 13, libgcc keeps its registrations in a list, which each frame of each throw in
// the process searches. It looks only in the last one that starts at or below the pc, so a group
// must have a range of addresses to itself. A group cannot grow: a new one takes its place, and the
// next throw sorts that. So a chunk that is being filled has three: a small one where the blocks
// are arriving, and one on either side of it.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "jit/code/code_pages.h"
#include "jit/code/unwind_table.h"

namespace weir::detail {

// Used under the loader's lock. Other threads may unwind through its blocks at any moment.
class FrameGroups {
 public:
  // False for a later libgcc, which has a tree that needs no groups, and refuses overlapping ones.
  static bool suit_libgcc();
  static bool any_covers(Address address);

  explicit FrameGroups(CodeSpan chunk);
  FrameGroups(const FrameGroups&) = delete;
  FrameGroups& operator=(const FrameGroups&) = delete;
  ~FrameGroups();

  // `table` is not empty.
  void add(CodeSpan block, UnwindTable table);
  // Removes the block that begins at `start`, if there is one.
  void remove(Address start) noexcept;
  // Leaves one group, if there is memory for that.
  void merge() noexcept;

 private:
  class Group;
  // An unloaded block's table stays, voided, for as long as a group lists it.
  struct Block {
    std::uint32_t offset;
    bool is_loaded;
    UnwindTable table;
  };
  using Blocks = std::vector<Block>;

  Blocks::iterator first_from(Address address);
  std::unique_ptr<Group> make_group(Address begin, Address end);
  void drop_unloaded(Address begin, Address end);
  void regroup(CodeSpan open);

  CodeSpan chunk_;
  CodeSpan open_;  // where the blocks of the middle group start
  Blocks blocks_;  // ascending
  std::size_t unloaded_count_ = 0;
  std::array<std::unique_ptr<Group>, 3> groups_;  // ascending; null for an empty one
};

}  // namespace weir::detail
