#include "verify/generate/random_case.h"

#include <algorithm>

#include "verify/generate/case.h"
#include "verify/sandbox/barrier_promises.h"
#include "weir/detail/limits.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

// The window's first part holds the objects that a stub reads, and the TLAB follows.
constexpr std::uint64_t kObjectAreaBytes = 2048;
constexpr std::uint32_t kMaxObjectBytes = 1280;

// An object's address near `address`, or anywhere in the heap if that is outside it.
Ref object_near(const Sandbox& sandbox, Address address, Random& random) {
  const std::uint64_t alignment = sandbox.spec().object_alignment;
  for (;;) {
    const Address aligned(align_down(address.bits(), alignment));
    if (sandbox.heap.contains(aligned) && aligned != sandbox.spec().refs.base) return Ref(aligned);
    address = sandbox.heap.begin + random.below(sandbox.heap.size_bytes);
  }
}

std::uint64_t spare_tag(const RefCodec& codec, Random& random) {
  return random.one_in(2) ? 0 : generate_tag(codec, random);
}

// A place in `area` for `size_bytes`: at an end, at or across a card's or region's edge, or
// anywhere.
Address generate_place(const Sandbox& sandbox, Span area, std::uint64_t size_bytes,
                       std::uint64_t alignment, Random& random) {
  const Address anywhere = area.begin + random.below(area.size_bytes);
  const Address card_edge(align_down(anywhere.bits(), 1ULL << sandbox.spec().card_shift));
  const Address middle = area.begin + area.size_bytes / 2;
  const Address edge = random.pick({area.begin, area.end(), card_edge, card_edge, middle, middle});
  const Address place = random.pick(
      {anywhere, edge, edge - alignment, edge - size_bytes, edge - size_bytes + alignment});
  const Address last = area.end() - std::max(size_bytes, alignment);
  return Address(align_down(std::clamp(place, area.begin, last).bits(), alignment));
}

void generate_barrier_state(const Sandbox& sandbox, Case& c, Random& random) {
  const VmSpec& spec = sandbox.spec();
  const auto any_byte = [&] { return static_cast<std::uint8_t>(random.bits()); };
  c.marking = random.pick<std::uint8_t>({0, 1, 1, any_byte()});
  c.card = random.pick<std::uint8_t>({spec.clean_card, spec.clean_card, spec.clean_card,
                                      spec.dirty_card, spec.young_card, any_byte()});
  c.cards_are_read_only = promises_of(spec.barrier).spares_marked_cards && random.one_in(32);
  c.refines_cards = !c.cards_are_read_only && random.one_in(4);
  for (std::uint64_t* room : {&c.satb_room, &c.card_room, &c.refill_room}) {
    *room = random.pick<std::uint64_t>({0, 1, 2, random.below(40)});
  }
}

// Inputs that share a register are equal.
void equate_shared_inputs(const Setting& setting, Case& c, Random& random) {
  const Stub& stub = setting.stub;
  const bool is_swap = stub.recipe == Recipe::kCompareAndSwap;
  if (stub.recipe == Recipe::kCopySlots && setting.shares_register(0, 1)) c.source = c.slot;

  // An object is stored into itself, or expected there.
  const bool stores_holder =
      takes_value(stub.recipe) && setting.shares_register(0, setting.inputs.size() - 1);
  const bool expects_holder = is_swap && setting.shares_register(0, 1);
  if (stores_holder || expects_holder) {
    Ref holder = c.owner;
    if (stub.recipe != Recipe::kStoreOwned) {
      holder = object_near(*setting.sandbox, c.slot - stub.offset, random);
      c.slot = holder.address() + stub.offset;
    }
    (stores_holder ? c.value : c.expected) = Value(holder.address().bits());
  }
  if (is_swap && setting.shares_register(1, 2)) c.expected = c.value;
  if (is_swap && (expects_holder || c.expected == c.value) && random.one_in(2)) c.old = c.expected;
}

