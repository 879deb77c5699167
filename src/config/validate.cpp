#include "src/config/validate.h"

#include <bit>
#include <vector>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// Leaves room to add a size to any offset in 32 bits.
constexpr std::int64_t kMaxOffset = 1 << 30;

void check_range(std::string_view field, std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low || value > high) refuse(field, ": ", value, " is not from ", low, " to ", high);
}

void check_width(std::string_view field, int bytes) {
  if (bytes != 4 && bytes != 8) refuse(field, ": ", bytes, " is neither 4 nor 8");
}

// The fields of one structure of the runtime: each is naturally aligned, and no two overlap.
class Structure {
 public:
  void add(std::string_view field, OptionalOffset offset, std::int32_t size_bytes) {
    if (!offset) return;
    check_range(field, *offset, -kMaxOffset, kMaxOffset);
    for (const Member& other : members_) {
      if (*offset < other.end && other.begin < *offset + size_bytes) {
        refuse(field, ": ", *offset, " overlaps ", other.field, ", which is ", other.begin);
      }
    }
    if (*offset % size_bytes != 0) {
      refuse(field, ": ", *offset, " is not a multiple of the field's size, ", size_bytes);
    }
    members_.push_back({field, *offset, *offset + size_bytes});
  }

 private:
  struct Member {
    std::string_view field;
    std::int32_t begin;
    std::int32_t end;
  };
  std::vector<Member> members_;
};

void check_cards(const VmSpec& spec) {
  if (!is_preset(spec.barrier)) refuse("barrier: not one of the presets");
  check_range("card_shift", spec.card_shift, 4, 16);
  check_range("region_shift", spec.region_shift, 4, 40);
  if (spec.region_shift < spec.card_shift) {
    refuse("region_shift: ", spec.region_shift, " is below card_shift, ", spec.card_shift,
           ", so a card would span regions");
  }
  if (spec.dirty_card == spec.clean_card) {
    refuse("dirty_card: ", spec.dirty_card, " is also the value of clean_card");
  }
  if (!traits_of(spec.barrier).has_young_cards) return;
  if (spec.young_card == spec.dirty_card || spec.young_card == spec.clean_card) {
    refuse("young_card: ", spec.young_card, " is also the value of ",
           spec.young_card == spec.dirty_card ? "dirty_card" : "clean_card");
  }
}

// A runtime need not make room for a queue that its barrier does not use.
void check_thread(const VmSpec& spec) {
  Structure thread;
  thread.add("tlab_top_offset", spec.tlab_top_offset, 8);
  thread.add("tlab_end_offset", spec.tlab_end_offset, 8);
  thread.add("poll_offset", spec.poll_offset, 8);
  if (traits_of(spec.barrier).has_satb) {
    thread.add("satb_active_offset", spec.satb_active_offset, 1);
    thread.add("satb_index_offset", spec.satb_index_offset, 8);
    thread.add("satb_buffer_offset", spec.satb_buffer_offset, 8);
  }
  if (traits_of(spec.barrier).has_card_queue) {
    thread.add("card_queue_index_offset", spec.card_queue_index_offset, 8);
    thread.add("card_queue_buffer_offset", spec.card_queue_buffer_offset, 8);
  }
  thread.add("card_table_base_offset", spec.card_table_base_offset, 8);
  thread.add("frame_link_offset", spec.frame_link_offset, 8);
  thread.add("anchor_sp_offset", spec.anchor_sp_offset, 8);
  thread.add("anchor_pc_offset", spec.anchor_pc_offset, 8);
  thread.add("anchor_fp_offset", spec.anchor_fp_offset, 8);
  thread.add("result_offset", spec.result_offset, 8);
}

// The bits of an object's first word that a field covers, from its bit `first_bit` up.
std::uint64_t first_word_bits(int offset, int size_bytes, int first_bit = 0) {
  if (offset >= 8) return 0;
  const std::uint64_t field = ~std::uint64_t{0} >> (64 - 8 * size_bytes);
  return field >> first_bit << first_bit << (8 * offset);
}

