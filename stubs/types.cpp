// What code asks of a type: its descriptor, an object's size, and subtyping.
#include "stubs/recipes.h"

namespace weir {
namespace detail {
namespace {

void align_size(Builder& b, Reg size) {
  const std::uint64_t slack = b.vm().object_alignment - 1;
  b.add(size, size, slack);
  b.bit_and(size, size, ~slack);
}

// The slow half of the subtype check, for a supertype that is in no display. Ends in a jump.
void scan_secondary_supers(Builder& b, Reg subtype, Reg supertype, Label yes, Label no) {
  const VmSpec& vm = b.vm();
  b.note("scan the secondary supers (descriptor + ", vm.secondary_supers_offset, ")");
  b.branch(subtype, Cond::kEqual, supertype, yes, "same type");

  // for (i = list.length; i-- != 0;) if (list[i] == supertype) { cache = supertype; goto yes; }
  const Temp list(b);
  const Temp index(b);
  const Label loop = b.new_label();
  b.load(list, {subtype, vm.secondary_supers_offset});
  b.load(index, {list, vm.secondary_length_offset}, 4);
  b.bind(loop);
  b.branch(index, Cond::kEqual, 0, no, "not a secondary super");
  b.sub(index, index, 1);
  b.branch_mem({list, vm.secondary_data_offset, index, 3}, Cond::kNotEqual, supertype, loop,
               "another secondary super");
  b.note("cache the hit (descriptor + ", vm.secondary_cache_offset, ")");
  b.store({subtype, vm.secondary_cache_offset}, supertype);
  b.jump(yes);
}

void check_subtype(Builder& b, Reg subtype, Reg supertype, Label no) {
  const VmSpec& vm = b.vm();
  const Mem check_offset{supertype, vm.super_check_offset_offset};
  const Label yes = b.new_label();
  const Label missed = b.cold_path([&] {
    b.note("a miss in the display is final; a miss in the cache is not");
    b.branch_mem(check_offset, Cond::kNotEqual, vm.secondary_cache_offset, no, "not in the display",
                 4);
    scan_secondary_supers(b, subtype, supertype, yes, no);
  });

  // if (subtype[supertype.check_offset] != supertype) goto missed
  b.note("is the supertype at its check offset in the subtype?");
  const Temp offset(b);
  b.load(offset, check_offset, 4);
  b.branch_mem({subtype, 0, offset}, Cond::kNotEqual, supertype, missed, "first check missed");
  b.bind(yes);
}

}  // namespace

void load_descriptor(Builder& b, Reg result, Reg object) {
  const VmSpec& vm = b.vm();
  b.note("descriptor = ", Hex{vm.type_base.bits()}, " + (type word << ", vm.type_shift, ")");
  b.load(result, {object, vm.type_offset}, vm.type_bytes);
  b.shift_right(result, result, vm.type_bit_offset);
  b.shift_left(result, result, vm.type_shift);
  b.add(result, result, vm.type_base);
}

void size_by_layout(Builder& b, Reg result, Reg object, Label unknown, Label slow) {
  const VmSpec& vm = b.vm();
  const Temp helper(b);
  const Label instance = b.new_label();
  const Label done = b.new_label();
  load_descriptor(b, helper, object);
  b.note("the layout helper (descriptor + ", vm.layout_helper_offset, ")");
  b.load(helper, {helper, vm.layout_helper_offset}, 4);
  b.branch(helper, Cond::kSignedGreaterOrEqual, 0, instance, "no array", 4);

  b.note("array: header + (length << log2 of the element size)");
  b.load(result, {object, vm.array_length_offset}, vm.array_length_bytes);
  b.shift_left(result, result, helper);
  b.shift_right(helper, helper, LayoutHelper::kHeaderBytesShift);
  b.bit_and(helper, helper, 0xff);
  b.add(result, result, helper);
  b.jump(done);

  b.bind(instance);
  b.note("instance: the helper without its slow-path bit");
  if (unknown.is_valid()) b.branch(helper, Cond::kEqual, 0, unknown, "ask the type");
  if (slow.is_valid()) {
    b.branch(helper, Cond::kAnyBits, 1, slow, "slow-path bit");
    b.move(result, helper);
  } else {
    b.bit_and(result, helper, ~std::uint64_t{1});
  }
  b.bind(done);
  align_size(b, result);
}

}  // namespace detail

using namespace detail;

void Emitter::load_type(Reg result, Reg object) {
  Builder& b = *builder_;
  b.operation("load_type", [&] {
    b.check_input("the object", object);
    b.check_result(result);
    load_descriptor(b, result, object);
  });
}

void Emitter::array_length(Reg result, Reg array) {
  Builder& b = *builder_;
  b.operation("array_length", [&] {
    b.check_input("the array", array);
    b.check_result(result);
    b.load(result, {array, b.vm().array_length_offset}, b.vm().array_length_bytes);
  });
}

void Emitter::object_size(Reg result, Reg object) {
  Builder& b = *builder_;
  b.operation("object_size", [&] {
    b.check_input("the object", object);
    b.check_result(result, {object});
    const Label done = b.new_label();
    Label ask;
    if (b.vm().entries.object_size.address) {
      ask = b.cold_path([&] {
        b.slow_call(EntryId::kObjectSize, result, object);
        b.jump(done);
      });
    }
    size_by_layout(b, result, object, ask, {});
    b.bind(done);
  });
}

void Emitter::branch_unless_subtype(Reg subtype, Reg supertype, Label target) {
  Builder& b = *builder_;
  b.operation("branch_unless_subtype", [&] {
    b.check_input("the subtype", subtype);
    b.check_input("the supertype", supertype);
    check_subtype(b, subtype, supertype, target);
  });
}

void Emitter::branch_unless_instance(Reg object, const TypeInfo& type, Label target) {
  Builder& b = *builder_;
  b.operation("branch_unless_instance", [&] {
    b.check_input("the object", object);
    const Temp subtype(b);
    load_descriptor(b, subtype, object);
    const Mem word{subtype, type.super_check_offset};
    b.note("is ", Hex{type.descriptor.bits()}, " at descriptor + ", word.displacement, "?");
    if (type.super_check_offset != b.vm().secondary_cache_offset) {
      b.branch_mem(word, Cond::kNotEqual, type.descriptor, target, "not in the display");
      return;
    }
    const Temp supertype(b);
    const Label yes = b.new_label();
    const Label missed =
        b.cold_path([&] { scan_secondary_supers(b, subtype, supertype, yes, target); });
    b.move(supertype, type.descriptor);
    b.branch_mem(word, Cond::kNotEqual, supertype, missed, "first check missed");
    b.bind(yes);
  });
}

void Emitter::branch_unless_storable(Reg array, Reg value, Label target) {
  Builder& b = *builder_;
  b.operation("branch_unless_storable", [&] {
    b.check_input("the array", array);
    b.check_input("the value", value);
    const RefCodec& codec = b.vm().refs;
    const Label done = b.new_label();
    detail::branch_unless_ref(b, codec, value, done, "null", "no reference");

    const Temp subtype(b);
    if (codec.has_tags()) b.bit_and(subtype, value, codec.address_mask);
    load_descriptor(b, subtype, codec.has_tags() ? Reg(subtype) : value);
    const Temp element_type(b);
    load_descriptor(b, element_type, array);
    b.load(element_type, {element_type, b.vm().element_type_offset});
    check_subtype(b, subtype, element_type, target);
    b.bind(done);
  });
}

}  // namespace weir
