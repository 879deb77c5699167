// One machine state for one stub, small enough to shrink and to describe.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "verify/sandbox/sandbox.h"
#include "weir/recipe.h"

namespace weir::testing {

// What the cases for one piece of code have in common.
struct Setting {
  const Sandbox* sandbox = nullptr;
  Stub stub;
  std::vector<Reg> inputs;  // inputs that share a register must be equal
  bool force_slow_paths = false;
  bool check_facts = false;

  RefCodec codec() const;  // of the values that the stub takes
  Facts facts() const;     // those of the stub that its recipe heeds
  bool shares_register(std::size_t one, std::size_t other) const {
    return one != other && std::max(one, other) < inputs.size() && inputs[one] == inputs[other];
  }
};

// Each recipe reads only the part that concerns it.
struct Case {
  static constexpr std::uint64_t kMaxCount = 140;

  // Slots
  Address slot;    // the first one
  Address source;  // of a copy
  Ref owner;       // of an owned slot
  std::uint64_t index = 0;
  std::uint64_t count = 1;
  Value old;
  Value value;
  Value expected;
  bool is_fresh = true;

  // Barriers. Room is counted in entries.
  std::uint8_t marking = 0;
  std::uint8_t card = 0;
  bool cards_are_read_only = false;  // if the interpreter path changes none
  bool refines_cards = false;        // the runtime, when the card queue is full
  std::uint64_t satb_room = 0;
  std::uint64_t card_room = 0;
  std::uint64_t refill_room = 0;  // of the buffer that replaces a full one

  // Objects
  Ref object;
  LayoutHelper layout;
  std::uint64_t length = 0;
  Address tlab_top;
  std::uint64_t tlab_room_bytes = 0;
  std::uint64_t runtime_result = 0;
  std::uint64_t poll_word = 0;

  // What a subtype check finds
  bool is_same_type = false;
  bool is_secondary = false;
  bool is_in_display = false;
  bool is_cached = false;
  std::int32_t list_length = 0;
  std::int32_t list_position = -1;  // of the supertype; it may lie just past the end

  // Seeds the other slots and cards of a range, a header's spare bits, and idle registers. With 0,
  // a range is uniform.
  std::uint64_t noise = 0;
  bool stack_is_misaligned = false;

  bool operator==(const Case&) const = default;
};

// An inline allocation's on_failure label adds this to the null result, to show that it was
// reached.
inline constexpr std::uint64_t kFailureMark = 0xbad;

// The families of recipes.
bool reads_slot(Recipe recipe);
bool writes_slot(Recipe recipe);
bool uses_root(Recipe recipe);  // which is the case's slot
bool uses_tail(Recipe recipe);
bool reads_object(Recipe recipe);  // its header, at least
bool is_range(Recipe recipe);
bool takes_value(Recipe recipe);
bool is_allocation(Recipe recipe);
bool is_type_check(Recipe recipe);
bool reads_weak_constant(Recipe recipe);  // whose cell is the case's slot

// The address that decides a store's card and region.
Address card_place(const Setting& setting, const Case& c);
std::array<std::uint64_t, 3> inputs_of(const Setting& setting, const Case& c);
// The failures that check_facts may report; none if every fact is true.
std::vector<Failure> false_facts(const Setting& setting, const Case& c);
// Whether the stub's caller would have kept its promises.
bool is_legal(const Setting& setting, const Case& c);
// The legal cases that are one step simpler.
std::vector<Case> simpler_cases(const Setting& setting, const Case& c);

}  // namespace weir::testing