void check_header(const VmSpec& spec) {
  check_range("object_alignment", spec.object_alignment, 8, 256);
  if (!std::has_single_bit(spec.object_alignment)) {
    refuse("object_alignment: ", spec.object_alignment, " is not a power of two");
  }
  check_width("type_bytes", spec.type_bytes);
  check_width("array_length_bytes", spec.array_length_bytes);
  check_range("type_bit_offset", spec.type_bit_offset, 0, 8 * spec.type_bytes - 1);
  check_range("type_shift", spec.type_shift, 0, 32);

  // The layout helper has one byte for the size of an array's header.
  check_range("type_offset", spec.type_offset, 0, 240);
  check_range("array_length_offset", spec.array_length_offset, 0, 240);
  Structure header;
  header.add("type_offset", spec.type_offset, spec.type_bytes);
  header.add("array_length_offset", spec.array_length_offset, spec.array_length_bytes);

  const std::uint64_t taken =
      first_word_bits(spec.type_offset, spec.type_bytes, spec.type_bit_offset) |
      first_word_bits(spec.array_length_offset, spec.array_length_bytes);
  if ((spec.header_prototype & taken) != 0) {
    refuse("header_prototype: ", hex(spec.header_prototype),
           " sets bits that type_offset or array_length_offset give to another use");
  }
}

void check_fixed(const RefCodec& refs, std::string_view field, std::uint64_t value,
                 std::uint64_t wanted) {
  if (value == wanted) return;
  refuse(field, ": must be ", hex(wanted), " with ", name_of(refs.encoding), " references, not ",
         hex(value));
}

void check_compression(const VmSpec& spec) {
  const RefCodec& refs = spec.refs;
  if (refs.encoding != RefEncoding::kCompressed) {
    check_fixed(refs, "refs.shift", refs.shift, 0);
    if (refs.encoding != RefEncoding::kTagged32)
      check_fixed(refs, "refs.base", refs.base.bits(), 0);
    if (refs.encode(Value(refs.base.bits())) != 0)
      refuse("refs.base: ", hex(refs.base.bits()), " is not a multiple of 4 GiB");
    return;
  }
  if (refs.shift > std::countr_zero(spec.object_alignment)) {
    refuse("refs.shift: ", refs.shift, " drops bits of an address, since object_alignment is ",
           spec.object_alignment);
  }
  if (refs.base.bits() % (1U << refs.shift) != 0) {
    refuse("refs.base: ", hex(refs.base.bits()), " is not a multiple of 1 << refs.shift");
  }
}

void check_nanbox(const RefCodec& refs) {
  const std::uint64_t high_mask = refs.tag_mask & ~std::uint64_t{7};
  const int ones = std::countl_one(high_mask);
  if (ones == 0 || ones > 17 || ones != std::popcount(high_mask)) {
    refuse("refs.tag_mask: ", hex(refs.tag_mask), " is not 1 to 17 ones from bit 63 down");
  }
  if (high_mask != refs.tag_mask && (refs.tag_bits != 0 || refs.tag_range != 0)) {
    refuse("refs.tag_mask: ", hex(refs.tag_mask),
           " has low bits, which needs refs.tag_bits and refs.tag_range to be 0");
  }
  // Under a shorter tag too, the address may have 47 bits.
  const std::uint64_t widest = RefCodec::nanbox(refs.tag_mask).address_mask;
  if (refs.address_mask != (widest & ~(std::uint64_t{1} << 47)))
    check_fixed(refs, "refs.address_mask", refs.address_mask, widest);
  if ((refs.tag_range & ~refs.tag_mask) != 0 || refs.tag_bits + refs.tag_range < refs.tag_bits) {
    refuse("refs.tag_range: ", hex(refs.tag_range),
           " does not lead from refs.tag_bits to a later tag");
  }
}

