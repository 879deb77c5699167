// The scenarios of the recipes that load or store slots.
#include <algorithm>
#include <bit>

#include "verify/proofs/compare/scenario.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// As one condition, where the interpreter path's own test would split the path.
Term is_reference(const RefCodec& codec, Term value) {
  if (!codec.has_tags()) return ~equal(value, 0);
  return ~equal(value, 0) &
         ~below(constant(codec.tag_range), (value & codec.tag_mask) - codec.tag_bits);
}

}  // namespace

RefCodec Scenario::codec() const {
  return spec_.refs.of(reads_weak_constant(stub_.recipe) ? SlotKind::kValue : stub_.kind);
}

Facts Scenario::facts() const { return Setting{.stub = stub_}.facts(); }

Term Scenario::first_slot() const {
  using enum Recipe;
  const Recipe recipe = stub_.recipe;
  if (reads_weak_constant(recipe)) return constant(stub_.constant.cell().bits());
  if (uses_root(recipe)) return constant(stub_.root.bits());
  if (is_range(recipe)) return input(0);
  if (recipe == kStoreOwned) return input(1);

  const Term first = at_offset(input(0), stub_.offset);
  const std::uint64_t slot_bytes = codec().slot_bytes();
  if (uses_tail(recipe)) return first + input(1) * stub_.stride_bytes;
  if (recipe == kLoadElement || recipe == kStoreElement) return first + input(1) * slot_bytes;
  if (recipe == kLoadFixedElement || recipe == kStoreFixedElement)
    return first + stub_.index * slot_bytes;
  return first;
}

void Scenario::add_slots() {
  const Recipe recipe = stub_.recipe;
  std::uint64_t count = 1;
  if (is_range(recipe)) {
    const Term given = input(recipe == Recipe::kCopySlots ? 2 : 1);
    const std::uint64_t most = problem_.options.max_slots;
    if (path_.decide(below(constant(most), given)))
      throw BeyondBound{detail::concat("at most ", most, most == 1 ? " slot" : " slots")};
    count = path_.pin(given);
    replace_input(given, constant(count));
  }
  if (takes_value(recipe) && !facts().any(kNull)) require_of_value(codec(), inputs_.back().term);
  if (recipe == Recipe::kCompareAndSwap) require_of_value(codec(), input(1));

  const Term first = first_slot();
  for (std::uint64_t i = 0; i < count; ++i) slots_.push_back(first + i * codec().slot_bytes());
  card_place_ = recipe == Recipe::kStoreOwned ? input(0) : first;
  if (count != 0) {
    add_slot_areas(first);
    if (writes_slot(recipe) && !facts().any(kRoot))
      add_cards(is_range(recipe) ? slots_.back() : card_place_);
  }
  require_facts();

  has_queues_ = has_satb(spec_.barrier);
  after_call(0);
}

void Scenario::add_slot_areas(Term first) {
  const std::uint64_t slot_bytes = codec().slot_bytes();
  const std::uint64_t size_bytes = slots_.size() * slot_bytes;
  const auto slots_at = [&](const char* name, Term begin) {
    require("a slot is aligned to its size", is_aligned(begin, slot_bytes));
    return Area{.name = name,
                .begin = begin,
                .size_bytes = constant(size_bytes),
                .cell_bytes = static_cast<int>(slot_bytes),
                .sharing = Sharing::kSlots};
  };
  Area target = slots_at(is_range(stub_.recipe) ? "the target" : "the slot", first);
  target.is_writable = writes_slot(stub_.recipe);

  if (stub_.recipe == Recipe::kCopySlots) {
    // Ranges that overlap are one area, at each distance in turn.
    Area source = slots_at("the source", input(1));
    const Term distance = source.begin - first;
    if (path_.decide(below(distance + (size_bytes - 1), 2 * size_bytes - 1))) {
      const auto ahead = static_cast<std::int64_t>(path_.pin(distance));
      replace_input(source.begin, at_offset(first, ahead));
      target.origin = first;
      target.begin = at_offset(first, std::min<std::int64_t>(ahead, 0));
      target.size_bytes = constant(size_bytes + static_cast<std::uint64_t>(std::abs(ahead)));
    } else {
      add(std::move(source));
    }
  }
  add(std::move(target));
}

