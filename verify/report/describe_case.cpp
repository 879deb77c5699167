#include "verify/report/describe_case.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

using detail::concat;
using detail::hex;

// A named part of memory. A lower rank is closer to the cause of a difference.
struct Place {
  int rank;
  std::string name;
  Address begin;
  std::uint32_t size_bytes;
};

std::string relative(std::string_view what, std::uint64_t distance) {
  const bool is_negative = distance >> 63 != 0;
  if (distance == 0) return std::string(what);
  return concat(what, is_negative ? " - " : " + ", is_negative ? -distance : distance);
}

std::optional<Place> thread_place(const Sandbox& sandbox, Address address) {
  const VmSpec& spec = sandbox.spec();
  const auto if_used = [](bool is_used, std::int32_t offset) {
    return is_used ? OptionalOffset(offset) : std::nullopt;
  };
  const bool has_card_queue = detail::traits_of(spec.barrier).has_card_queue;
  const std::pair<OptionalOffset, const char*> fields[] = {
      {spec.tlab_top_offset, "the TLAB's top"},
      {spec.tlab_end_offset, "the TLAB's end"},
      {spec.poll_offset, "the poll word"},
      {if_used(has_satb(spec.barrier), spec.satb_index_offset), "the SATB queue's index"},
      {if_used(has_satb(spec.barrier), spec.satb_buffer_offset), "the SATB queue's buffer"},
      {if_used(has_card_queue, spec.card_queue_index_offset), "the card queue's index"},
      {if_used(has_card_queue, spec.card_queue_buffer_offset), "the card queue's buffer"},
      {spec.frame_link_offset, "the frame link"},
      {spec.anchor_sp_offset, "the anchor's sp"},
      {spec.anchor_pc_offset, "the anchor's pc"},
      {spec.anchor_fp_offset, "the anchor's fp"},
      {spec.result_offset, "the thread's result word"},
  };
  for (const auto& [offset, name] : fields) {
    const Address field = sandbox.thread.address() + offset.value_or(0);
    if (offset && address - field < 8) return Place{2, name, field, 8};
  }
  return {};
}

Place place_of(const Setting& setting, const Case& c, Address address) {
  const Sandbox& sandbox = *setting.sandbox;
  const Address word(align_down(address.bits(), 8));
  const auto is_near = [address](Address base) { return address - base + 0x1'0000 < 0x2'0000; };

  if (const std::uint32_t step = setting.codec().slot_bytes(); address - c.slot < c.count * step) {
    const std::uint64_t index = (address - c.slot) / step;
    const bool is_one = !is_range(setting.stub.recipe);
    return {0, is_one ? "the slot" : concat("slot ", index, " of the target"),
            c.slot + index * step, step};
  }
  if (const auto field = thread_place(sandbox, address)) return *field;
  if (sandbox.window.contains(address) || sandbox.native.contains(address)) {
    if (c.slot) return {0, relative("the word at the slot", word - c.slot), word, 8};
    const bool is_new = c.tlab_top && address >= c.tlab_top;
    return {3,
            is_new ? relative("the word at the new object", word - c.tlab_top)
                   : relative("the word at the object", word - c.object.address()),
            word, 8};
  }
  if (const Address card = sandbox.card_of(card_place(setting, c)); c.slot && is_near(card)) {
    const bool is_owned = setting.stub.recipe == Recipe::kStoreOwned;
    return {1, relative(is_owned ? "the owner's card" : "the slot's card", address - card), address,
            1};
  }
  for (const auto& [buffer, name] :
       {std::pair(sandbox.satb_buffer, "SATB"), {sandbox.card_buffer, "card"}}) {
    if (!is_near(buffer.begin)) continue;
    const auto entry = static_cast<std::int64_t>(word - buffer.begin) / 8;
    return {3, concat("entry ", entry, " of the ", name, " queue"), word, 8};
  }
  const Address subtype = c.is_same_type ? sandbox.supertype : sandbox.subtype;
  if (word == subtype + sandbox.spec().secondary_cache_offset) {
    return {3, "the subtype's secondary cache", word, 8};
  }
  if (is_near(sandbox.thread.address())) {
    return {4, relative("the word at the thread", word - sandbox.thread.address()), word, 8};
  }
  return {5, "the word at " + hex(word.bits()), word, 8};
}

