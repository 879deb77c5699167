// The scenarios of the recipes that allocate, or read headers and types.
#include <algorithm>

#include "verify/proofs/compare/interpretation.h"
#include "verify/proofs/compare/scenario.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

// Lets the interpreter path say where an object's type lies, or how large the object is.
Term Scenario::run(Recipe recipe, Term operand) {
  const auto refuse_call = [](Epoch) { throw Undecided{"a precondition calls the runtime"}; };
  return interpret(problem_, path_, areas_, recipe, thread_, {&operand, 1}, refuse_call).result;
}

// Inputs that share a register share their areas.
std::size_t Scenario::add_readable(std::string name, Term begin, std::uint64_t size_bytes) {
  const Term size = constant(size_bytes);
  const auto is_same = [&](const Area& it) { return it.begin == begin && it.size_bytes == size; };
  if (const auto same = std::ranges::find_if(areas_.all(), is_same); same != areas_.all().end())
    return static_cast<std::size_t>(same - areas_.all().begin());
  return add({std::move(name), begin, size, false, size_bytes == 4 ? 4 : 8});
}

std::size_t Scenario::add_header(std::string name, Term object) {
  require("an object is aligned", is_aligned(object, spec_.object_alignment));
  const bool has_length = stub_.recipe == Recipe::kArrayLength;
  return add_readable(std::move(name), object, align_up(header_bytes_of(spec_, has_length), 8));
}

// The area grows with what its header says.
void Scenario::add_object() {
  const Recipe recipe = stub_.recipe;
  const Term object = input(0);
  const std::size_t area = add_header("the object", object);
  if (recipe != Recipe::kObjectSize && recipe != Recipe::kClone) return;

  const Term type = run(Recipe::kLoadType, object);
  const Term at = at_offset(type, spec_.layout_helper_offset);
  add_readable("the type's layout helper", at, 4);
  const Term layout = read(at, 4);
  const bool is_array = path_.decide(less(layout, constant(0, 32)));
  const Term header_bytes = constant(align_up(header_bytes_of(spec_, is_array), 8));
  areas_[area].size_bytes = header_bytes;
  if (recipe != Recipe::kClone) return;
  areas_[area].epoch = 0;  // a collection may move it
  areas_[area].sharing = Sharing::kFields;
  areas_[area].header_bytes = header_bytes_of(spec_, is_array);
  if (!is_array && path_.decide(equal(layout, 0) | extract(layout, 0, 1))) return;

  if (const int width = 8 * spec_.type_bytes - spec_.type_bit_offset;
      width + spec_.type_shift > 64) {
    const Term word = read(at_offset(object, spec_.type_offset), spec_.type_bytes);
    require("the type word loses no bit in its shift",
            below(word >> spec_.type_bit_offset, std::uint64_t{1} << (64 - spec_.type_shift)));
  }
  const Term size_bytes = run(Recipe::kObjectSize, object);
  require("the object is as large as its header, and smaller than 2^56 bytes",
          ~below(size_bytes, header_bytes) & below(size_bytes, kAddressLimit));
  areas_[area].size_bytes = size_bytes;
}

void Scenario::add_tlab() {
  // In this form the sums of an allocation cancel, and the solver need not see through them.
  const Term top = variable("the TLAB's top, in units of alignment") * spec_.object_alignment;
  // A runtime may put the end below the top, to make every allocation call it. Weir's heap does.
  const bool is_open = path_.choose();
  const Term room = is_open ? variable("the TLAB's room") : constant(0);
  const Term end = is_open ? top + room : variable("the TLAB's end");
  areas_.set_initial(thread_field(spec_.tlab_top_offset), top);
  areas_.set_initial(thread_field(spec_.tlab_end_offset), end);
  require("the TLAB's top is aligned, and all from there to its end, if any, is free",
          is_open ? truth(true) : below(end, top));
  Area tlab{.name = "the TLAB",
            .begin = top,
            .size_bytes = room,
            .is_writable = true,
            .sharing = Sharing::kOncePublished,
            .epoch = 0};  // the runtime may retire it

  if (stub_.recipe == Recipe::kAllocateArray || stub_.recipe == Recipe::kClone) {
    const TypeInfo& type = stub_.type;
    const std::uint32_t header_bytes = stub_.recipe == Recipe::kClone ? header_bytes_of(spec_, true)
                                       : type.tail.element_bytes != 0 ? type.tail.offset
                                                                      : type.layout.header_bytes();
    const std::uint64_t most = align_up(
        std::uint64_t{header_bytes} + problem_.options.max_body_bytes, spec_.object_alignment);
    tlab.bound = {detail::concat("at most ", most, " bytes in an object that is made inline"),
                  most};
  }
  add(std::move(tlab));
}

void Scenario::add_type_check() {
  if (stub_.recipe == Recipe::kIsInstance) {
    add_header("the object", input(0));
    return add_subtype(run(Recipe::kLoadType, input(0)),
                       at_offset(constant(0), stub_.type.super_check_offset));
  }

  Term subtype = input(0);
  Term supertype = input(1);
  if (stub_.recipe == Recipe::kCanStore) {
    add_header("the array", input(0));
    const Term at = at_offset(run(Recipe::kLoadType, input(0)), spec_.element_type_offset);
    add_readable("the array's element type", at, 8);
    if (path_.pin(run(Recipe::kIsRef, input(1))) == 0) return;
    const Term element = run(Recipe::kUnbox, input(1));
    add_header("the value's object", element);
    subtype = run(Recipe::kLoadType, element);
    supertype = read(at, 8);
  }

  const Term at = at_offset(supertype, spec_.super_check_offset_offset);
  add_readable("the supertype's check offset", at, 4);
  const Term check_offset = read(at, 4);
  require("a check offset is a multiple of 8, and not negative",
          is_aligned(check_offset, 8) & ~less(check_offset, constant(0, 32)));
  add_subtype(subtype, zero_extend(check_offset, 64));
}

void Scenario::add_subtype(Term subtype, Term check_offset) {
  const auto cache_offset = static_cast<std::uint64_t>(spec_.secondary_cache_offset);
  if (!path_.decide(equal(check_offset, cache_offset))) {
    add_readable("the word in the subtype's display", subtype + check_offset, 8);
    return;
  }
  add({.name = "the subtype's cache",
       .begin = subtype + cache_offset,
       .size_bytes = constant(8),
       .is_writable = true,
       .sharing = Sharing::kCache});

  const Term list_at = at_offset(subtype, spec_.secondary_supers_offset);
  add_readable("the address of the secondary supertypes", list_at, 8);
  const Term list = read(list_at, 8);
  const Term length_at = at_offset(list, spec_.secondary_length_offset);
  add_readable("the number of secondary supertypes", length_at, 4);
  const Term length = read(length_at, 4);
  require("the number of secondary supertypes is not negative", ~less(length, constant(0, 32)));

  const std::uint64_t most = problem_.options.max_supertypes;
  add({.name = "the secondary supertypes",
       .begin = at_offset(list, spec_.secondary_data_offset),
       .size_bytes = zero_extend(length, 64) * 8,
       .bound =
           AreaBound{detail::concat("at most ", most, " in a list of supertypes that is searched"),
                     8 * most, true}});
}

}  // namespace weir::testing::proofs