void generate_slots(const Setting& setting, Case& c, Random& random) {
  const Sandbox& sandbox = *setting.sandbox;
  const Recipe recipe = setting.stub.recipe;
  const RefCodec codec = setting.codec();
  const Facts facts = setting.facts();
  // Now and then a fact is left to chance, if the code checks it.
  const auto holds = [&](Facts fact) {
    return facts.any(fact) && !(setting.check_facts && random.one_in(8));
  };

  if (is_range(recipe)) {
    c.count = random.pick<std::uint64_t>(
        {0, 1, 2, 3, 64, 65, random.below(12), random.below(12), random.below(Case::kMaxCount)});
  }
  const std::uint64_t step = codec.slot_bytes();
  const std::uint64_t range_bytes = c.count * step;
  const bool is_native = facts.any(kRoot) ? holds(kRoot) : setting.check_facts && random.one_in(8);
  c.owner = Ref(is_native ? generate_place(sandbox, sandbox.native, 8, 8, random)
                          : generate_place(sandbox, sandbox.window, 8,
                                           sandbox.spec().object_alignment, random));
  // An owned slot may lie anywhere: its owner stands for it.
  const bool slot_is_native = recipe == Recipe::kStoreOwned ? random.one_in(2) : is_native;
  const Span area = slot_is_native ? sandbox.native : sandbox.window;
  c.slot = generate_place(sandbox, area, range_bytes, step, random);
  if (uses_root(recipe)) c.slot = setting.stub.root;
  c.index = random.pick<std::uint64_t>({0, 1, random.below(1000), random.below(1ULL << 34)});

  // The source overlaps the target from either side, touches it, or is apart.
  const Address beside = c.slot + step * random.pick<std::uint64_t>({0, 1, -1ULL, c.count, -c.count,
                                                                     c.count - 1, 1 - c.count});
  const bool fits = area.contains(beside) && area.contains(beside + range_bytes);
  c.source = fits && !random.one_in(3)
                 ? beside
                 : generate_place(sandbox, sandbox.window, range_bytes, step, random);

  const Address near = card_place(setting, c);
  c.old = holds(kUninitialized) ? generate_non_reference(setting, random)
                                : generate_value(setting, near, random);
  c.value = generate_value(setting, near, random);
  if (holds(kNotRef)) c.value = generate_non_reference(setting, random);
  if (holds(kNull)) c.value = Value();
  c.is_fresh = !facts.any(kFresh) || holds(kFresh);
  c.expected = random.one_in(3) ? generate_value(setting, near, random) : c.old;
  equate_shared_inputs(setting, c, random);
}

// The value is the cell's, or differs from it in one bit, or is unrelated.
void generate_weak_constant(const Setting& setting, Case& c, Random& random) {
  const Address near = setting.sandbox->window.begin;
  c.slot = setting.stub.constant.cell();
  c.old = random.one_in(4) ? Value() : generate_value(setting, near, random);
  c.value = random.pick({c.old, c.old, Value(), Value(c.old.bits() ^ 1ULL << random.below(64)),
                         generate_value(setting, near, random)});
}

// Of an array, or of a tail.
TailLayout elements_of(LayoutHelper layout, TailLayout tail = {}) {
  if (tail.element_bytes != 0 || !layout.is_array()) return tail;
  return {layout.header_bytes(), static_cast<std::uint8_t>(1U << layout.element_shift())};
}

std::uint64_t generate_length(TailLayout elements, std::uint64_t most_bytes, Random& random) {
  const std::uint64_t most = (most_bytes - 256 - elements.offset) / elements.element_bytes;
  return random.pick<std::uint64_t>(
             {0, 1, random.below(10), random.below(40), random.below(most)}) %
         (most + 1);
}

// The object that a clone, a size or a type is taken from.
void generate_object(const Setting& setting, Case& c, Random& random) {
  const Sandbox& sandbox = *setting.sandbox;
  const std::uint64_t alignment = sandbox.spec().object_alignment;
  c.object = Ref(sandbox.window.begin + 256 + alignment * random.below(256 / alignment));
  c.layout =
      random.pick({LayoutHelper(), generate_instance_layout(sandbox, kMaxObjectBytes, random),
                   generate_instance_layout(sandbox, 128, random),
                   generate_array_layout(sandbox, random), generate_array_layout(sandbox, random)});
  if (c.layout.is_instance() && random.one_in(4)) {
    c.layout = LayoutHelper::instance(c.layout.instance_bytes(), true);
  }
  // An instance may have any data where an array has its length.
  c.length = random.below(64);
  if (!c.layout.is_array()) return;

  c.length = generate_length(elements_of(c.layout), kMaxObjectBytes, random);
  const Recipe recipe = setting.stub.recipe;
  if ((recipe == Recipe::kObjectSize || recipe == Recipe::kArrayLength) && random.one_in(3)) {
    c.length = random.below(sandbox.spec().array_length_bytes == 4 ? 1ULL << 31 : 1ULL << 44);
  }
}

