#include "verify/run/set_up.h"

#include <cstring>

#include "verify/generate/case.h"
#include "verify/generate/random_case.h"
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

void set_up_queues(const Sandbox& sandbox, const Case& c) {
  const VmSpec& spec = sandbox.spec();
  const Address thread = sandbox.thread.address();
  if (has_satb(spec.barrier)) {
    poke(thread + spec.satb_active_offset, c.marking);
    poke(thread + spec.satb_index_offset, 8 * c.satb_room);
    poke(thread + spec.satb_buffer_offset, sandbox.satb_buffer.begin);
  }
  if (detail::traits_of(spec.barrier).has_card_queue) {
    poke(thread + spec.card_queue_index_offset, 8 * c.card_room);
    poke(thread + spec.card_queue_buffer_offset, sandbox.card_buffer.begin);
  }
}

void set_up_slots(const Setting& setting, const Case& c, Random& noise) {
  const Sandbox& sandbox = *setting.sandbox;
  const VmSpec& spec = sandbox.spec();
  const RefCodec codec = setting.codec();
  const std::uint64_t step = codec.slot_bytes();

  // A range is a mix of a few values, unless it is claimed to hold no reference.
  const auto set_up_range = [&](Address first, Value usual, bool is_uninitialized) {
    std::array<Value, 8> values;
    values.fill(usual);
    if (c.noise != 0 && c.count > 1) {
      for (Value& value : values) {
        value = is_uninitialized ? generate_non_reference(setting, noise)
                                 : generate_value(setting, first, noise);
      }
    }
    for (std::uint64_t i = 0; i < c.count; ++i) {
      codec.write(first + i * step, i == c.noise % c.count ? usual : values[noise.below(8)]);
    }
  };
  if (setting.stub.recipe == Recipe::kCopySlots) set_up_range(c.source, c.value, false);
  set_up_range(c.slot, c.old, setting.facts().any(kUninitialized));

  const Address first = card_place(setting, c);
  if (!sandbox.window.contains(first)) return;
  const Address first_card = sandbox.card_of(first);
  const Address last_card = sandbox.card_of(first + (c.count == 0 ? 0 : (c.count - 1) * step));
  for (Address card = first_card; card <= last_card; card += 1) {
    const auto other =
        noise.pick({spec.clean_card, spec.clean_card, spec.dirty_card, spec.young_card});
    poke(card, card == first_card || c.noise == 0 ? c.card : other);
  }
}

// The header's other bits keep their noise.
void set_up_type_word(const VmSpec& spec, Ref object, Address type, Random& noise) {
  const std::uint64_t word = (type - spec.type_base) >> spec.type_shift << spec.type_bit_offset;
  const std::uint64_t spare = noise.bits() & ((1ULL << spec.type_bit_offset) - 1);
  poke_low(object.address() + spec.type_offset, word | spare, spec.type_bytes);
}

void set_up_object(const Sandbox& sandbox, const Case& c, Random& noise) {
  const VmSpec& spec = sandbox.spec();
  set_up_type_word(spec, c.object, sandbox.subtype, noise);
  poke(sandbox.subtype + spec.layout_helper_offset, c.layout.bits());
  poke_low(c.object.address() + spec.array_length_offset, c.length, spec.array_length_bytes);
}

void set_up_hierarchy(const Setting& setting, const Case& c, Random& noise) {
  const Sandbox& sandbox = *setting.sandbox;
  const VmSpec& spec = sandbox.spec();
  const Address subtype = c.is_same_type ? sandbox.supertype : sandbox.subtype;
  const auto found_if = [&](bool is_found) {
    return is_found ? sandbox.supertype : sandbox.other_type;
  };

  poke(sandbox.supertype + spec.super_check_offset_offset,
       sandbox.type({}, c.is_secondary).super_check_offset);
  // A type of the display is in its own.
  poke(subtype + sandbox.display_offset,
       found_if(c.is_in_display || (c.is_same_type && !c.is_secondary)));
  poke(subtype + spec.secondary_cache_offset, found_if(c.is_cached));
  poke(subtype + spec.secondary_supers_offset, sandbox.secondary_list);

  // The words on both sides of the list are there to be read by mistake.
  for (std::int32_t i = -1; i <= c.list_length; ++i) {
    poke(sandbox.secondary_list + spec.secondary_data_offset + 8 * i,
         found_if(i == c.list_position));
  }
  poke(sandbox.secondary_list + spec.secondary_length_offset, c.list_length);

  if (setting.stub.recipe != Recipe::kCanStore) {
    set_up_type_word(spec, c.object, subtype, noise);
    return;
  }
  set_up_type_word(spec, c.object, sandbox.array_type, noise);
  poke(sandbox.array_type + spec.element_type_offset, sandbox.supertype);
  if (const Ref element = spec.refs.unbox(c.value)) set_up_type_word(spec, element, subtype, noise);
}

}  // namespace

void set_up(const Setting& setting, const Case& c) {
  const Sandbox& sandbox = *setting.sandbox;
  const VmSpec& spec = sandbox.spec();
  const Recipe recipe = setting.stub.recipe;
  Random noise(c.noise);

  sandbox.arena.reset();
  const Address thread = sandbox.thread.address();
  poke(thread + spec.tlab_top_offset, c.tlab_top);
  poke(thread + spec.tlab_end_offset, c.tlab_top + c.tlab_room_bytes);
  poke(thread + spec.poll_offset, c.poll_word);
  set_up_queues(sandbox, c);

  if (reads_slot(recipe) || writes_slot(recipe) || reads_weak_constant(recipe)) {
    set_up_slots(setting, c, noise);
  } else if (is_type_check(recipe)) {
    set_up_hierarchy(setting, c, noise);
  } else if (reads_object(recipe)) {
    set_up_object(sandbox, c, noise);
  }
}

}  // namespace weir::testing
