// The state that the threads of a litmus test start from.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "verify/proofs/examples.h"
#include "verify/proofs/order/recorder.h"
#include "weir/detail/barrier_traits.h"

namespace weir::testing::proofs {

// One thread of a small runtime, with a holder of slots in one region and a TLAB in the next. Its
// queues have room, marking is off, and the slots hold a reference.
class Stage : public Recorder {
 public:
  static constexpr Address kThread{0x7c00'0000'0000};
  static constexpr Address kQueues{0x7d00'0000'0000};

  Stage(const Prover& prover, Isa isa, const Rewrite& rewrite)
      : Recorder(prover.config(), Thread(kThread)),
        prover_(prover),
        spec_(*prover.config()),
        isa_(isa),
        rewrite_(rewrite) {
    for (const Address slot : {slot_of(holder), slot_of(neighbour)})
      set(slot, spec_.refs.encode(boxed(neighbour)));
    set(kThread + spec_.tlab_top_offset, fresh.bits());
    set(kThread + spec_.tlab_end_offset, (fresh + 4096).bits());
    if (spec_.card_table_base_offset)
      set(kThread + *spec_.card_table_base_offset, spec_.card_table_base.bits());
    if (has_satb(spec_.barrier))
      give_room(spec_.satb_index_offset, spec_.satb_buffer_offset, kQueues);
    if (detail::traits_of(spec_.barrier).has_card_queue) {
      give_room(spec_.card_queue_index_offset, spec_.card_queue_buffer_offset, kQueues + 8);
    }
    // The holder's type word is 0.
    set(spec_.type_base + spec_.layout_helper_offset,
        std::uint32_t(stub_of(Recipe::kAllocate).type.layout.bits()), 4);
    set(card(), spec_.young_card, 1);
  }

  Address slot_of(Address object) const { return object + stub_of(Recipe::kStore).offset; }
  Address card() const {
    return spec_.card_table_base + (slot_of(holder).bits() >> spec_.card_shift);
  }
  Value boxed(Address object) const { return spec_.refs.box(Ref(object)); }
  void share_word(Address address, const std::string& location, int first_value = 1) {
    share({address, spec_.refs.slot_bytes()}, location, first_value);
  }

  Term run(Recipe recipe, const std::vector<Term>& inputs) {
    return Recorder::run(Specimen::of(stub_of(recipe), isa_), inputs, rewrite_);
  }

  // Puts a reference to `target` in the slot of `object`, or reads that, with any recipe that can.
  Term use_slot(Recipe recipe, Address object, Address target) {
    const Term slot = constant(slot_of(object).bits());
    const Term value = constant(boxed(target).bits());
    if (recipe == Recipe::kFillSlots) return run(recipe, {slot, constant(1), value});
    if (recipe == Recipe::kCopySlots)
      return run(recipe, {slot, constant(slot_of(neighbour).bits()), constant(1)});
    if (recipe != Recipe::kCompareAndSwap) return run(recipe, {constant(object.bits()), value});
    return run(recipe, {constant(object.bits()), constant(boxed(neighbour).bits()), value});
  }

 private:
  Stub stub_of(Recipe recipe) const { return example_stubs(prover_, recipe).front(); }
  void give_room(std::int32_t index_offset, std::int32_t buffer_offset, Address entry) {
    set(kThread + index_offset, 8);
    set(kThread + buffer_offset, entry.bits());
  }

  const Prover& prover_;
  const VmSpec& spec_;
  Isa isa_;
  const Rewrite& rewrite_;
  std::uint64_t region_bytes_ = std::uint64_t{1} << std::max<int>(spec_.region_shift, 16);

 public:
  const Address holder{
      align_up(std::max(spec_.heap_base, spec_.refs.base).bits() + 1, region_bytes_)};
  const Address neighbour = holder + 256;
  const Address fresh = holder + region_bytes_;
};

}  // namespace weir::testing::proofs
