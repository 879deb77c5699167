#include "src/code/code_registry.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <tuple>
#include <utility>

#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

template <class Range>
const Range* range_at(std::span<const Range> ranges, std::uint32_t offset) {
  const auto range = std::ranges::upper_bound(ranges, offset, {}, &Range::end);
  return range != ranges.end() && range->begin <= offset ? &*range : nullptr;
}

void check_walkable(const CodeRange& range) {
  if (!range.frame || !range.frame->return_pc_offset) {
    refuse("code range '", range.name, "' is mapped, but its frame holds no return address");
  }
  if (!is_walkable(*range.frame)) {
    refuse("the frame of code range '", range.name, "' names a register that does not exist");
  }
  if (range.frame->incoming_bytes != 0 && range.frame->cfa_register != kHostTraits.sp) {
    refuse("the frame of code range '", range.name,
           "' has incoming_bytes, so its CFA must be reckoned from sp");
  }
  const Reg locals = range.frame->locals_register;
  if (locals.is_valid() && (!is_recorded(locals) || !kHostTraits.callee_saved.contains(locals) ||
                            range.frame->incoming_bytes != 0)) {
    refuse("the locals_register of code range '", range.name,
           "' must be callee-saved, in a frame without incoming_bytes");
  }
}

void check_ranges(const CodeInfo& info) {
  std::uint32_t end = 0;
  for (const CodeRange& range : info.ranges) {
    if (range.begin < end || range.end < range.begin || range.end > info.size_bytes) {
      refuse("code range '", range.name, "' is out of order, or outside the code");
    }
    if (range.is_mapped) check_walkable(range);
    end = range.end;
  }
}

// As far as the frame says. Its locals may lie on either side of what it saves.
bool is_local_or_incoming(const CodeRange& range, std::int64_t offset) {
  if (!range.is_mapped) return offset >= 0;
  const FrameLayout& frame = *range.frame;
  const bool is_from_sp = !frame.locals_register.is_valid();
  if (is_from_sp ? offset < 0 : std::abs(offset) > PackedLocation::kMaxDistanceBytes) return false;
  if (frame.cfa_register != (is_from_sp ? kHostTraits.sp : frame.locals_register)) return true;

  const std::int64_t from_cfa = offset - frame.cfa_offset;
  if (from_cfa < 0) return !is_saved_at(frame, from_cfa);
  return !is_from_sp || from_cfa + 8 <= frame.incoming_bytes;
}

void check_location(const StackMap& map, const CodeRange& range, const Location& location) {
  if (const Reg reg = location.reg; reg.is_valid()) {
    if (is_recorded(reg) && reg != kHostTraits.link) return;
    refuse("the stack map at offset ", map.return_offset, " lists register ", reg.id(),
           ", which cannot hold a reference");
  }
  const std::int64_t offset = location.stack_offset;
  if (offset % 8 != 0 || !is_local_or_incoming(range, offset)) {
    const bool is_from_sp = !range.is_mapped || !range.frame->locals_register.is_valid();
    refuse("the stack map at offset ", map.return_offset, " lists ",
           is_from_sp ? "sp" : "locals_register", " + ", offset,
           ", which is not an aligned word of the frame's locals or incoming arguments");
  }
}

void check_locations(const StackMap& map, const CodeRange& range) {
  std::vector<Location> all = map.refs;
  all.insert(all.end(), map.values.begin(), map.values.end());
  for (const Derived& derived : map.derived) {
    all.push_back(derived.pointer);
    if (std::ranges::count(map.refs, derived.base) + std::ranges::count(map.values, derived.base) ==
        0) {
      refuse("the stack map at offset ", map.return_offset,
             " has a derived pointer whose base is not listed as live");
    }
  }
  for (const auto* list : {&std::as_const(all), &map.data, &map.thread_copies}) {
    for (const Location& location : *list) check_location(map, range, location);
  }
  if (map.thread_register.is_valid()) check_location(map, range, map.thread_register);
  if (map.derived.size() > PackedMap::kMaxDerived)
    refuse("the stack map at offset ", map.return_offset, " has too many derived pointers");

  // A word that is both a reference and a derived pointer would be moved twice.
  const auto place = [](const Location& location) {
    return std::pair(location.reg.id(), location.reg.is_valid() ? 0 : location.stack_offset);
  };
  std::ranges::sort(all, {}, place);
  if (std::ranges::adjacent_find(all, {}, place) != all.end()) {
    refuse("the stack map at offset ", map.return_offset, " lists a location twice");
  }
}