void generate_allocation(const Setting& setting, Case& c, Random& random) {
  const Sandbox& sandbox = *setting.sandbox;
  const Stub& stub = setting.stub;
  const std::uint64_t alignment = sandbox.spec().object_alignment;
  if (stub.recipe != Recipe::kClone) c.layout = stub.type.layout;
  const TailLayout tail = stub.recipe == Recipe::kClone ? TailLayout() : stub.type.tail;
  const TailLayout elements = elements_of(c.layout, tail);
  const bool has_elements = c.layout.is_array() || tail.element_bytes != 0;
  if (stub.recipe == Recipe::kAllocateFixedArray) c.length = stub.length;
  if (stub.recipe == Recipe::kAllocateArray) {
    constexpr std::uint64_t kLimit = detail::kMaxInlineLength;
    const auto huge = random.pick<std::uint64_t>(
        {kLimit, kLimit + 1, kLimit + 1, 1 << 29, (1ULL << 31) - 1, 1ULL << 31, (1ULL << 32) - 1,
         1ULL << 32, (1ULL << 32) + 1, 1ULL << 61, 1ULL << 63, ~0ULL, random.bits()});
    c.length = random.one_in(4) ? huge : generate_length(elements, kMaxFittingBytes / 2, random);
  }

  const bool is_too_long = stub.recipe != Recipe::kClone && c.length > detail::kMaxInlineLength;
  const std::uint64_t size_bytes =
      align_up(has_elements ? elements.offset + c.length * elements.element_bytes
                            : c.layout.instance_bytes(),
               alignment);
  c.tlab_top = sandbox.window.begin + kObjectAreaBytes + alignment * random.below(512 / alignment);
  if (is_too_long) {
    // Pretend that it would fit: it must go to the runtime all the same.
    c.tlab_room_bytes = random.pick<std::uint64_t>({kMaxFittingBytes, 1ULL << 40});
  } else if (size_bytes > kMaxFittingBytes) {
    c.tlab_room_bytes = random.pick({kMaxFittingBytes, size_bytes - 8});
  } else {
    c.tlab_room_bytes = random.pick({size_bytes, size_bytes, size_bytes + 8, kMaxFittingBytes,
                                     size_bytes - std::min<std::uint64_t>(size_bytes, 8)});
  }
  if (random.one_in(16)) std::tie(c.tlab_top, c.tlab_room_bytes) = std::pair(Address(), 0);
  c.runtime_result = random.one_in(4) ? 0 : object_near(sandbox, {}, random).address().bits();
}

void generate_type_check(const Setting& setting, Case& c, Random& random) {
  const Sandbox& sandbox = *setting.sandbox;
  const Stub& stub = setting.stub;
  c.is_same_type = random.one_in(6) || setting.shares_register(0, 1);
  c.is_secondary = stub.recipe == Recipe::kIsInstance
                       ? stub.type.super_check_offset == sandbox.spec().secondary_cache_offset
                       : !random.one_in(3);
  c.is_in_display = random.one_in(3);
  c.is_cached = random.one_in(5);
  c.list_length = random.pick({0, 1, 2, random.between<std::int32_t>(0, Sandbox::kMaxSecondaries)});
  c.list_position =
      random.pick({-1, 0, c.list_length - 1, c.list_length, random.between(0, c.list_length)});
  if (stub.recipe != Recipe::kCanStore) return;

  const RefCodec codec = setting.codec();
  const Ref element(c.object.address() + 1024);
  c.value = random.one_in(5) ? generate_non_reference(setting, random)
                             : codec.box(element, spare_tag(codec, random));
}

Case generate_any_case(const Setting& setting, Random& random) {
  const Recipe recipe = setting.stub.recipe;
  Case c;
  c.noise = random.one_in(8) ? 0 : random.bits();
  c.stack_is_misaligned = random.one_in(2);
  if (reads_slot(recipe) || writes_slot(recipe) || uses_tail(recipe)) {
    generate_barrier_state(*setting.sandbox, c, random);
    generate_slots(setting, c, random);
    return c;
  }
  if (reads_weak_constant(recipe)) {
    generate_barrier_state(*setting.sandbox, c, random);
    generate_weak_constant(setting, c, random);
    return c;
  }

  generate_object(setting, c, random);
  c.value = generate_value(setting, c.object.address(), random);
  c.runtime_result = random.bits();
  c.poll_word = random.pick<std::uint64_t>({0, 1, ~1ULL, random.bits()});
  if (recipe == Recipe::kBox) c.object = object_near(*setting.sandbox, {}, random);
  if (is_allocation(recipe)) generate_allocation(setting, c, random);
  if (is_type_check(recipe)) generate_type_check(setting, c, random);
  return c;
}

}  // namespace

