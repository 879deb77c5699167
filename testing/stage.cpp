// Writes a case into the world's memory.

#include <cstring>

#include "testing/case.h"
#include "weir/detail/barrier_traits.h"

namespace weir::testing {
namespace {

template <class T>
void poke(Address address, T bits) {
  std::memcpy(address.as<void>(), &bits, sizeof bits);
}

void poke_low(Address address, std::uint64_t bits, std::size_t size_bytes) {
  std::memcpy(address.as<void>(), &bits, size_bytes);
}

void stage_queues(const World& world, const Case& c) {
  const VmSpec& spec = world.spec();
  const Address thread = world.thread.address();
  if (has_satb(spec.barrier)) {
    poke(thread + spec.satb_active_offset, c.marking);
    poke(thread + spec.satb_index_offset, 8 * c.satb_room);
    poke(thread + spec.satb_buffer_offset, world.satb_buffer.begin);
  }
  if (detail::traits_of(spec.barrier).has_card_queue) {
    poke(thread + spec.card_queue_index_offset, 8 * c.card_room);
    poke(thread + spec.card_queue_buffer_offset, world.card_buffer.begin);
  }
}

void stage_slots(const Setting& setting, const Case& c, Random& noise) {
  const World& world = *setting.world;
  const VmSpec& spec = world.spec();
  const RefCodec codec = setting.codec();
  const std::uint64_t step = codec.slot_bytes();

  // A range is a mix of a few values, unless it is claimed to hold no reference.
  const auto stage_range = [&](Address first, Value usual, bool is_uninitialized) {
    std::array<Value, 8> values;
    values.fill(usual);
    if (c.noise != 0 && c.count > 1) {
      for (Value& value : values) {
        value = is_uninitialized ? draw_non_reference(setting, noise)
                                 : draw_value(setting, first, noise);
      }
    }
    for (std::uint64_t i = 0; i < c.count; ++i) {
      codec.write(first + i * step, i == c.noise % c.count ? usual : values[noise.below(8)]);
    }
  };
  if (setting.stub.recipe == Recipe::kCopySlots) stage_range(c.source, c.value, false);
  stage_range(c.slot, c.old, setting.facts().any(kUninitialized));

  const Address first = card_place(setting, c);
  if (!world.window.contains(first)) return;
  const Address first_card = world.card_of(first);
  const Address last_card = world.card_of(first + (c.count == 0 ? 0 : (c.count - 1) * step));
  for (Address card = first_card; card <= last_card; card += 1) {
    const auto other =
        noise.pick({spec.clean_card, spec.clean_card, spec.dirty_card, spec.young_card});
    poke(card, card == first_card || c.noise == 0 ? c.card : other);
  }
}

// The header's other bits keep their noise.
void stage_type_word(const VmSpec& spec, Ref object, Address type, Random& noise) {
  const std::uint64_t word = (type - spec.type_base) >> spec.type_shift << spec.type_bit_offset;
  const std::uint64_t spare = noise.bits() & ((1ULL << spec.type_bit_offset) - 1);
  poke_low(object.address() + spec.type_offset, word | spare, spec.type_bytes);
}

void stage_object(const World& world, const Case& c, Random& noise) {
  const VmSpec& spec = world.spec();
  stage_type_word(spec, c.object, world.subtype, noise);
  poke(world.subtype + spec.layout_helper_offset, c.layout.bits());
  poke_low(c.object.address() + spec.array_length_offset, c.length, spec.array_length_bytes);
}

void stage_hierarchy(const Setting& setting, const Case& c, Random& noise) {
  const World& world = *setting.world;
  const VmSpec& spec = world.spec();
  const Address subtype = c.is_same_type ? world.supertype : world.subtype;
  const auto found_if = [&](bool is_found) {
    return is_found ? world.supertype : world.other_type;
  };

  poke(world.supertype + spec.super_check_offset_offset,
       world.type({}, c.is_secondary).super_check_offset);
  // A type of the display is in its own.
  poke(subtype + world.display_offset,
       found_if(c.is_in_display || (c.is_same_type && !c.is_secondary)));
  poke(subtype + spec.secondary_cache_offset, found_if(c.is_cached));
  poke(subtype + spec.secondary_supers_offset, world.secondary_list);

  // The words on both sides of the list are there to be read by mistake.
  for (std::int32_t i = -1; i <= c.list_length; ++i) {
    poke(world.secondary_list + spec.secondary_data_offset + 8 * i, found_if(i == c.list_position));
  }
  poke(world.secondary_list + spec.secondary_length_offset, c.list_length);

  if (setting.stub.recipe != Recipe::kCanStore) {
    stage_type_word(spec, c.object, subtype, noise);
    return;
  }
  stage_type_word(spec, c.object, world.array_type, noise);
  poke(world.array_type + spec.element_type_offset, world.supertype);
  if (const Ref element = spec.refs.unbox(c.value)) stage_type_word(spec, element, subtype, noise);
}

}  // namespace

void stage(const Setting& setting, const Case& c) {
  const World& world = *setting.world;
  const VmSpec& spec = world.spec();
  const Recipe recipe = setting.stub.recipe;
  Random noise(c.noise);

  world.arena.reset();
  const Address thread = world.thread.address();
  poke(thread + spec.tlab_top_offset, c.tlab_top);
  poke(thread + spec.tlab_end_offset, c.tlab_top + c.tlab_room_bytes);
  poke(thread + spec.poll_offset, c.poll_word);
  stage_queues(world, c);

  if (reads_slot(recipe) || writes_slot(recipe)) {
    stage_slots(setting, c, noise);
  } else if (is_type_check(recipe)) {
    stage_hierarchy(setting, c, noise);
  } else if (recipe >= Recipe::kClone && recipe <= Recipe::kLoadType) {
    stage_object(world, c, noise);
  }
}

}  // namespace weir::testing