bool have_one_frame(const CodeRange& one, const CodeRange& other) {
  if (!one.is_mapped || !other.is_mapped) return false;
  const auto shape = [](const FrameLayout& frame) {
    return std::tuple(frame.cfa_register, frame.cfa_offset, frame.return_pc_offset,
                      frame.locals_register);
  };
  const auto place = [](const FrameLayout::Spill& spill) {
    return std::tuple(spill.reg, spill.is_fp, spill.offset);
  };
  return shape(*one.frame) == shape(*other.frame) &&
         std::ranges::equal(one.frame->spills, other.frame->spills, {}, place, place);
}

void check_landing(const StackMap& map, const CodeRange& range, const CodeInfo& info) {
  if (map.landing_flag) check_location(map, range, *map.landing_flag);
  if (!map.landing_offset) return;
  const CodeRange* const pad = range_at(std::span(info.ranges), *map.landing_offset);
  if (pad == nullptr || !have_one_frame(range, *pad)) {
    refuse("the landing pad of the stack map at offset ", map.return_offset,
           " is not in a function with the same frame");
  }
}

void check_stack_maps(const CodeInfo& info) {
  std::uint32_t previous = 0;
  for (const StackMap& map : info.stack_maps) {
    const CodeRange* const range = range_at(std::span(info.ranges), map.return_offset - 1);
    if (map.return_offset <= previous || range == nullptr) {
      refuse("the stack map at offset ", map.return_offset,
             " is out of order, or in no code range");
    }
    check_locations(map, *range);
    check_landing(map, *range, info);
    previous = map.return_offset;
  }
}

}  // namespace

CodeRegistry::Entry CodeRegistry::add(Address start, const CodeInfo& info) {
  if (info.isa != kHostIsa) {
    refuse("the code was emitted for ", traits_of(info.isa).title, ", but this process runs on ",
           kHostTraits.title);
  }
  if (info.fingerprint != fingerprint_) {
    refuse("the code was emitted for another config: its fingerprint is ", hex(info.fingerprint),
           ", the heap's is ", hex(fingerprint_), "; emit with this heap's config()");
  }
  if (!start || info.size_bytes == 0) refuse("there is no code to attach: it is empty");
  check_ranges(info);
  check_stack_maps(info);
  CodeBlock::Pointer block = CodeBlock::pack(info);

  // Only the last block that starts before the new one ends can overlap it.
  const std::unique_lock lock(mutex_);
  const auto after = blocks_.lower_bound(start + info.size_bytes);
  if (after != blocks_.begin()) {
    const auto& [other, other_block] = *std::prev(after);
    if (other + other_block->size_bytes > start) {
      refuse("the code at ", hex(start.bits()), " overlaps the code that is already attached at ",
             hex(other.bits()));
    }
  }
  return blocks_.emplace_hint(after, start, std::move(block));
}

void CodeRegistry::remove(Entry entry) noexcept {
  const std::unique_lock lock(mutex_);
  entry->second->owner = nullptr;  // for a redirected frame, which keeps the block
  blocks_.erase(entry);
}

void CodeRegistry::set_owner(Address start, const CodeOwner& owner) noexcept {
  const std::unique_lock lock(mutex_);
  const auto found = blocks_.find(start);
  if (found == blocks_.end()) fatal("no code is attached at ", hex(start.bits()));
  found->second->owner = &owner;
}

void CodeRegistry::forget_owner(Address start, const CodeOwner& owner) noexcept {
  const std::unique_lock lock(mutex_);
  const auto found = blocks_.find(start);
  if (found != blocks_.end() && found->second->owner == &owner) found->second->owner = nullptr;
}

// The call instruction ends at its return address, so it is the byte before that says where it is.
CodeSite CodeRegistry::find_call(Address return_address) const {
  const auto after = blocks_.lower_bound(return_address);
  if (after == blocks_.begin()) return {};
  const auto& [start, block] = *std::prev(after);
  if (return_address - start > block->size_bytes) return {};

  const auto offset = static_cast<std::uint32_t>(return_address - start);
  const std::span<const PackedMap> maps = block->maps();
  const auto map = std::ranges::lower_bound(maps, offset, {}, &PackedMap::return_offset);
  const bool has_map = map != maps.end() && map->return_offset == offset;
  return {start, block.get(), range_at(block->ranges(), offset - 1), has_map ? &*map : nullptr,
          block->owner};
}

}  // namespace weir::detail
