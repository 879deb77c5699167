#include "tools/workloads/writer.h"

#include <algorithm>

namespace weir::workloads {
namespace {

[[noreturn]] void throw_exhausted() { throw HeapExhausted(); }

}  // namespace

void Writer::end_function() {
  emitter_.leave();
  if (const auto exit = std::exchange(exhausted_, {})) {
    ops().bind(*exit);
    emitter_.call_runtime(Address::of(&throw_exhausted));
  }
  if (const auto exit = std::exchange(out_of_bounds_, {})) ops().bind(*exit);
  ops().emit({.code = detail::OpCode::kTrap});
  emitter_.end_function();
}

void Writer::branch_if_below(Reg counter, Operand limit, Label target) {
  ops().branch(counter, Cond::kBelow, limit, target);
}

void Writer::branch_if_below(Reg counter, const Mem& limit, Label target) {
  ops().branch_mem(limit, Cond::kAbove, counter, target);
}

Label Writer::label_for(std::optional<Label>& exit) {
  if (!exit) exit = ops().new_label();
  return *exit;
}

Safepoint Writer::may_fail(Live live) {
  return {.live_refs = std::move(live), .on_failure = label_for(exhausted_)};
}

void Writer::make(Reg result, const Type& type, const std::vector<Initial>& fields, Live live) {
  // What the new object refers to must survive its allocation.
  std::vector<Field> written;
  for (const auto& [field, content] : fields) {
    written.push_back(field);
    if (field.is_slot && std::ranges::count(live, Location(content.reg)) == 0) {
      live.emplace_back(content.reg);
    }
  }
  emitter_.allocate_unpublished(result, type, written, may_fail(std::move(live)));
  for (const auto& [field, content] : fields) {
    if (field.is_slot) {
      store(Emitter::field(result, field), content.reg, kFresh);
    } else {
      ops().store({result, field.offset}, content, field.size_bytes);
    }
  }
  emitter_.publish();
}

void Writer::make_table(Reg result, const Type& type, std::uint64_t slots, Live live) {
  emitter_.allocate_array(result, type, slots, may_fail(std::move(live)));
}

void Writer::load(Reg result, const SlotAt& slot) {
  emitter_.load(result, slot);
  emitter_.unbox(result, result);
}

void Writer::load_or(Reg result, const SlotAt& slot, Label if_null) {
  emitter_.load(result, slot);
  emitter_.branch_unless_ref(result, if_null);
  emitter_.unbox(result, result);
}

void Writer::store(const SlotAt& slot, Reg object, Facts facts) {
  const Reg value = emitter_.config()->refs.has_tags() ? kSpare : object;
  emitter_.box(value, object);
  emitter_.store(slot, value, facts | kNonNull);
}

void Writer::check_index(Reg array, Reg index) {
  ops().branch_mem({array, kArrayLengthOffset}, Cond::kBelowOrEqual, index,
                   label_for(out_of_bounds_));
}

void Writer::next(Reg x) {
  ops().mul(x, x, kNextMultiplier);
  ops().add(x, x, kNextIncrement);
}

void Writer::pick(Reg result, Reg x, std::uint64_t n) {
  ops().shift_right(result, x, 32);
  ops().mul(result, result, n);
  ops().shift_right(result, result, 32);
}

void Writer::mix(Reg h, Reg value) {
  ops().bit_xor(h, h, value);
  ops().mul(h, h, kMixMultiplier);
}

}  // namespace weir::workloads
