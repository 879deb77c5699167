// The pieces that recipes in different files share. The recipes themselves are the Emitter's
// functions, one family a file.
#pragma once

#include <functional>
#include <optional>

#include "stubs/builder.h"

namespace weir::detail {

// ---- values.cpp

// Goes to `target` unless `value` is a reference under `codec`.
void branch_unless_ref(Builder& b, const RefCodec& codec, Reg value, Label target,
                       const char* null_meaning, const char* tag_meaning);
// The bits that a slot holds for `value`; in `temp`, if they differ from it.
Reg compress(Builder& b, const RefCodec& codec, Reg value, Facts facts, std::optional<Temp>& temp);
inline Operand encode(Builder& b, const RefCodec& codec, Reg value, Facts facts,
                      std::optional<Temp>& temp) {
  if (facts.any(kNull)) return 0;
  return codec.encoding == RefEncoding::kCompressed ? compress(b, codec, value, facts, temp)
                                                    : value;
}
// Turns the bits of a slot into a Value, in place.
void decode(Builder& b, const RefCodec& codec, Reg bits, bool is_known_ref = false);

// ---- barriers.cpp

constexpr bool needs_pre_barrier(const BarrierTraits& preset, Facts facts) {
  return preset.has_satb && !facts.any(kFresh | kUninitialized | kRoot | kWeakSlot);
}
constexpr bool needs_post_barrier(Facts facts) {
  return !facts.any(kNull | kNotRef | kFresh | kRoot);
}
// Runs `log`, out of line, if marking is on. `log` falls through or jumps to its argument.
void while_marking(Builder& b, const auto& log) {
  const Label done = b.new_label();
  b.note("SATB: is marking on? (thread + ", b.vm().satb_active_offset, ")");
  const Label marking = b.cold_path([&] {
    log(done);
    b.jump(done);
  });
  b.branch_mem(b.thread_field(b.vm().satb_active_offset), Cond::kNotEqual, 0, marking, "marking",
               1);
  b.bind(done);
}
// Logs the reference that `slot` holds, or that `value` is. Both fall through or jump to `done`.
void log_slot(Builder& b, const RefCodec& codec, const Mem& slot, Label done);
void log_value(Builder& b, const RefCodec& codec, Reg value, Label done);
// Remembers that `value` was stored at `place`.
void post_barrier(Builder& b, const RefCodec& codec, const Mem& place, Reg value, Facts facts);
// The same for `count` slots from `first`, which is overwritten. `count` is not 0.
void post_barrier_range(Builder& b, const RefCodec& codec, Reg first, Reg count);

// ---- slots.cpp

// `element` without its index register.
SlotAt at_constant_index(const SlotAt& element, std::uint64_t index);
// base + offset + index * stride_bytes. What no addressing mode can scale goes to `scaled`.
Mem indexed_place(Builder& b, Mem place, std::uint32_t stride_bytes,
                  const std::function<Reg()>& scaled);

// ---- fact_checks.cpp

// The tests of EmitterOptions::check_facts. `value` may be no register. `place` is the slot, or the
// header of its owner.
void test_value_facts(Builder& b, const RefCodec& codec, Reg value, Facts facts);
void test_place_facts(Builder& b, const Mem& place, Facts facts);
void test_old_value_facts(Builder& b, const RefCodec& codec, const Mem& slot, Facts facts);

// Each refuses facts that cannot be true, and emits its test if that is asked for.
inline void check_value_facts(Builder& b, const RefCodec& codec, Reg value, Facts facts) {
  if (facts.any(kNonNull) && facts.any(kNull | kNotRef)) {
    b.refuse_operation("kNonNull contradicts kNull and kNotRef");
  }
  if (b.options().check_facts) test_value_facts(b, codec, value, facts);
}
inline void check_place_facts(Builder& b, const Mem& place, Facts facts) {
  // A barrier would mark a card far outside the table.
  if ((place.base == b.target().sp || place.base == b.thread()) && !facts.any(kRoot)) {
    b.refuse_operation("a slot based on ", b.name(place.base), " is outside the heap: claim kRoot");
  }
  if (b.options().check_facts) test_place_facts(b, place, facts);
}
inline void check_old_value_facts(Builder& b, const RefCodec& codec, const Mem& slot, Facts facts) {
  if (b.options().check_facts) test_old_value_facts(b, codec, slot, facts);
}

// ---- types.cpp

void load_descriptor(Builder& b, Reg result, Reg object);
// result = the size of `object`. Goes to `unknown` if its layout helper is zero, and to `slow` if
// that has the slow-path bit; either may be no label.
void size_by_layout(Builder& b, Reg result, Reg object, Label unknown, Label slow);

// ---- frames.cpp

inline constexpr std::uint32_t kMaxFrameBytes = 1 << 20;

// Refuses a list of live references that the collector could not honour at `call`.
void check_safepoint(const Builder& b, const Safepoint& at, const Op& call);
void check_frame(const Builder& b, const FrameInfo& frame);
// Refuses a tail call whose arguments on the stack do not fit in place of the function's own.
void check_tail_call(const Builder& b, std::uint32_t outgoing_bytes, std::uint32_t incoming_bytes);
void emit_frame_op(Builder& b, OpCode code, const FrameInfo& frame);

// ---- thunks.cpp

const char* name_of(EntryId id);
void build_thunk(Builder& b, EntryId id, std::int32_t site_bytes);

}  // namespace weir::detail