std::string describe_card(const VmSpec& spec, std::uint64_t card) {
  const bool is_young = detail::traits_of(spec.barrier).has_young_cards && card == spec.young_card;
  const char* const name = card == spec.dirty_card   ? "dirty"
                           : card == spec.clean_card ? "clean"
                           : is_young                ? "young"
                                                     : "another value";
  return concat(name, " (", hex(card), ")");
}

std::string describe_value(const Setting& setting, const Case& c, Value value) {
  if (value == Value()) return "null";
  const Ref object = setting.codec().unbox(value);
  if (!object) return hex(value.bits()) + ", which is no reference";
  if (!c.slot || !detail::traits_of(setting.sandbox->spec().barrier).has_region_filter)
    return hex(value.bits());

  const int shift = setting.sandbox->spec().region_shift;
  const std::uint64_t apart = object.address().bits() ^ card_place(setting, c).bits();
  std::string text =
      concat(hex(value.bits()), apart >> shift == 0 ? ", in the same" : ", in another", " region");
  if (apart == 0) return text;
  return concat(text, " (region_shift is ", shift, "; the highest bit that differs is ",
                std::bit_width(apart) - 1, ")");
}

std::string describe_layout(const Setting& setting, const Case& c) {
  const TailLayout tail = setting.stub.type.tail;
  if (tail.element_bytes != 0 && is_allocation(setting.stub.recipe) &&
      setting.stub.recipe != Recipe::kClone)
    return concat("one with a tail of ", c.length, " elements");
  const LayoutHelper layout = c.layout;
  if (layout.is_array()) {
    return concat("an array of ", c.length, " elements of ",
                  std::uint64_t{1} << layout.element_shift(), " bytes, after a header of ",
                  layout.header_bytes());
  }
  if (!layout.is_instance()) return "of a type whose layout helper is zero";
  return concat("an instance of ", layout.instance_bytes(), " bytes",
                layout.needs_slow_path() ? ", with the slow-path bit" : "");
}

class Lines {
 public:
  void add_if(bool applies, const auto&... pieces) {
    if (applies) text_ += concat(pieces..., "\n");
  }
  std::string text() const { return text_; }

 private:
  std::string text_;
};

void add_marking_lines(Lines& lines, const VmSpec& spec, const Case& c) {
  lines.add_if(has_satb(spec.barrier) && c.marking == 0, "marking is off");
  lines.add_if(has_satb(spec.barrier) && c.marking != 0, "marking is on (", hex(c.marking),
               "), and the SATB queue has room for ", c.satb_room);
}

void add_weak_constant_lines(Lines& lines, const Setting& setting, const Case& c) {
  // No barrier looks at the regions of these values.
  const auto value = [&](Value of) { return describe_value(setting, {}, of); };
  lines.add_if(true, "the cell holds ", value(c.old));
  lines.add_if(setting.stub.recipe == Recipe::kIsCached, "the value is ", value(c.value));
  add_marking_lines(lines, setting.sandbox->spec(), c);
}

void add_slot_lines(Lines& lines, const Setting& setting, const Case& c) {
  const Sandbox& sandbox = *setting.sandbox;
  const VmSpec& spec = sandbox.spec();
  const Recipe recipe = setting.stub.recipe;
  const auto value = [&](Value of) { return describe_value(setting, c, of); };

  lines.add_if(true, "the slot is at ", hex(c.slot.bits()),
               sandbox.native.contains(c.slot) ? ", outside the heap" : "");
  lines.add_if(recipe == Recipe::kStoreOwned, "its owner is at ", hex(c.owner.address().bits()));
  lines.add_if(
      recipe == Recipe::kLoadElement || recipe == Recipe::kStoreElement || uses_tail(recipe),
      "the index is ", c.index);
  lines.add_if(is_range(recipe), "the count is ", c.count,
               c.noise != 0 ? ", with mixed values and cards" : "");
  lines.add_if(recipe == Recipe::kCopySlots, "the source is at ",
               relative("the slot", c.source - c.slot), ", and holds ", value(c.value));
  lines.add_if(true, "the old value is ", value(c.old));
  lines.add_if(recipe == Recipe::kCompareAndSwap, "the expected value is ", value(c.expected));
  lines.add_if(takes_value(recipe), "the new value is ", value(c.value));
  lines.add_if(!c.is_fresh, "the object is not fresh");
  lines.add_if(writes_slot(recipe), "the card is ", describe_card(spec, c.card));
  add_marking_lines(lines, spec, c);
  lines.add_if(detail::traits_of(spec.barrier).has_card_queue, "the card queue has room for ",
               c.card_room,
               c.refines_cards ? ", and the runtime cleans the card that it is given" : "");
}

