#include "src/code/code_block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <new>
#include <numeric>
#include <optional>
#include <vector>

#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// A PackedFrame with room for its spills, before it has a place.
struct LooseFrame {
  PackedFrame head;
  std::array<std::int32_t, kHostTraits.register_count> offset_by_register{};
  std::vector<PackedVectorSpill> vector_spills = {};

  bool operator==(const LooseFrame&) const = default;
};

std::optional<LooseFrame> frame_to_pack(const CodeRange& range) {
  if (!range.frame || !is_walkable(*range.frame)) return std::nullopt;
  const FrameLayout& layout = *range.frame;
  const Reg locals = layout.locals_register.is_valid() ? layout.locals_register : kHostTraits.sp;
  LooseFrame frame{{.cfa_offset = layout.cfa_offset,
                    .return_pc_offset = layout.return_pc_offset.value_or(0),
                    .lowest_saved_offset = lowest_saved_offset(layout),
                    .cfa_register = static_cast<std::uint8_t>(layout.cfa_register.id()),
                    .locals_register = static_cast<std::uint8_t>(locals.id()),
                    .is_mapped = range.is_mapped,
                    .has_incoming = layout.incoming_bytes != 0}};
  for (const FrameLayout::Spill& spill : layout.spills) {
    if (!spill.is_fp) {
      frame.head.spill_mask |= 1U << spill.reg;
      frame.offset_by_register[spill.reg] = spill.offset;
    } else if (spill.reg < kHostTraits.vector_register_count &&
               frame.head.vector_spill_count < kHostTraits.vector_register_count) {
      frame.vector_spills.push_back({spill.reg, spill.offset});
      ++frame.head.vector_spill_count;
    }
  }
  return frame;
}

bool has_extras(const StackMap& map) {
  return map.site_word || map.landing_offset || !map.data.empty() || !map.thread_copies.empty();
}

// Only the emitter's code for a CodeSpace is known to call that space's thunks.
bool has_thunks(const CodeInfo& info) {
  return !info.links || std::ranges::any_of(info.ranges, [](const CodeRange& range) {
    return range.frame && range.frame->record_link;
  });
}

// The indices of the ranges by falling name, which puts each right after those that start with it.
std::vector<std::uint32_t> order_names(const std::vector<CodeRange>& ranges) {
  std::vector<std::uint32_t> order(ranges.size());
  std::iota(order.begin(), order.end(), 0U);
  std::ranges::sort(
      order, [&](std::uint32_t a, std::uint32_t b) { return ranges[a].name > ranges[b].name; });
  return order;
}

// Lays a block out. With no memory it only measures, and its pointers are null.
class BlockPacker {
 public:
  BlockPacker(void* memory, std::span<const std::uint32_t> name_order)
      : memory_(Address::of(memory)), name_order_(name_order) {}

  // Gives the size in bytes.
  std::uint64_t pack(const CodeInfo& info) {
    put<CodeBlock>(nullptr, info.size_bytes, count(info.ranges), count(info.stack_maps),
                   has_thunks(info));
    auto* const ranges = next<PackedRange>();
    for (const CodeRange& range : info.ranges) put<PackedRange>(range.begin, range.end);
    auto* const maps = next<PackedMap>();
    for (const StackMap& map : info.stack_maps) put_map(map);

    put_frames(info.ranges, ranges);
    auto range = info.ranges.begin();
    for (std::size_t i = 0; i < info.stack_maps.size(); ++i) {
      while (range->end < info.stack_maps[i].return_offset) ++range;
      if (memory_) maps[i].locations.point_to(next<PackedLocation>());
      put_locations(info.stack_maps[i], range->is_mapped ? range->frame->locals_register : Reg());
    }
    put_names(info.ranges, ranges);  // last, since they are not aligned
    return used_bytes_;
  }

 private:
  static std::uint32_t count(const auto& list) { return static_cast<std::uint32_t>(list.size()); }

  template <class T>
  T* next() const {
    return memory_ ? (memory_ + used_bytes_).as<T>() : nullptr;
  }
  template <class T>
  void put(const auto&... members) {
    if (memory_) new (next<T>()) T{members...};
    used_bytes_ += sizeof(T);
  }

  void put_map(const StackMap& map) {
    auto* const packed = next<PackedMap>();
    put<PackedMap>(map.return_offset, count(map.refs), count(map.values));
    if (packed == nullptr) return;
    packed->derived_count = count(map.derived) & PackedMap::kMaxDerived;
    packed->thread_register = map.thread_register.id() & PackedMap::kNoRegister;
    packed->has_extras = has_extras(map) ? 1 : 0;
  }

