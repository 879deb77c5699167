#include "jit/code/frame_groups.h"

#include <algorithm>
#include <new>
#include <optional>
#include <ranges>
#include <utility>

#include "jit/code/immortal.h"
#include "jit/code/libgcc_records.h"
#include "jit/code/unwinders.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {
namespace {

constexpr std::size_t kOpenGroupBytes = 16 << 10;
// Fewer unloaded blocks than this wait for the next load.
constexpr std::size_t kLeastBlocksToDrop = 64;

// Under the loader's lock.
constinit Immortal<std::vector<CodeSpan>> grouped_chunks;
constinit std::optional<bool> libgcc_takes_groups;

// Tries what a group needs: that of two registrations for one address, the later outlives the
// first.
bool libgcc_allows_overlap() {
  struct Trial {
    std::array<std::uint8_t, 16> code{};
    std::optional<UnwindTable> first, second;
    LibgccRecord first_record{}, second_record{};
  };
  static constinit Immortal<Trial> storage;
  Trial& trial = storage.value;
  const Address start = Address::of(trial.code.data());
  const CodeInfo info{.ranges = {{.end = 8, .frame = FrameLayout{.cfa_register = kHostTraits.sp}}}};
  trial.first.emplace(start, info, false);
  trial.second.emplace(start, info, false);

  __register_frame_info(trial.first->section(), &trial.first_record);
  __register_frame_info(trial.second->section(), &trial.second_record);
  __deregister_frame_info(trial.first->section());
  // A libgcc that has refused the second may abort if it is asked to remove that.
  if (!has_unwind_data(start)) return false;
  __deregister_frame_info(trial.second->section());
  return true;
}

}  // namespace

// One registration.
class FrameGroups::Group {
 public:
  explicit Group(std::span<const Block> blocks) {
    // libgcc ignores a request to remove a list whose first four bytes are 0. So the list starts
    // with an empty section, at an address that is no multiple of 8.
    alignas(8) static constexpr std::array<std::uint32_t, 2> kEmptySections{};
    sections_.reserve(blocks.size() + 2);
    sections_.push_back(&kEmptySections[1]);
    for (const Block& block : blocks) {
      if (block.is_loaded) sections_.push_back(block.table.section());
    }
    sections_.push_back(nullptr);
  }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() {
    if (is_registered_) __deregister_frame_info(static_cast<void*>(sections_.data()));
  }

  void enlist() {
    __register_frame_info_table(static_cast<void*>(sections_.data()), record_.get());
    is_registered_ = true;
  }

 private:
  std::vector<const void*> sections_;
  LingeringRecord record_;
  bool is_registered_ = false;
};

bool FrameGroups::suit_libgcc() {
  if (!libgcc_takes_groups) libgcc_takes_groups = libgcc_allows_overlap();
  return *libgcc_takes_groups;
}

bool FrameGroups::any_covers(Address address) {
  return std::ranges::any_of(grouped_chunks.value,
                             [&](const CodeSpan& chunk) { return chunk.contains(address); });
}

FrameGroups::FrameGroups(CodeSpan chunk) : chunk_(chunk), open_{chunk.end()} {
  grouped_chunks.value.push_back(chunk);
}

FrameGroups::~FrameGroups() {
  std::erase_if(grouped_chunks.value,
                [&](const CodeSpan& chunk) { return chunk.start == chunk_.start; });
}

FrameGroups::Blocks::iterator FrameGroups::first_from(Address address) {
  return std::ranges::lower_bound(blocks_, address - chunk_.start, {}, &Block::offset);
}

std::unique_ptr<FrameGroups::Group> FrameGroups::make_group(Address begin, Address end) {
  const std::span<const Block> blocks(first_from(begin), first_from(end));
  if (std::ranges::none_of(blocks, &Block::is_loaded)) return nullptr;
  return std::make_unique<Group>(blocks);
}

void FrameGroups::drop_unloaded(Address begin, Address end) {
  const auto dropped =
      std::ranges::remove(first_from(begin), first_from(end), false, &Block::is_loaded);
  unloaded_count_ -= dropped.size();
  blocks_.erase(dropped.begin(), dropped.end());
}

// The new groups come in from the top and the old ones go from the bottom. So at each step, the
// last group that starts at or below a pc has its frame.
void FrameGroups::regroup(CodeSpan open) {
  std::array fresh = {make_group(chunk_.start, open.start), make_group(open.start, open.end()),
                      make_group(open.end(), std::max(open.end(), chunk_.end()))};
  for (std::size_t i = fresh.size(); i-- > 0;) {
    if (fresh[i]) fresh[i]->enlist();
  }
  for (std::size_t i = 0; i < fresh.size(); i++) groups_[i] = std::move(fresh[i]);
  open_ = open;
  drop_unloaded(chunk_.start, chunk_.end());
}

void FrameGroups::add(CodeSpan block, UnwindTable table) {
  const auto offset = static_cast<std::uint32_t>(block.start - chunk_.start);
  const auto added = blocks_.insert(first_from(block.start), {offset, true, std::move(table)});
  try {
    // No unloaded block may stay listed inside the new one. If that lies within open_, only the
    // middle group can have such a block.
    if (open_.contains(block.start) && block.end() <= open_.end()) {
      std::unique_ptr<Group> fresh = make_group(open_.start, open_.end());
      fresh->enlist();
      groups_[1] = std::move(fresh);
      drop_unloaded(open_.start, open_.end());
    } else {
      regroup({block.start, std::max(block.size_bytes, kOpenGroupBytes)});
    }
  } catch (...) {
    blocks_.erase(added);
    throw;
  }
  add_to_llvm_libunwind(first_from(block.start)->table);
}

void FrameGroups::remove(Address start) noexcept {
  const auto block = first_from(start);
  if (block == blocks_.end() || chunk_.start + block->offset != start || !block->is_loaded) return;
  remove_from_llvm_libunwind(block->table);
  block->table.void_entries();
  block->is_loaded = false;
  if (++unloaded_count_ >= std::max(kLeastBlocksToDrop, blocks_.size() / 2)) merge();
}

void FrameGroups::merge() noexcept {
  try {
    regroup({chunk_.end()});
    blocks_ = Blocks(std::move_iterator(blocks_.begin()), std::move_iterator(blocks_.end()));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the groups stay as they are
  }
}

}  // namespace weir::detail