Value generate_non_reference(const Setting& setting, Random& random) {
  const RefCodec codec = setting.codec();
  if (!codec.has_tags() || random.one_in(4)) return {};

  // Often a reference in all but one bit of its tag, or with the tag next to a range of them.
  const Value reference = codec.box(object_near(*setting.sandbox, {}, random));
  const std::uint64_t tag_step = codec.tag_mask & -codec.tag_mask;
  // A range may leave few tags over, or none.
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::uint64_t one_bit = 1ULL << random.pick({63 - random.below(17), random.below(3)});
    const Value value(
        random.pick({random.bits(), reference.bits() ^ one_bit, reference.bits() ^ one_bit,
                     reference.bits() - tag_step, reference.bits() + codec.tag_range + tag_step}));
    if (!codec.is_ref(value)) return value;
  }
  return {};
}

std::uint64_t generate_tag(const RefCodec& codec, Random& random) {
  const std::uint64_t spare = random.bits() & ~(codec.tag_mask | codec.address_mask);
  if (codec.tag_range == 0) return spare;
  const std::uint64_t any = random.below(codec.tag_range) & codec.tag_mask;
  return spare | (codec.tag_bits + random.pick({codec.tag_range, any}));
}

Value generate_value(const Setting& setting, Address near, Random& random) {
  if (random.one_in(4)) return generate_non_reference(setting, random);

  // On either side of a region's edge, or with just one bit of the address changed.
  const Sandbox& sandbox = *setting.sandbox;
  const std::uint64_t region_bytes = 1ULL << sandbox.spec().region_shift;
  const Address region(align_down(near.bits(), region_bytes));
  const auto flipped = [near](std::uint64_t bit) { return Address(near.bits() ^ bit); };
  const Address address = random.pick(
      {near, region, region - 1, region + (region_bytes - 1), region + region_bytes,
       flipped(region_bytes), flipped(region_bytes / 2), flipped(region_bytes * 2),
       flipped(1ULL << random.below(40)), sandbox.heap.begin, sandbox.heap.end() - 1, Address()});
  const RefCodec codec = setting.codec();
  const Ref object = object_near(sandbox, address, random);
  return codec.box(object, spare_tag(codec, random));
}

LayoutHelper generate_array_layout(const Sandbox& sandbox, Random& random) {
  const auto shift = random.pick<std::uint8_t>({0, 1, 2, 3, 3, 4});
  const std::uint64_t padding = random.pick({0U, 0U, 4U, 8U, 40U});
  const std::uint64_t header_bytes = align_up(
      std::min<std::uint64_t>(sandbox.header_bytes(true) + padding, 248), shift >= 3 ? 8 : 4);
  const bool of_refs = shift == sandbox.spec().refs.slot_shift() && random.one_in(2);
  return LayoutHelper::array(of_refs, static_cast<std::uint8_t>(header_bytes), shift,
                             static_cast<std::uint8_t>(random.bits()));
}

TailLayout generate_tail(const Sandbox& sandbox, Random& random) {
  const std::uint64_t padding = random.pick({0U, 1U, 4U, 8U, 40U, 250U, 600U});
  return {static_cast<std::uint16_t>(sandbox.header_bytes(true) + padding), generate_stride(random),
          random.one_in(8)};
}

std::uint8_t generate_stride(Random& random) {
  return random.pick<std::uint8_t>(
      {1, 4, 8, 12, 16, 24, 24, 40, 72, 128, random.between<std::uint8_t>(1, 255)});
}

LayoutHelper generate_instance_layout(const Sandbox& sandbox, std::uint32_t most_bytes,
                                      Random& random) {
  const std::uint64_t size_bytes = std::max<std::uint64_t>(
      sandbox.header_bytes(false),
      random.pick<std::uint64_t>({0, 24, random.below(80), random.below(most_bytes)}));
  return LayoutHelper::instance(static_cast<std::uint32_t>(align_up(size_bytes, 8)));
}

Case generate_case(const Setting& setting, Random& random) {
  const Sandbox& sandbox = *setting.sandbox;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const Case c = generate_any_case(setting, random);
    const bool slot_is_mapped =
        !c.slot || sandbox.window.contains(c.slot) || sandbox.native.contains(c.slot);
    if (slot_is_mapped && is_legal(setting, c)) return c;
  }
  detail::refuse("no state fits the facts and the shared registers of this ",
                 info_of(setting.stub.recipe).name);
}

}  // namespace weir::testing
