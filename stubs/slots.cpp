// Loads, stores and atomic updates of one slot.
#include <bit>

#include "stubs/recipes.h"

namespace weir {
namespace detail {
namespace {

std::uint8_t width_of(const RefCodec& codec) {
  return static_cast<std::uint8_t>(codec.slot_bytes());
}

void read_slot(Builder& b, OpCode code, Reg result, const SlotAt& slot) {
  const RefCodec& codec = b.codec(slot.kind);
  b.note("load");
  b.emit({.code = code, .bytes = width_of(codec), .dst = result, .mem = slot.mem});
}

void load_slot(Builder& b, OpCode code, Reg result, const SlotAt& slot) {
  b.check_input("the base", slot.mem);
  b.check_result(result);
  read_slot(b, code, result, slot);
  decode(b, b.codec(slot.kind), result);
}

// The caller now holds strongly what the snapshot may reach only through this weak slot.
void keep_weakly_loaded(Builder& b, const SlotAt& slot, Reg value) {
  if (!b.preset().has_satb) return;
  while_marking(b, [&](Label done) { log_value(b, b.codec(slot.kind), value, done); });
}

// Checks what all writes have in common. `place` decides the card.
void check_write(Builder& b, const SlotAt& slot, const Mem& place, Reg value, Facts facts) {
  if (value.is_valid() || !facts.any(kNull)) b.check_input("the value", value);
  const RefCodec& codec = b.codec(slot.kind);
  check_value_facts(b, codec, value, facts);
  check_place_facts(b, place, facts);
  check_old_value_facts(b, codec, slot.mem, facts);
}

void write_slot(Builder& b, OpCode code, const SlotAt& slot, const Mem& place, Reg value,
                Facts facts) {
  check_write(b, slot, place, value, facts);
  const RefCodec& codec = b.codec(slot.kind);
  if (needs_pre_barrier(b.preset(), facts)) {
    while_marking(b, [&](Label done) { log_slot(b, codec, slot.mem, done); });
  }
  {
    std::optional<Temp> temp;
    const Operand bits = encode(b, codec, value, facts, temp);
    b.note("store");
    b.emit({.code = code, .bytes = width_of(codec), .b = bits, .mem = slot.mem});
  }
  post_barrier(b, codec, place, value, facts);
}

void store_slot(Builder& b, OpCode code, const SlotAt& slot, const Mem& place, Reg value,
                Facts facts) {
  b.check_input("the base", slot.mem);
  write_slot(b, code, slot, place, value, facts);
}

// The place may use `temp`.
Mem tail_place(Builder& b, Reg object, const TailField& field, Reg index,
               std::optional<Temp>& temp) {
  b.check_input("the object", object);
  b.check_input("the index", index);
  if (field.stride_bytes == 0 || field.stride_bytes > UINT8_MAX)
    b.refuse_operation("stride_bytes is ", field.stride_bytes, ", not from 1 to ", UINT8_MAX);
  return indexed_place(b, {object, field.first.offset, index}, field.stride_bytes,
                       [&] { return Reg(temp.emplace(b)); });
}

// The atomic ops take their operands in registers.
Reg encode_in_register(Builder& b, const RefCodec& codec, Reg value, Facts facts,
                       std::optional<Temp>& temp) {
  const Operand bits = encode(b, codec, value, facts, temp);
  if (bits.is_reg()) return bits.reg;
  b.move(temp.emplace(b), bits);
  return *temp;
}

// Only the atomic op knows which value it replaced, so that is logged afterwards. Marking cannot
// end in between, since that takes a safepoint.
void barriers_after_update(Builder& b, const SlotAt& slot, Reg old, Reg value, Facts facts) {
  const RefCodec& codec = b.codec(slot.kind);
  if (needs_pre_barrier(b.preset(), facts)) {
    while_marking(b, [&](Label done) { log_value(b, codec, old, done); });
  }
  post_barrier(b, codec, slot.mem, value, facts);
}

}  // namespace

SlotAt at_constant_index(const SlotAt& element, std::uint64_t index) {
  const Mem& first = element.mem;
  const auto room_bytes = static_cast<std::uint64_t>(INT32_MAX - std::int64_t{first.displacement});
  if (index > room_bytes >> first.shift) {
    refuse("element: the index ", index, " is too large for a displacement; pass it in a register");
  }
  const auto offset = first.displacement + static_cast<std::int64_t>(index << first.shift);
  return {{first.base, static_cast<std::int32_t>(offset)}, element.kind};
}

Mem indexed_place(Builder& b, Mem place, std::uint32_t stride_bytes,
                  const std::function<Reg()>& scaled) {
  place.shift = static_cast<std::uint8_t>(std::min(std::countr_zero(stride_bytes), 3));
  const std::uint32_t factor = stride_bytes >> place.shift;
  if (factor == 1) return place;
  const Reg index = std::exchange(place.index, scaled());
  if (std::has_single_bit(factor)) {
    b.shift_left(place.index, index, std::countr_zero(factor));
  } else if (factor == 3 || factor == 5 || factor == 9) {
    b.address(place.index,
              {index, 0, index, static_cast<std::uint8_t>(std::countr_zero(factor - 1))});
  } else {
    b.mul(place.index, index, factor);
  }
  return place;
}

}  // namespace detail

using namespace detail;

SlotAt Emitter::field(Reg object, const Field& field) {
  if (!field.is_slot) refuse("the field at offset ", field.offset, " holds plain data");
  return {{object, field.offset}, field.kind};
}

SlotAt Emitter::element(Reg array, const TypeInfo& type, Reg index) const {
  if (!type.layout.is_ref_array()) refuse("element: the type is no array of references");
  const std::uint8_t shift = type.layout.element_shift();
  const SlotKind kind = shift == config()->refs.slot_shift() ? SlotKind::kEncoded : SlotKind::kRaw;
  return {{array, type.layout.header_bytes(), index, shift}, kind};
}

SlotAt Emitter::element(Reg array, const TypeInfo& type, std::uint64_t index) const {
  return at_constant_index(element(array, type, Reg()), index);
}

void Emitter::load(Reg result, const SlotAt& slot) {
  builder_->operation("load", [&] { load_slot(*builder_, OpCode::kLoad, result, slot); });
}

void Emitter::load(Reg result, Reg object, const Field& field) {
  const SlotAt slot = Emitter::field(object, field);
  field.is_weak ? load_weak(result, slot) : load(result, slot);
}

void Emitter::load(Reg result, Reg object, const TailField& field, Reg index) {
  Builder& b = *builder_;
  b.operation("load", [&] {
    b.check_result(result);
    SlotAt slot = Emitter::field(object, field.first);
    {
      std::optional<Temp> temp;
      slot.mem = tail_place(b, object, field, index, temp);
      read_slot(b, OpCode::kLoad, result, slot);
    }
    decode(b, b.codec(slot.kind), result);
    if (field.first.is_weak) keep_weakly_loaded(b, slot, result);
  });
}

void Emitter::element_address(Reg result, Reg object, const TailField& field, Reg index) {
  Builder& b = *builder_;
  b.operation("element_address", [&] {
    b.check_result(result);
    std::optional<Temp> temp;
    b.address(result, tail_place(b, object, field, index, temp));
  });
}

void Emitter::load_acquire(Reg result, const SlotAt& slot) {
  builder_->operation("load_acquire",
                      [&] { load_slot(*builder_, OpCode::kLoadAcquire, result, slot); });
}

void Emitter::load_weak(Reg result, const SlotAt& slot) {
  Builder& b = *builder_;
  b.operation("load_weak", [&] {
    load_slot(b, OpCode::kLoad, result, slot);
    keep_weakly_loaded(b, slot, result);
  });
}

void Emitter::load_root(Reg result, Slot root) {
  Builder& b = *builder_;
  b.operation("load_root", [&] {
    b.check_result(result);
    if (!root.address) b.refuse_operation("the root's address is null");
    b.move(result, root.address);
    load_slot(b, OpCode::kLoad, result, {{result}, root.kind});
  });
}

WEIR_INLINE_CALLEES void Emitter::store(const SlotAt& slot, Reg value, Facts facts) {
  builder_->operation("store",
                      [&] { store_slot(*builder_, OpCode::kStore, slot, slot.mem, value, facts); });
}

void Emitter::store(Reg object, const Field& field, Reg value, Facts facts) {
  store(Emitter::field(object, field), value, field.is_weak ? facts | kWeakSlot : facts);
}

void Emitter::store(Reg object, const TailField& field, Reg index, Reg value, Facts facts) {
  Builder& b = *builder_;
  b.operation("store", [&] {
    SlotAt slot = Emitter::field(object, field.first);
    std::optional<Temp> temp;
    slot.mem = tail_place(b, object, field, index, temp);
    write_slot(b, OpCode::kStore, slot, slot.mem, value,
               field.first.is_weak ? facts | kWeakSlot : facts);
  });
}

void Emitter::store_null(const SlotAt& slot, Facts facts) { store(slot, Reg(), facts | kNull); }

void Emitter::store_root(Slot root, Reg value) {
  Builder& b = *builder_;
  b.operation("store_root", [&] {
    b.check_input("the value", value);
    if (!root.address) b.refuse_operation("the root's address is null");
    const RefCodec& codec = b.codec(root.kind);
    const Temp address(b);
    b.move(address, root.address);
    std::optional<Temp> temp;
    const Operand bits = encode(b, codec, value, {}, temp);
    b.emit({.code = OpCode::kStore, .bytes = width_of(codec), .b = bits, .mem = {address}});
  });
}

void Emitter::store_release(const SlotAt& slot, Reg value, Facts facts) {
  builder_->operation("store_release", [&] {
    store_slot(*builder_, OpCode::kStoreRelease, slot, slot.mem, value, facts);
  });
}

void Emitter::store_owned(Reg owner, const SlotAt& slot, Reg value, Facts facts) {
  builder_->operation("store_owned", [&] {
    builder_->check_input("the owner", owner);
    store_slot(*builder_, OpCode::kStore, slot, {owner}, value, facts);
  });
}

void Emitter::compare_and_swap(Reg result, const SlotAt& slot, Reg expected, Reg desired,
                               Facts facts) {
  Builder& b = *builder_;
  b.operation("compare_and_swap", [&] {
    b.check_input("the expected value", expected);
    b.check_result(result, {slot.mem.base, slot.mem.index, expected, desired});
    b.check_input("the base", slot.mem);
    check_write(b, slot, slot.mem, desired, facts);
    const RefCodec& codec = b.codec(slot.kind);
    {
      std::optional<Temp> first;
      std::optional<Temp> second;
      const Reg expected_bits = encode_in_register(b, codec, expected, {}, first);
      const Reg desired_bits = encode_in_register(b, codec, desired, facts, second);
      b.note("compare and swap");
      b.emit({.code = OpCode::kCompareAndSwap,
              .bytes = width_of(codec),
              .dst = result,
              .a = expected_bits,
              .b = desired_bits,
              .mem = slot.mem});
    }
    decode(b, codec, result);
    if (needs_pre_barrier(b.preset(), facts) || needs_post_barrier(facts)) {
      const Label done = b.new_label();
      // The high half of a number is no part of a tagged32 slot.
      b.branch(result, Cond::kNotEqual, expected, done, "not swapped",
               codec.encoding == RefEncoding::kTagged32 ? 4 : 8);
      barriers_after_update(b, slot, result, desired, facts);
      b.bind(done);
    }
    if (facts.any(kWeakSlot)) keep_weakly_loaded(b, slot, result);
  });
}

void Emitter::exchange(Reg result, const SlotAt& slot, Reg value, Facts facts) {
  Builder& b = *builder_;
  b.operation("exchange", [&] {
    b.check_result(result, {slot.mem.base, slot.mem.index, value});
    b.check_input("the base", slot.mem);
    check_write(b, slot, slot.mem, value, facts);
    const RefCodec& codec = b.codec(slot.kind);
    {
      std::optional<Temp> temp;
      const Reg bits = encode_in_register(b, codec, value, facts, temp);
      b.note("exchange");
      b.emit({.code = OpCode::kExchange,
              .bytes = width_of(codec),
              .dst = result,
              .b = bits,
              .mem = slot.mem});
    }
    decode(b, codec, result);
    barriers_after_update(b, slot, result, value, facts);
    if (facts.any(kWeakSlot)) keep_weakly_loaded(b, slot, result);
  });
}

}  // namespace weir
