#include "verify/generate/random_config.h"

#include <algorithm>
#include <bit>
#include <set>

#include "verify/sandbox/sandbox.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/heap_vm.h"

namespace weir::testing {
namespace {

// Hands out the offsets of one structure's fields, each in a word of its own.
class OffsetDealer {
 public:
  OffsetDealer(Random& random, std::int32_t centre) : random_(random), centre_(centre) {}

  std::int32_t next(std::int32_t size_bytes = 8) {
    std::int32_t word = 0;
    do {
      word = centre_ + 8 * random_.between(-12, 12);
    } while (!taken_.insert(word).second);
    return word + size_bytes * random_.between(0, 8 / size_bytes - 1);
  }
  OptionalOffset maybe(bool is_present) {
    return is_present ? OptionalOffset(next()) : std::nullopt;
  }

 private:
  Random& random_;
  std::int32_t centre_;
  std::set<std::int32_t> taken_;
};

// A preset with a card queue has the most exits, so it comes twice as often.
Barrier generate_barrier(Random& random) {
  std::vector<Barrier> presets;
  for (const detail::BarrierTraits& preset : detail::kBarrierTraits) {
    presets.insert(presets.end(), preset.has_card_queue ? 2 : 1, preset.barrier);
  }
  return presets[random.below(presets.size())];
}

void generate_cards(VmSpec& spec, Random& random) {
  spec.barrier = generate_barrier(random);
  spec.card_shift = random.pick<std::uint8_t>({9, 9, 7, random.between<std::uint8_t>(4, 16)});
  const auto any_region = random.between<std::uint8_t>(spec.card_shift, 36);
  spec.region_shift = random.pick<std::uint8_t>({20, 22, any_region, any_region});

  const auto card = [&] { return random.pick<std::uint8_t>({0, 1, 2, 4, 0x7f, 0x80, 0xff}); };
  do {
    spec.dirty_card = random.one_in(2) ? 0 : card();
    spec.clean_card = card();
    spec.young_card = card();
  } while (spec.dirty_card == spec.clean_card || spec.young_card == spec.dirty_card ||
           spec.young_card == spec.clean_card);

  spec.card_table_base = Address(random.pick<std::uint64_t>(
      {0, 0, 0, 8, 4095, 4096, -4096ULL, (1ULL << 31) - 1, 1ULL << 31, 1ULL << 32, 1ULL << 46,
       random.below(1 << 30), 0x3000'0000'0000 + random.below(1ULL << 40)}));
}

void generate_thread(VmSpec& spec, Random& random) {
  OffsetDealer offsets(
      random, random.pick({96, 96, 96, 0, -256, 128, 256, 4096, 32768, 1 << 20, -(1 << 24)}));
  for (std::int32_t* offset :
       {&spec.tlab_top_offset, &spec.tlab_end_offset, &spec.poll_offset, &spec.satb_index_offset,
        &spec.satb_buffer_offset, &spec.card_queue_index_offset, &spec.card_queue_buffer_offset}) {
    *offset = offsets.next();
  }
  spec.satb_active_offset = offsets.next(1);
  spec.card_table_base_offset = offsets.maybe(random.one_in(5));
  spec.result_offset = offsets.maybe(random.one_in(4));
  spec.frame_link_offset = offsets.maybe(!random.one_in(4));
  const bool has_anchor = random.one_in(4);
  spec.anchor_sp_offset = offsets.maybe(has_anchor);
  spec.anchor_pc_offset = offsets.maybe(has_anchor && !random.one_in(4));
  spec.anchor_fp_offset = offsets.maybe(has_anchor && random.one_in(2));
}

void generate_header(VmSpec& spec, Random& random) {
  spec.object_alignment = random.pick({8U, 8U, 8U, 16U, 32U, 256U});
  spec.type_bytes = random.pick<std::uint8_t>({4, 4, 8});
  spec.type_offset = static_cast<std::uint8_t>(spec.type_bytes * random.pick({0, 0, 1, 2}));
  const std::uint8_t most_unused_bits = spec.type_bytes == 4 ? 12 : 42;
  spec.type_bit_offset = random.pick<std::uint8_t>(
      {0, 0, most_unused_bits, random.between<std::uint8_t>(1, most_unused_bits)});
  spec.type_shift = random.pick<std::uint8_t>({0, 3, 3, random.between<std::uint8_t>(1, 12)});
  spec.type_base = Address(random.pick<std::uint64_t>(
      {0, 0, 1 << 30, 1ULL << 35, 0x3800'0000'0000 + (random.below(1 << 20) << 12)}));

  spec.array_length_bytes = random.pick<std::uint8_t>({4, 8});
  const auto overlaps_type = [&](int offset) {
    return offset < spec.type_offset + spec.type_bytes &&
           spec.type_offset < offset + spec.array_length_bytes;
  };
  int length_offset = random.pick({8, 8, 8, 0, 16});
  while (overlaps_type(length_offset)) length_offset += spec.array_length_bytes;
  spec.array_length_offset = static_cast<std::uint8_t>(length_offset);

  // The prototype has the bits of the first word that nothing else needs.
  std::uint64_t prototype = random.pick<std::uint64_t>({0, 0, 1, 5, ~0ULL, random.bits()});
  const auto give_away = [&](int offset, int size_bytes, int first_bit) {
    if (offset < 8)
      prototype &= ~(~0ULL >> (64 - 8 * size_bytes) >> first_bit << first_bit << 8 * offset);
  };
  give_away(spec.type_offset, spec.type_bytes, spec.type_bit_offset);
  give_away(spec.array_length_offset, spec.array_length_bytes, 0);
  spec.header_prototype = prototype;
}

RefCodec random_nanbox(Random& random) {
  const int position = random.pick({50, 48, 47, 47, 63, random.between(47, 63)});
  const std::uint64_t mask = ~0ULL << position;
  if (random.one_in(5)) return RefCodec::nanbox(mask | random.between<std::uint64_t>(1, 7), 0);
  RefCodec codec =
      RefCodec::nanbox(mask, random.pick<std::uint64_t>({mask, 0, random.bits() & mask}));
  const std::uint64_t room = mask - codec.tag_bits;
  codec.tag_range =
      std::min(random.pick<std::uint64_t>({0, 0, 8ULL << position, random.bits() & mask}), room);
  if (random.one_in(6)) codec.address_mask &= ~(1ULL << 47);
  return codec;
}

RefCodec random_codec(const VmSpec& spec, Random& random) {
  switch (random.pick({RefEncoding::kRaw, RefEncoding::kCompressed, RefEncoding::kTagged,
                       RefEncoding::kNanBox, RefEncoding::kNanBox, RefEncoding::kTagged32})) {
    case RefEncoding::kCompressed: {
      const auto most = static_cast<std::uint8_t>(std::countr_zero(spec.object_alignment));
      const auto shift =
          random.pick<std::uint8_t>({0, 3, most, random.between<std::uint8_t>(0, most)});
      const auto base = random.pick<std::uint64_t>(
          {0, 0, 1 << 28, 1ULL << 36, 0x2800'0000'0000 + (random.below(1 << 20) << 12)});
      return RefCodec::compressed(Address(base), shift);
    }
    case RefEncoding::kTagged: {
      const auto mask = random.between<std::uint64_t>(1, 7);
      return RefCodec::tagged(mask, random.bits() & mask);
    }
    case RefEncoding::kTagged32: {
      const auto bits = random.between<std::uint64_t>(1, 7);
      const auto base =
          random.pick<std::uint64_t>({0, 1ULL << 32, 0x2800'0000'0000 + (random.below(256) << 32)});
      return RefCodec::tagged32(bits | random.below(8), bits, Address(base));
    }
    case RefEncoding::kNanBox:
      return random_nanbox(random);
    default:
      return RefCodec::raw();
  }
}

void generate_heap(VmSpec& spec, Random& random) {
  spec.refs = random_codec(spec, random);
  if (random.one_in(6)) return;  // a runtime that does not say where its heap is

  spec.heap_bytes =
      std::max<std::uint64_t>(random.between(4ULL, 64ULL) << spec.region_shift, 1 << 20);
  spec.heap_base = Address(random.pick<std::uint64_t>({1 << 30, 1ULL << 40, 0x2400'0000'0000}));
  if (spec.refs.slot_bytes() != 4) return;

  // Often up to the very end of the reach, so that the top bit of a slot is set.
  const std::uint64_t reach = 1ULL << (32 + spec.refs.shift);
  spec.heap_bytes = std::min(spec.heap_bytes, reach / 2);
  const auto lead =
      random.pick<std::uint64_t>({spec.refs.base ? 4096U : 1U << 30, reach - spec.heap_bytes});
  spec.heap_base = spec.refs.base + lead;
}

void generate_descriptor(VmSpec& spec, Random& random) {
  OffsetDealer offsets(random, random.pick({96, 96, 96, 0, 256, 4096, 32768}));
  spec.layout_helper_offset = offsets.next(4);
  spec.super_check_offset_offset = offsets.next(4);
  spec.element_type_offset = offsets.next();
  spec.secondary_supers_offset = offsets.next();
  do {
    spec.secondary_cache_offset = offsets.next();
  } while (spec.secondary_cache_offset < 0);
  spec.secondary_length_offset = random.pick({0, 0, 4, -8, 120});
  spec.secondary_data_offset = (spec.secondary_length_offset & ~7) + random.pick({8, 8, 16, 264});
}

}  // namespace

VmSpec random_spec(Random& random) {
  VmSpec spec;
  generate_cards(spec, random);
  generate_thread(spec, random);
  generate_header(spec, random);
  // Mutator and MutatorFor run only on the layout of Weir's heap.
  const bool is_like_heap = random.one_in(4);
  if (is_like_heap) {
    spec = detail::with_heap_layout(spec);
    spec.region_shift = std::max(spec.region_shift, spec.card_shift);
  }
  generate_heap(spec, random);
  if (!is_like_heap) generate_descriptor(spec, random);
  for (const EntryInfo& info : kEntryInfos) {
    const bool is_present = !info.is_optional || !random.one_in(5);
    spec.entries.*
        info.entry = {Address(is_present ? 0x1000 : 0), !random.one_in(3), random.one_in(2)};
  }
  return spec;
}

}  // namespace weir::testing
