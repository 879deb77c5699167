// What the scenarios of all recipes have in common.
#include "verify/proofs/compare/scenario.h"

#include <algorithm>
#include <array>

#include "verify/proofs/machine/executor.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr const char* kStandingPreconditions[] = {
    "memory that is written overlaps no other that is used, and no other thread writes either",
    "the stack lies apart, has 64 KiB free, and is aligned as the code may expect",
    "an entry keeps the C convention, and the thread's card_table_base, frame_link and anchor",
    "the CPU has each instruction that the code uses",
    "the code does the same at any address as at the start of a page"};

// Code that saves too little of a larger vector unit is right only on a smaller one.
std::string describe_vectors(Isa isa) {
  const VectorUnit unit = VectorUnit::of(isa);
  return detail::concat("the CPU has ", unit.count, " vector registers of ", 64 * unit.lanes,
                        " bits");
}

std::array<const char*, 3> input_names(Recipe recipe) {
  using enum Recipe;
  switch (recipe) {
    case kLoadElement:
    case kStoreElement:
    case kLoadTail:
    case kStoreTail:
    case kElementAddress:
      return {"the object", "the index", "the value"};
    case kStoreOwned:
      return {"the owner", "the slot's address", "the value"};
    case kCompareAndSwap:
      return {"the object", "the expected value", "the value"};
    case kCopySlots:
      return {"the target's address", "the source's address", "the count"};
    case kFillSlots:
      return {"the target's address", "the count", "the value"};
    case kAllocateArray:
      return {"the length"};
    case kIsSubtype:
      return {"the subtype", "the supertype"};
    case kUnbox:
    case kIsRef:
    case kIsCached:
    case kStoreRoot:
      return {"the value"};
    default:
      return {"the object", "the value"};
  }
}

}  // namespace

Scenario::Scenario(const Problem& problem, Path& path, std::vector<std::string>& preconditions)
    : problem_(problem),
      spec_(problem.spec),
      stub_(problem.subject.stub),
      path_(path),
      preconditions_(preconditions),
      areas_(path) {
  // Inputs that share a register are one unknown.
  const Recipe recipe = stub_.recipe;
  const std::vector<Reg>& registers = problem.subject.inputs;
  const auto names = input_names(recipe);
  for (std::size_t i = 0; i < registers.size(); ++i) {
    const auto first = std::ranges::find(registers, registers[i]) - registers.begin();
    const char* const first_name = names.at(std::size_t(first));
    inputs_.push_back({names.at(i), variable(first_name)});
    if (std::size_t(first) != i)
      require(detail::concat(names.at(i), " is ", first_name, ", in one register"), truth(true));
  }

  // These are in the way that memory and calls are modelled, and need no formula.
  for (const char* words : kStandingPreconditions) require(words, truth(true));
  require(describe_vectors(problem.subject.isa), truth(true));
  add_thread();
  if (reads_slot(recipe) || writes_slot(recipe) || reads_weak_constant(recipe)) add_slots();
  if (reads_object(recipe)) add_object();
  if (is_allocation(recipe)) add_tlab();
  if (is_type_check(recipe)) add_type_check();
  if (recipe == Recipe::kBox) require("the object is not null", ~equal(input(0), 0));
  if (recipe == Recipe::kUnbox) require_reference();
}

std::vector<Term> Scenario::input_terms() const {
  std::vector<Term> terms;
  terms.reserve(inputs_.size());
  for (const Input& one : inputs_) terms.push_back(one.term);
  return terms;
}

void Scenario::require(std::string_view words, Term condition) {
  if (std::ranges::find(preconditions_, words) == preconditions_.end())
    preconditions_.emplace_back(words);
  if (!path_.assume(condition))
    throw Undecided{detail::concat("the preconditions cannot hold together with this: ", words)};
}

std::size_t Scenario::add(Area area) {
  require("memory that is used lies above 0 and below 2^56",
          below(area.begin, kAddressLimit) & below(area.size_bytes, kAddressLimit) &
              (equal(area.size_bytes, 0) | ~equal(area.begin, 0)));
  return areas_.add(std::move(area));
}

Term Scenario::read(Term address, int bytes, Epoch epoch) {
  const std::size_t area = areas_.find(address, constant(std::uint64_t(bytes)), epoch).value();
  return Memory(areas_, epoch).load(areas_.place_in(area, address), bytes);
}

Place Scenario::thread_field(std::int32_t offset) {
  const auto field = std::ranges::find(areas_.all(), at_offset(thread_, offset), &Area::begin);
  return {static_cast<std::size_t>(field - areas_.all().begin())};
}

Term Scenario::thread_word(std::int32_t offset, Epoch epoch) {
  return areas_.initial(thread_field(offset), epoch);
}

// A simpler term for an input, which the path has made equal to it.
void Scenario::replace_input(Term old, Term same) {
  for (Input& one : inputs_) {
    if (one.term == old) one.term = same;
  }
}

// Each field that the config names is an area, and the rest of the thread block is not.
void Scenario::add_thread() {
  require("the thread is aligned to 8 bytes", is_aligned(thread_, 8));
  const auto add_field = [this](const char* name, OptionalOffset offset, Area field) {
    if (!offset) return;
    field.name = detail::concat("the thread's ", name);
    field.begin = at_offset(thread_, *offset);
    field.size_bytes = constant(std::uint64_t(field.cell_bytes));
    add(std::move(field));
  };
  const Area index{.is_writable = true, .content = Content::kQueueIndex};
  const Area of_frame{.is_writable = true, .survives_calls = true, .locates_frame = true};

  add_field("tlab_top", spec_.tlab_top_offset, {.is_writable = true});
  add_field("tlab_end", spec_.tlab_end_offset, {});
  add_field("poll word", spec_.poll_offset, {});
  if (has_satb(spec_.barrier)) {
    add_field("satb_active", spec_.satb_active_offset,
              {.cell_bytes = 1, .content = Content::kMarking});
    add_field("satb_index", spec_.satb_index_offset, index);
    add_field("satb_buffer", spec_.satb_buffer_offset, {});
  }
  if (detail::traits_of(spec_.barrier).has_card_queue) {
    add_field("card_queue_index", spec_.card_queue_index_offset, index);
    add_field("card_queue_buffer", spec_.card_queue_buffer_offset, {});
  }
  add_field("card_table_base", spec_.card_table_base_offset, {.survives_calls = true});
  add_field("result", spec_.result_offset, {.is_writable = true});
  add_field("frame_link", spec_.frame_link_offset, of_frame);
  for (const auto& [name, offset] : {std::pair("anchor_sp", spec_.anchor_sp_offset),
                                     std::pair("anchor_pc", spec_.anchor_pc_offset),
                                     std::pair("anchor_fp", spec_.anchor_fp_offset)}) {
    add_field(name, offset, of_frame);
    if (offset && info_of(stub_.recipe).may_collect)
      require("the thread's anchor is clear", equal(thread_word(*offset), 0));
  }
}

}  // namespace weir::testing::proofs
