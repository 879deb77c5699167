// The write barriers: SATB logging before a store, and card marking after it.
#include <bit>

#include "stubs/recipes.h"

namespace weir::detail {
namespace {

struct Queue {
  const char* name;
  std::int32_t index_offset;
  std::int32_t buffer_offset;
  EntryId when_full;
  const char* full_meaning;
};

Queue satb_queue(const VmSpec& vm) {
  return {"SATB", vm.satb_index_offset, vm.satb_buffer_offset, EntryId::kSatbQueueFull,
          "SATB queue full"};
}

Queue card_queue(const VmSpec& vm) {
  return {"card", vm.card_queue_index_offset, vm.card_queue_buffer_offset, EntryId::kCardQueueFull,
          "card queue full"};
}

// Falls through or jumps to `done`.
void enqueue(Builder& b, const Queue& queue, Reg item, Label done) {
  if (b.options().force_slow_paths) return b.slow_call(queue.when_full, {}, item);

  const Label full = b.cold_path([&] {
    b.slow_call(queue.when_full, {}, item);
    b.jump(done);
  });
  // if (index == 0) runtime(item); else buffer[index -= 8] = item
  b.note("push on the ", queue.name, " queue (index at thread + ", queue.index_offset,
         ", buffer at thread + ", queue.buffer_offset, ")");
  const Temp index(b);
  b.load(index, b.thread_field(queue.index_offset));
  b.branch(index, Cond::kEqual, 0, full, queue.full_meaning);
  b.sub(index, index, 8);
  b.store(b.thread_field(queue.index_offset), index);
  b.add_mem(index, b.thread_field(queue.buffer_offset));
  b.store({index}, item);
}

// address += the card table's biased base
void add_card_base(Builder& b, Reg address) {
  if (const OptionalOffset offset = b.vm().card_table_base_offset) {
    b.add_mem(address, b.thread_field(*offset));
  } else {
    b.add(address, address, b.vm().card_table_base);
  }
}

// Computes the card of `place` in `card`, leaving the base to the addressing mode where it can.
Mem card_of(Builder& b, Reg card, const Mem& place, std::optional<Temp>& base_register) {
  const VmSpec& vm = b.vm();
  if (vm.card_table_base_offset) {
    b.note("card = [thread + ", *vm.card_table_base_offset, "] + (slot >> ", vm.card_shift, ")");
  } else {
    b.note("card = ", Hex{vm.card_table_base.bits()}, " + (slot >> ", vm.card_shift, ")");
  }
  const bool bare =
      place.displacement == 0 && !place.index.is_valid() && place.base != b.target().sp;
  if (!bare) b.address(card, place);
  b.shift_right(card, bare ? place.base : card, vm.card_shift);

  const auto base = static_cast<std::int64_t>(vm.card_table_base.bits());
  if (!vm.card_table_base_offset && base >= b.target().min_displacement &&
      base <= b.target().max_displacement) {
    return {card, static_cast<std::int32_t>(base)};
  }
  // A card queue takes the card's address, and needs the other temporary for that.
  if (vm.card_table_base_offset || b.preset().has_card_queue) {
    add_card_base(b, card);
    return {card};
  }
  b.move(base_register.emplace(b), vm.card_table_base);
  return {*base_register, 0, card};
}

// Goes to `done` if a store of `value` at `place` makes no reference between regions.
void filter_by_region(Builder& b, const RefCodec& codec, const Mem& place, Reg value, Facts facts,
                      Label done) {
  {
    // if (((slot ^ value) >> region_shift) == 0) goto done; high tags are shifted out first
    b.note("skip if slot and value share a region (shift ", b.vm().region_shift, ")");
    const int tag_width = codec.has_tags() ? std::countl_zero(codec.address_mask) : 0;
    const Temp difference(b);
    b.address(difference, place);
    b.bit_xor(difference, difference, value);
    b.shift_left(difference, difference, tag_width);
    b.shift_right(difference, difference, tag_width + b.vm().region_shift);
    b.branch(difference, Cond::kEqual, 0, done, "same region");
  }
  if (facts.any(kNonNull)) return;
  b.note("skip if the value is no reference");
  branch_unless_ref(b, codec, value, done, "stores null", "stores no reference");
}

// A thread that refines cards cleans one and then reads its slots. The fence orders our store of
// the slot before our load of the card, so one of the two sees the other.
void store_load_fence(Builder& b) {
  b.note("StoreLoad fence");
  b.emit({.code = OpCode::kStoreLoadFence});
}

// What each preset does to a card, after any young test and fence. Falls through or jumps to
// `done`. With a card queue, the card's register ends up holding the card's address.
void mark_card(Builder& b, const Mem& card, Label done) {
  const VmSpec& vm = b.vm();
  if (b.preset().card_mark == CardMark::kIfClean) {
    b.note("skip unless the card is clean (", vm.clean_card, ")");
    b.branch_mem(card, Cond::kNotEqual, vm.clean_card, done, "card not clean", 1);
  } else if (b.preset().card_mark == CardMark::kUnlessDirty) {
    b.note("skip if the card is dirty (", vm.dirty_card, ")");
    b.branch_mem(card, Cond::kEqual, vm.dirty_card, done, "card dirty", 1);
  }
  b.note("dirty the card (", vm.dirty_card, ")");
  b.store(card, vm.dirty_card, 1);
  if (!b.preset().has_card_queue) return;
  b.add(card.base, card.base, card.displacement);
  enqueue(b, card_queue(vm), card.base, done);
}

}  // namespace

WEIR_INLINE_CALLEES void log_slot(Builder& b, const RefCodec& codec, const Mem& slot, Label done) {
  // if (old = *slot; is_ref(old)) satb.push(old)
  b.note("log the old value, if it is a reference");
  const Temp old(b);
  b.load(old, slot, codec.slot_bytes());
  branch_unless_ref(b, codec, old, done, "old value null", "old value no reference");
  b.bit_and(old, old, codec.address_mask);
  decode(b, codec, old, true);
  enqueue(b, satb_queue(b.vm()), old, done);
}

void log_value(Builder& b, const RefCodec& codec, Reg value, Label done) {
  b.note("log the loaded value, if it is a reference");
  branch_unless_ref(b, codec, value, done, "old value null", "old value no reference");
  if (!codec.has_tags()) return enqueue(b, satb_queue(b.vm()), value, done);
  const Temp object(b);
  b.bit_and(object, value, codec.address_mask);
  enqueue(b, satb_queue(b.vm()), object, done);
}

WEIR_INLINE_CALLEES void post_barrier(Builder& b, const RefCodec& codec, const Mem& place,
                                      Reg value, Facts facts) {
  if (!needs_post_barrier(facts)) return;
  const VmSpec& vm = b.vm();
  const BarrierTraits& preset = b.preset();
  const bool has_branch = preset.card_mark != CardMark::kAlways || preset.has_region_filter ||
                          preset.has_fence || preset.has_card_queue;
  const Label done = has_branch ? b.new_label() : Label();
  if (preset.has_region_filter) filter_by_region(b, codec, place, value, facts, done);
  const Temp address(b);
  std::optional<Temp> base;
  const Mem card = card_of(b, address, place, base);
  if (preset.has_fence) {
    const Label old = b.cold_path([&] {
      store_load_fence(b);
      mark_card(b, card, done);
      b.jump(done);
    });
    b.note("skip if the card is young (", vm.young_card, ")");
    b.branch_mem(card, Cond::kNotEqual, vm.young_card, old, "card not young", 1);
  } else {
    mark_card(b, card, done);
  }
  if (done.is_valid()) b.bind(done);
}

void post_barrier_range(Builder& b, const RefCodec& codec, Reg first, Reg count) {
  const VmSpec& vm = b.vm();
  // card = card_of(first); last = card_of(the range's last byte)
  b.note("for each card of the range (shift ", vm.card_shift, ")");
  const Reg card = first;
  const Temp last(b);
  b.address(last, {first, -1, count, codec.slot_shift()});
  for (const Reg end : {card, Reg(last)}) {
    b.shift_right(end, end, vm.card_shift);
    add_card_base(b, end);
  }
  if (b.preset().has_fence) store_load_fence(b);

  const Label loop = b.new_label();
  const Label next = b.new_label();
  b.bind(loop);
  if (b.preset().has_fence) {
    b.branch_mem({card}, Cond::kEqual, vm.young_card, next, "card young", 1);
  }
  mark_card(b, {card}, next);
  b.bind(next);
  b.add(card, card, 1);
  b.branch(card, Cond::kBelowOrEqual, last, loop, "more cards");
}

}  // namespace weir::detail
