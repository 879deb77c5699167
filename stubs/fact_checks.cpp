// Tests, at run time, the facts that a caller claimed.
#include "stubs/recipes.h"

namespace weir::detail {
namespace {

Label failing(Builder& b, Failure failure) {
  return b.cold_path([&] { b.fail(failure); });
}

void fail_if_ref(Builder& b, const RefCodec& codec, Reg value, Failure failure,
                 const char* null_meaning, const char* tag_meaning) {
  const Label holds = b.new_label();
  branch_unless_ref(b, codec, value, holds, null_meaning, tag_meaning);
  b.jump(failing(b, failure));
  b.bind(holds);
}

}  // namespace

void test_value_facts(Builder& b, const RefCodec& codec, Reg value, Facts facts) {
  if (!value.is_valid()) return;
  if (facts.any(kNonNull)) {
    b.note("check kNonNull");
    branch_unless_ref(b, codec, value, failing(b, Failure::kNotNonNull), "kNonNull of null",
                      "kNonNull of no reference");
  } else if (facts.any(kNull)) {
    b.note("check kNull");
    b.branch(value, Cond::kNotEqual, 0, failing(b, Failure::kNotNull), "kNull false");
  } else if (facts.any(kNotRef)) {
    b.note("check kNotRef");
    fail_if_ref(b, codec, value, Failure::kNotNonRef, "kNotRef of null", "kNotRef of no reference");
  }
}

void test_place_facts(Builder& b, const Mem& place, Facts facts) {
  const VmSpec& vm = b.vm();
  const Temp address(b);

  if (vm.heap_bytes != 0) {
    // inside = slot - heap_base < heap_bytes
    const bool root = facts.any(kRoot);
    b.note("check that the slot is ", root ? "outside" : "inside", " the heap");
    const Label wrong = failing(b, root ? Failure::kNotRoot : Failure::kSlotOutsideHeap);
    b.address(address, place);
    b.sub(address, address, vm.heap_base);
    b.branch(address, root ? Cond::kBelow : Cond::kAboveOrEqual, vm.heap_bytes, wrong,
             root ? "kRoot false" : "slot outside the heap");
  }
  if (facts.any(kFresh) && !facts.any(kRoot) && vm.entries.is_fresh.address) {
    b.note("check kFresh");
    b.address(address, place);
    b.slow_call(EntryId::kIsFresh, address, address);
    b.branch(address, Cond::kEqual, 0, failing(b, Failure::kNotFresh), "kFresh false");
  }
}

void test_old_value_facts(Builder& b, const RefCodec& codec, const Mem& slot, Facts facts) {
  // A fresh object's slot may not even be zeroed yet.
  if (!facts.any(kUninitialized) || facts.any(kFresh)) return;
  b.note("check kUninitialized");
  const Temp old(b);
  b.load(old, slot, codec.slot_bytes());
  fail_if_ref(b, codec, old, Failure::kNotUninitialized, "uninitialised slot null",
              "uninitialised slot no reference");
}

}  // namespace weir::detail