void check_tags(const RefCodec& refs) {
  switch (refs.encoding) {
    case RefEncoding::kRaw:
    case RefEncoding::kCompressed:
      check_fixed(refs, "refs.tag_mask", refs.tag_mask, 0);
      check_fixed(refs, "refs.address_mask", refs.address_mask, RefCodec::raw().address_mask);
      break;
    case RefEncoding::kTagged32:
      if (refs.tag_bits == 0) refuse("refs.tag_bits: must not be 0 with tagged32 references");
      [[fallthrough]];
    case RefEncoding::kTagged:
      if (refs.tag_mask == 0 || refs.tag_mask > 7) {
        refuse("refs.tag_mask: ", hex(refs.tag_mask), " is not one to three of the low three bits");
      }
      check_fixed(refs, "refs.address_mask", refs.address_mask, RefCodec::tagged().address_mask);
      break;
    case RefEncoding::kNanBox:
      check_nanbox(refs);
      break;
  }
  if (refs.encoding != RefEncoding::kNanBox) check_fixed(refs, "refs.tag_range", refs.tag_range, 0);
  if ((refs.tag_bits & ~refs.tag_mask) != 0) {
    refuse("refs.tag_bits: ", hex(refs.tag_bits), " has bits outside refs.tag_mask");
  }
}

// Every address of the heap must have an encoding.
void check_heap_range(const VmSpec& spec) {
  if (spec.heap_bytes == 0) return;
  const RefCodec& refs = spec.refs;
  const Address last = spec.heap_base + (spec.heap_bytes - 1);
  if (last < spec.heap_base) refuse("heap_bytes: the heap would end past the last address");
  if (spec.heap_base.bits() % spec.object_alignment != 0) {
    refuse("heap_base: ", hex(spec.heap_base.bits()), " is not a multiple of object_alignment");
  }
  if (refs.slot_bytes() == 4) {
    if (spec.heap_base < refs.base) refuse("refs.base: lies above heap_base");
    if ((last - refs.base) >> refs.shift > UINT32_MAX) {
      refuse("heap_bytes: the heap ends at ", hex(last.bits()),
             ", out of the 32-bit reach of refs.base and refs.shift");
    }
  }
  if (refs.encoding == RefEncoding::kNanBox && last.bits() > (refs.address_mask | 7)) {
    refuse("heap_bytes: the heap ends at ", hex(last.bits()), ", beyond refs.address_mask");
  }
}

void check_descriptor(const VmSpec& spec) {
  Structure descriptor;
  descriptor.add("layout_helper_offset", spec.layout_helper_offset, 4);
  descriptor.add("super_check_offset_offset", spec.super_check_offset_offset, 4);
  descriptor.add("element_type_offset", spec.element_type_offset, 8);
  descriptor.add("secondary_supers_offset", spec.secondary_supers_offset, 8);
  descriptor.add("secondary_cache_offset", spec.secondary_cache_offset, 8);
  // A descriptor's check offset may be this one, and code reads that as unsigned.
  check_range("secondary_cache_offset", spec.secondary_cache_offset, 0, kMaxOffset);

  Structure list;
  list.add("secondary_length_offset", spec.secondary_length_offset, 4);
  list.add("secondary_data_offset", spec.secondary_data_offset, 8);
  if (spec.secondary_length_offset > spec.secondary_data_offset) {
    refuse("secondary_length_offset: lies among the entries that start at secondary_data_offset");
  }
}

}  // namespace

void validate(const VmSpec& spec) {
  check_cards(spec);
  check_thread(spec);
  check_header(spec);
  if (spec.refs.encoding > RefEncoding::kTagged32)
    refuse("refs.encoding: not one of the encodings");
  check_compression(spec);
  check_tags(spec.refs);
  check_heap_range(spec);
  check_descriptor(spec);
}

}  // namespace weir::detail
