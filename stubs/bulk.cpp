// Copying and filling ranges of slots.
#include "stubs/recipes.h"

namespace weir {
namespace detail {
namespace {

// for (i = 0; i < count; i++) body(i, next), where count is not 0
void for_each_index(Builder& b, Reg count, const char* meaning, const auto& body) {
  const Temp index(b);
  const Label loop = b.new_label();
  const Label next = b.new_label();
  b.move(index, 0);
  b.bind(loop);
  body(index, next);
  b.bind(next);
  b.add(index, index, 1);
  b.branch(index, Cond::kBelow, count, loop, meaning);
}

// Runs `write(first)` between the two barriers. They depend on the target alone: another thread may
// change the source at any time.
void write_range(Builder& b, const SlotAt& target, Reg count, Facts facts, const auto& write) {
  b.check_input("the target", target.mem);
  b.check_input("the count", count);
  const RefCodec& codec = b.codec(target.kind);
  const Label done = b.new_label();
  b.branch(count, Cond::kEqual, 0, done, "no slots");
  check_place_facts(b, target.mem, facts);

  const Temp first(b);
  b.address(first, target.mem);
  if (b.options().check_facts && facts.any(kUninitialized)) {
    for_each_index(b, count, "more to check", [&](Reg index, Label) {
      check_old_value_facts(b, codec, {first, 0, index, codec.slot_shift()}, facts);
    });
  }
  if (needs_pre_barrier(b.preset(), facts)) {
    while_marking(b, [&](Label) {
      for_each_index(b, count, "more to log", [&](Reg index, Label next) {
        log_slot(b, codec, {first, 0, index, codec.slot_shift()}, next);
      });
    });
  }
  write(first);
  if (needs_post_barrier(facts)) post_barrier_range(b, codec, first, count);
  b.bind(done);
}

void copy_either_way(Builder& b, const RefCodec& codec, Reg to, const Mem& source, Reg count) {
  const Temp from(b);
  const Temp bits(b);
  const auto copy_one = [&](Reg index) {
    b.load(bits, {from, 0, index, codec.slot_shift()}, codec.slot_bytes());
    b.store({to, 0, index, codec.slot_shift()}, bits, codec.slot_bytes());
  };
  const Label copied = b.new_label();
  const Label backward = b.cold_path([&] {
    b.note("copy backward");
    const Temp index(b);
    const Label loop = b.new_label();
    b.move(index, count);
    b.bind(loop);
    b.sub(index, index, 1);
    copy_one(index);
    b.branch(index, Cond::kNotEqual, 0, loop, "more to copy backward");
    b.jump(copied);
  });

  // if (0 <= to - from < count) goto backward
  b.note("copy forward, unless the target starts inside the source");
  b.address(from, source);
  b.sub(bits, to, from);
  b.shift_right(bits, bits, codec.slot_shift());
  b.branch(bits, Cond::kBelow, count, backward, "overlaps");
  for_each_index(b, count, "more to copy", [&](Reg index, Label) { copy_one(index); });
  b.bind(copied);
}

}  // namespace
}  // namespace detail

using namespace detail;

void Emitter::copy_slots(const SlotAt& target, const SlotAt& source, Reg count, Facts facts) {
  Builder& b = *builder_;
  b.operation("copy_slots", [&] {
    b.check_input("the source", source.mem);
    const RefCodec& codec = b.codec(target.kind);
    if (codec != b.codec(source.kind)) {
      b.refuse_operation("the source and the target are encoded differently");
    }
    const Facts of_target(facts.bits() & ~(kNonNull | kNull | kNotRef).bits());
    write_range(b, target, count, of_target,
                [&](Reg first) { copy_either_way(b, codec, first, source.mem, count); });
  });
}

void Emitter::fill_slots(const SlotAt& target, Reg count, Reg value, Facts facts) {
  Builder& b = *builder_;
  b.operation("fill_slots", [&] {
    if (value.is_valid() || !facts.any(kNull)) b.check_input("the value", value);
    const RefCodec& codec = b.codec(target.kind);
    check_value_facts(b, codec, value, facts);
    write_range(b, target, count, facts, [&](Reg first) {
      std::optional<Temp> temp;
      const Operand bits = encode(b, codec, value, facts, temp);
      b.note("fill");
      for_each_index(b, count, "more to fill", [&](Reg index, Label) {
        b.store({first, 0, index, codec.slot_shift()}, bits, codec.slot_bytes());
      });
    });
  });
}

}  // namespace weir