void Scenario::add_cards(Term last_place) {
  if (codec().encoding == RefEncoding::kNanBox) {
    const int address_bits = static_cast<int>(std::bit_width(codec().address_mask));
    require(detail::concat("the heap lies below 2^", address_bits),
            below(last_place, std::uint64_t{1} << address_bits));
  }
  const OptionalOffset in_thread = spec_.card_table_base_offset;
  const Term base = in_thread ? thread_word(*in_thread) : constant(spec_.card_table_base.bits());
  const Term first = card_place_ >> spec_.card_shift;
  const std::uint64_t count = path_.pin((last_place >> spec_.card_shift) - first) + 1;
  add({is_range(stub_.recipe) ? "the target's cards" : "the slot's card", base + first,
       constant(count), true, 1, Content::kCard, Sharing::kCards});
}

void Scenario::after_call(Epoch epoch) {
  require_of_slots(epoch);
  if (!has_queues_) return;
  add_queue("the SATB queue's top", spec_.satb_index_offset, spec_.satb_buffer_offset, epoch);
  if (detail::traits_of(spec_.barrier).has_card_queue && writes_slot(stub_.recipe)) {
    add_queue("the card queue's top", spec_.card_queue_index_offset, spec_.card_queue_buffer_offset,
              epoch);
  }
}

// The free part of its buffer, which is filled from the end.
void Scenario::add_queue(const char* name, std::int32_t index_offset, std::int32_t buffer_offset,
                         Epoch epoch) {
  const Term index = thread_word(index_offset, epoch);
  const Term buffer = thread_word(buffer_offset, epoch);
  require("a queue's index is a multiple of 8, and its buffer has that many bytes free",
          is_aligned(index, 8));
  add({.name = name,
       .begin = buffer,
       .size_bytes = index,
       .is_writable = true,
       .origin = buffer + index,
       .epoch = epoch});
}

// Only a tag can make a slot's content invalid. A base that is not 0 rules that out.
void Scenario::require_of_slots(Epoch epoch) {
  const RefCodec slots = codec();
  if (!slots.has_tags() || slots.base) return;
  for (const Term slot : slots_)
    require_of_value(slots, zero_extend(read(slot, int(slots.slot_bytes()), epoch), 64));
}

void Scenario::require_of_value(const RefCodec& codec, Term value) {
  const Term is_none = ~is_reference(codec, value);
  if (codec.has_tags()) {
    require("a reference has an address that is not 0",
            is_none | ~equal(value & codec.address_mask, 0));
  }
  if (codec.slot_bytes() != 4) return;

  const Term distance = value - codec.base.bits();
  require("a reference fits in a slot of 32 bits",
          is_none | (~equal(distance, 0) & is_aligned(distance, std::uint64_t{1} << codec.shift) &
                     below(distance, std::uint64_t{1} << (32 + codec.shift))));
}

void Scenario::require_facts() {
  const RefCodec slots = codec();
  const Facts claimed = facts();
  if (claimed.any(kNonNull | kNotRef | kNull)) {
    const Term value = inputs_.back().term;
    const bool is_read = problem_.subject.check_facts || claimed.any(kNonNull);
    if (claimed.any(kNull) && is_read) require("the value is null", equal(value, 0));
    if (claimed.any(kNonNull)) require("the value is a reference", is_reference(slots, value));
    if (claimed.any(kNotRef)) require("the value is no reference", ~is_reference(slots, value));
  }
  if (!problem_.subject.check_facts || !writes_slot(stub_.recipe) || slots_.empty()) return;

  // The other facts change no result, unless the code tests them.
  for (const Term slot : claimed.any(kUninitialized) ? slots_ : std::vector<Term>()) {
    require("the slot holds no reference",
            ~is_reference(slots, zero_extend(read(slot, int(slots.slot_bytes())), 64)));
  }
  if (claimed.any(kFresh)) require("is_fresh changes no memory, and says yes", truth(true));
  if (spec_.heap_bytes == 0) return;
  const Term is_in_heap = below(card_place_ - spec_.heap_base.bits(), spec_.heap_bytes);
  claimed.any(kRoot) ? require("the slot lies outside the heap", ~is_in_heap)
                     : require("the slot lies in the heap", is_in_heap);
}

void Scenario::require_reference() {
  require("the value is a reference", is_reference(spec_.refs, input(0)));
}

}  // namespace weir::testing::proofs
