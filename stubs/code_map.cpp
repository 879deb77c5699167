#include "stubs/code_map.h"

#include <algorithm>

#include "jit/code/unwind_rows.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

std::optional<std::uint32_t> offset_of_mark(Backend& backend, std::uint32_t mark) {
  if (mark == Op::kNoMark) return std::nullopt;
  return backend.encoder().offset_of(backend.mark_label(mark));
}

// Replaces each item's mark by its offset. An op filter may have dropped the mark, and so the item.
template <class Item>
std::vector<Item> resolved(Backend& backend, const std::vector<Item>& items,
                           std::uint32_t Item::* place) {
  // Items at one offset keep their order.
  std::vector<std::pair<std::uint32_t, const Item*>> placed;
  for (const Item& item : items) {
    if (const auto offset = offset_of_mark(backend, item.*place))
      placed.emplace_back(*offset, &item);
  }
  std::ranges::sort(placed);
  std::vector<Item> result;
  for (const auto& [offset, item] : placed) result.emplace_back(*item).*place = offset;
  return result;
}

}  // namespace

StackMap& CodeMap::add_stack_map(std::uint32_t mark, const Safepoint& at) {
  StackMap& map = stack_maps.emplace_back(StackMap{.return_offset = mark,
                                                   .refs = at.live_refs,
                                                   .values = at.live_values,
                                                   .derived = at.derived,
                                                   .data = at.live_data,
                                                   .site_word = at.site_word,
                                                   .thread_copies = at.thread_copies});
  if (at.landing_pad.is_valid()) {
    map.landing_offset = static_cast<std::uint32_t>(landing_pads.size());
    landing_pads.push_back(at.landing_pad);
  }
  return map;
}

CodeInfo CodeMap::resolve(Backend& backend) const {
  CodeInfo info{.isa = backend.target().isa, .size_bytes = backend.encoder().seal()};

  info.ranges = resolved(backend, ranges, &CodeRange::begin);
  info.ranges.insert(info.ranges.begin(), ranges.front());
  info.ranges.front().begin = 0;
  for (std::size_t i = 0; i < info.ranges.size(); i++) {
    CodeRange& range = info.ranges[i];
    range.body = offset_of_mark(backend, range.body).value_or(range.begin);
    range.end = i + 1 < info.ranges.size() ? info.ranges[i + 1].begin : info.size_bytes;
  }
  std::erase_if(info.ranges, [](const CodeRange& range) { return range.begin == range.end; });
  add_unwind_rows(info, backend.placed_steps());

  info.stack_maps = resolved(backend, stack_maps, &StackMap::return_offset);
  for (StackMap& map : info.stack_maps) {
    if (!map.landing_offset) continue;
    map.landing_offset = backend.encoder().offset_of(landing_pads[*map.landing_offset]);
    if (!map.landing_offset)
      refuse("the landing pad of the safepoint at offset ", map.return_offset, " is not bound");
  }
  info.annotations = resolved(backend, annotations, &Annotation::offset);
  return info;
}

}  // namespace weir::detail