  // A function's cold range follows it, and shares its frame.
  void put_frames(const std::vector<CodeRange>& ranges, PackedRange* packed) {
    std::optional<LooseFrame> last;
    const PackedFrame* place = nullptr;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::optional<LooseFrame> frame = frame_to_pack(ranges[i]);
      if (!frame) continue;
      if (frame != last) {
        last = frame;
        place = next<PackedFrame>();
        put<PackedFrame>(frame->head);
        for (std::uint32_t rest = frame->head.spill_mask; rest != 0; rest &= rest - 1)
          put<std::int32_t>(
              frame->offset_by_register[static_cast<unsigned>(std::countr_zero(rest))]);
        for (const PackedVectorSpill& spill : frame->vector_spills) put<PackedVectorSpill>(spill);
      }
      if (memory_) packed[i].frame.point_to(place);
    }
  }

  void put_locations(const StackMap& map, Reg base) {
    for (const Location& ref : map.refs) put<PackedLocation>(ref, base);
    for (const Location& value : map.values) put<PackedLocation>(value, base);
    for (const Derived& derived : map.derived)
      put<PackedDerived>(PackedLocation(derived.pointer, base), PackedLocation(derived.base, base));
    if (!has_extras(map)) return;

    PackedExtras extras{.landing_offset = map.landing_offset,
                        .data_count = count(map.data),
                        .thread_copy_count = count(map.thread_copies)};
    if (map.site_word)
      extras.site_word = std::bit_cast<std::array<std::uint32_t, 2>>(*map.site_word);
    if (map.landing_flag) extras.landing_flag = PackedLocation(*map.landing_flag, base);
    put<PackedExtras>(extras);
    for (const Location& word : map.data) put<PackedLocation>(word, base);
    for (const Location& copy : map.thread_copies) put<PackedLocation>(copy, base);
  }

  // "f" is found at the start of "f.cold".
  void put_names(const std::vector<CodeRange>& ranges, PackedRange* packed) {
    std::string_view last;
    const char* place = next<char>();
    for (const std::uint32_t i : name_order_) {
      const std::string_view name = ranges[i].name;
      if (!last.starts_with(name)) {
        last = name;
        place = next<char>();
        for (const char letter : name) put<char>(letter);
      }
      if (!memory_) continue;
      packed[i].name_begin.point_to(place);
      packed[i].name_length = count(name);
    }
  }

  Address memory_;
  std::span<const std::uint32_t> name_order_;
  std::uint64_t used_bytes_ = 0;
};

}  // namespace

bool is_recorded(Reg reg) { return reg.id() < kHostTraits.register_count && reg != kHostTraits.sp; }

bool is_walkable(const FrameLayout& frame) {
  const auto is_known = [](const FrameLayout::Spill& spill) {
    return spill.is_fp || is_recorded(Reg(spill.reg));
  };
  return frame.return_pc_offset && std::ranges::all_of(frame.spills, is_known) &&
         (frame.cfa_register == kHostTraits.sp || is_recorded(frame.cfa_register));
}

std::int32_t lowest_saved_offset(const FrameLayout& frame) {
  std::int32_t lowest = frame.return_pc_offset.value_or(0);
  for (const FrameLayout::Spill& spill : frame.spills) lowest = std::min(lowest, spill.offset);
  return lowest;
}

bool is_saved_at(const FrameLayout& frame, std::int64_t offset) {
  return frame.return_pc_offset == offset ||
         std::ranges::count(frame.spills, offset, &FrameLayout::Spill::offset) != 0;
}

bool PackedFrame::is_saved_at(std::int64_t offset) const {
  const std::span general(spill_offsets(), static_cast<std::size_t>(std::popcount(spill_mask)));
  return return_pc_offset == offset || std::ranges::count(general, offset) != 0 ||
         std::ranges::count(vector_spills(), offset, &PackedVectorSpill::offset) != 0;
}

CodeBlock::Pointer CodeBlock::pack(const CodeInfo& info) {
  const std::vector<std::uint32_t> name_order = order_names(info.ranges);
  const std::uint64_t packed_bytes = BlockPacker(nullptr, name_order).pack(info);
  if (packed_bytes > std::numeric_limits<std::uint32_t>::max())
    refuse("the code's stack maps and names take more than 4 GiB");
  void* const memory = ::operator new(packed_bytes);
  BlockPacker(memory, name_order).pack(info);
  return Pointer(std::launder(static_cast<CodeBlock*>(memory)));
}

}  // namespace weir::detail