void add_hierarchy_lines(Lines& lines, const Case& c) {
  lines.add_if(c.is_same_type, "the two types are the same");
  lines.add_if(true, "the supertype is ", c.is_secondary ? "secondary" : "primary");
  lines.add_if(c.is_in_display, "it is in the subtype's display");
  lines.add_if(c.is_cached, "it is in the subtype's cache");
  lines.add_if(true, "the subtype has ", c.list_length, " secondary supertypes");
  lines.add_if(c.list_position >= 0 && c.list_position < c.list_length, "the supertype is number ",
               c.list_position, " of them");
}

}  // namespace

std::string describe_number(const Setting& setting, const Case& c, std::uint64_t bits) {
  if (bits < 4096 && bits != kFailureMark) return concat(bits);
  const RefCodec codec = setting.codec();
  const auto is_form_of = [&](Value value) {
    return bits == value.bits() || bits == codec.encode(value) ||
           bits == codec.unbox(value).address().bits();
  };
  const char* const meaning = bits == kFailureMark            ? "null, through on_failure"
                              : c.slot && is_form_of(c.old)   ? "the old value"
                              : c.slot && is_form_of(c.value) ? "the new value"
                              : bits == c.slot.bits()         ? "the slot's address"
                              : bits == setting.sandbox->card_of(card_place(setting, c)).bits()
                                  ? "the card's address"
                              : bits == c.tlab_top.bits() ? "the TLAB's old top"
                              : bits == c.runtime_result  ? "the runtime's result"
                                                          : nullptr;
  return meaning != nullptr ? concat(hex(bits), " (", meaning, ")") : hex(bits);
}

std::string describe_address(const Setting& setting, const Case& c, Address address) {
  return address ? place_of(setting, c, address).name : "a null or impossible address";
}

std::optional<std::string> describe_memory(const Setting& setting, const Case& c,
                                           const std::vector<Address>& differences) {
  if (differences.empty()) return {};
  std::vector<Place> places;
  for (const Address address : differences) {
    const bool is_known =
        !places.empty() && address - places.back().begin < places.back().size_bytes;
    if (!is_known) places.push_back(place_of(setting, c, address));
  }
  const Place& place = *std::ranges::min_element(places, {}, &Place::rank);

  std::uint64_t got = 0;
  std::memcpy(&got, place.begin.as<void>(), place.size_bytes);
  const std::uint64_t wanted = setting.sandbox->arena.expected(place.begin, place.size_bytes);
  const auto text_of = [&](std::uint64_t bits) {
    return place.size_bytes == 1 ? describe_card(setting.sandbox->spec(), bits)
                                 : describe_number(setting, c, bits);
  };
  return concat(place.name, " is ", text_of(got), ", but should be ", text_of(wanted));
}

std::string describe_case(const Setting& setting, const Case& c) {
  const Recipe recipe = setting.stub.recipe;
  Lines lines;
  if (reads_slot(recipe) || writes_slot(recipe)) add_slot_lines(lines, setting, c);
  if (reads_weak_constant(recipe)) add_weak_constant_lines(lines, setting, c);
  if (is_type_check(recipe)) add_hierarchy_lines(lines, c);
  lines.add_if(is_allocation(recipe) || recipe == Recipe::kObjectSize, "the object is ",
               describe_layout(setting, c));
  lines.add_if(is_allocation(recipe), "the TLAB has ", c.tlab_room_bytes, " bytes left, from ",
               hex(c.tlab_top.bits()));
  lines.add_if(is_allocation(recipe), "the runtime would give ", hex(c.runtime_result));
  lines.add_if(recipe == Recipe::kLoadType || recipe == Recipe::kBox, "the object is at ",
               hex(c.object.address().bits()));
  lines.add_if(recipe == Recipe::kCanStore || recipe == Recipe::kUnbox || recipe == Recipe::kIsRef,
               "the value is ", describe_value(setting, c, c.value));
  lines.add_if(recipe == Recipe::kArrayLength, "the length is ", c.length);
  lines.add_if(recipe == Recipe::kElementAddress, "the index is ", c.index);
  lines.add_if(recipe == Recipe::kPoll, "the poll word is ", hex(c.poll_word));
  lines.add_if(c.stack_is_misaligned, "the stack is not 16-byte aligned");
  return lines.text();
}

}  // namespace weir::testing
