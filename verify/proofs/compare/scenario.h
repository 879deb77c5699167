// The states that a proof is about: a recipe's inputs, its areas of memory, and its preconditions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "verify/proofs/compare/problem.h"

namespace weir::testing::proofs {

// AArch64 ignores the top byte of an address, so above this two addresses could be one place.
inline constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 56;

class Scenario {
 public:
  struct Input {
    std::string name;
    Term term;
  };

  // Adds to `preconditions` those that it lacks. Throws Undecided if they cannot hold together.
  Scenario(const Problem& problem, Path& path, std::vector<std::string>& preconditions);

  // States what the runtime promises once it has answered a call.
  void after_call(Epoch epoch);

  Term thread() const { return thread_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  std::vector<Term> input_terms() const;
  Areas& areas() { return areas_; }
  const Areas& areas() const { return areas_; }
  // The address of each that is loaded or replaced.
  const std::vector<Term>& slots() const { return slots_; }
  // The address that decides a store's card. Only for a recipe that has a slot.
  Term card_place() const { return card_place_; }
  Place thread_field(std::int32_t offset);

 private:
  // scenario.cpp
  void require(std::string_view words, Term condition);
  std::size_t add(Area area);
  Term read(Term address, int bytes, Epoch epoch = 0);
  Term thread_word(std::int32_t offset, Epoch epoch = 0);
  Term input(std::size_t index) const { return inputs_.at(index).term; }
  void replace_input(Term old, Term same);
  void add_thread();

  // scenario_slots.cpp
  RefCodec codec() const;
  Facts facts() const;
  Term first_slot() const;
  void add_slots();
  void add_slot_areas(Term first);
  void add_cards(Term last_place);
  void add_queue(const char* name, std::int32_t index_offset, std::int32_t buffer_offset, Epoch);
  void require_of_slots(Epoch epoch);
  void require_of_value(const RefCodec& codec, Term value);
  void require_facts();
  void require_reference();

  // scenario_objects.cpp
  Term run(Recipe recipe, Term operand);
  std::size_t add_readable(std::string name, Term begin, std::uint64_t size_bytes);
  std::size_t add_header(std::string name, Term object);
  void add_object();
  void add_tlab();
  void add_type_check();
  void add_subtype(Term subtype, Term check_offset);

  const Problem& problem_;
  const VmSpec& spec_;
  const Stub& stub_;
  Path& path_;
  std::vector<std::string>& preconditions_;

  Term thread_ = variable("the thread");
  std::vector<Input> inputs_;
  Areas areas_;
  std::vector<Term> slots_;
  Term card_place_;
  bool has_queues_ = false;
};

// `address` + `offset`, where that may be negative.
inline Term at_offset(Term address, std::int64_t offset) {
  return address + static_cast<std::uint64_t>(offset);
}
inline Term is_aligned(Term address, std::uint64_t alignment) {
  return equal(address & (alignment - 1), 0);
}

}  // namespace weir::testing::proofs
