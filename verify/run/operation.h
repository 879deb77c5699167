// Each recipe's twin on the interpreter path. `in` is any form of that path.
#pragma once

#include <array>
#include <cstdint>

#include "verify/generate/case.h"
#include "weir/interpreter.h"

namespace weir::testing {

std::uint64_t run_slot_operation(const auto& in, const Stub& stub, const Case& c) {
  const Slot slot{c.slot, stub.kind};
  switch (stub.recipe) {
    case Recipe::kLoad:
    case Recipe::kLoadElement:
    case Recipe::kLoadFixedElement:
    case Recipe::kLoadRoot:
      return in.load(slot).bits();
    case Recipe::kLoadAcquire:
      return in.load_acquire(slot).bits();
    case Recipe::kLoadWeak:
      return in.load_weak(slot).bits();
    case Recipe::kCompareAndSwap:
      return in.compare_and_swap(slot, c.expected, c.value, stub.facts).bits();
    case Recipe::kExchange:
      return in.exchange(slot, c.value, stub.facts).bits();
    case Recipe::kStoreRoot:
      in.store(slot, c.value, kRoot);
      break;
    case Recipe::kStoreRelease:
      in.store_release(slot, c.value, stub.facts);
      break;
    case Recipe::kStoreOwned:
      in.store_owned(c.owner, slot, c.value, stub.facts);
      break;
    case Recipe::kCopySlots:
      in.copy_slots(slot, {c.source, stub.kind}, c.count, stub.facts);
      break;
    case Recipe::kFillSlots:
      in.fill_slots(slot, c.count, c.value, stub.facts);
      break;
    default:
      in.store(slot, c.value, stub.facts);
      break;
  }
  return 0;
}

std::uint64_t run_tail_operation(const auto& in, const Stub& stub, const Case& c, Ref object) {
  const TailField field{{.offset = stub.offset, .kind = stub.kind}, stub.stride_bytes};
  if (stub.recipe == Recipe::kElementAddress)
    return Interpreter::element_address(object, field, c.index).bits();
  const Slot slot = Interpreter::element(object, field, c.index);
  if (stub.recipe == Recipe::kLoadTail)
    return (stub.facts.any(kWeakSlot) ? in.load_weak(slot) : in.load(slot)).bits();
  in.store(slot, c.value, stub.facts);
  return 0;
}

std::uint64_t run_operation(const auto& in, const Stub& stub, const Case& c,
                            const std::array<std::uint64_t, 3>& inputs) {
  switch (stub.recipe) {
    case Recipe::kAllocate:
      return in.allocate(stub.type).address().bits();
    case Recipe::kAllocateArray:
      return in.allocate_array(stub.type, c.length).address().bits();
    case Recipe::kAllocateFixedArray:
      return in.allocate_array(stub.type, stub.length).address().bits();
    case Recipe::kClone:
      return in.clone(c.object).address().bits();
    case Recipe::kObjectSize:
      return in.object_size(c.object);
    case Recipe::kLoadType:
      return in.load_type(c.object).bits();
    case Recipe::kIsSubtype:
      return in.is_subtype(Address(inputs[0]), Address(inputs[1]));
    case Recipe::kIsInstance:
      return in.is_instance(c.object, stub.type);
    case Recipe::kCanStore:
      return in.can_store(c.object, c.value);
    case Recipe::kBox:
      return in.box(c.object, stub.tag).bits();
    case Recipe::kUnbox:
      return in.unbox(c.value).address().bits();
    case Recipe::kIsRef:
      return in.is_ref(c.value);
    case Recipe::kLoadWeakConstant:
      return in.load_weak_constant(stub.constant).bits();
    case Recipe::kIsCached:
      return in.is_cached(c.value, stub.constant);
    case Recipe::kArrayLength:
      return in.array_length(c.object);
    case Recipe::kLoadTail:
    case Recipe::kStoreTail:
    case Recipe::kElementAddress:
      return run_tail_operation(in, stub, c, Ref(Address(inputs[0])));
    case Recipe::kPoll:
      in.poll();
      return 0;
    default:
      return run_slot_operation(in, stub, c);
  }
}

std::uint64_t run_operation(const auto& in, const Setting& setting, const Case& c) {
  return run_operation(in, setting.stub, c, inputs_of(setting, c));
}

}  // namespace weir::testing
