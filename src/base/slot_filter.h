// Tells, with no call, whether a slot matters to a visit of roots.
#pragma once

#include <cstdint>

#include "weir/detail/atomics.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// Adjacent slots outside the heap.
struct SlotRange {
  Address first;
  std::uint64_t count = 0;
  SlotKind kind = SlotKind::kValue;
};

// Reads slots of any kind, without making a codec for each.
class SlotReader {
 public:
  constexpr explicit SlotReader(const RefCodec& codec = {})
      : encoded_(codec), values_(codec.of(SlotKind::kValue)) {}

  // Null if the slot holds no reference.
  [[gnu::always_inline]] Ref target(Slot slot) const {
    if (slot.kind == SlotKind::kEncoded) return encoded_.unbox(encoded_.read(slot.address));
    const auto word = atomic_read<std::uint64_t>(slot.address);
    return slot.kind == SlotKind::kRaw ? Ref(Address(word)) : values_.unbox(Value(word));
  }

 private:
  RefCodec encoded_;
  RefCodec values_;
};

class SlotFilter {
 public:
  // The regions of a heap whose byte in `table` has one of `bits`.
  struct Regions {
    Address heap_begin;
    std::uint64_t heap_bytes = 0;
    int shift = 0;
    Address table;
    std::uint8_t bits = 0;
  };

  // Passes every slot, even one that holds null or a number.
  constexpr SlotFilter() : regions_{} {}
  // Passes references into `regions`. Those to outside the heap pass too, to be reported.
  SlotFilter(const RefCodec& codec, const Regions& regions)
      : regions_(regions), reader_(codec), address_mask_(codec.address_mask) {}

  [[gnu::always_inline]] bool passes(Slot slot) const {
    if (!regions_.table) return true;
    const Address place = reader_.target(slot).address();
    const std::uint64_t offset = place - regions_.heap_begin;
    return offset < regions_.heap_bytes ? is_chosen(offset) : static_cast<bool>(place);
  }
  // A quicker test of a Ref or a Value, whichever it is. It passes more words within the heap, and
  // none outside.
  [[gnu::always_inline]] bool may_pass(std::uint64_t word) const {
    const std::uint64_t offset = Address(word & address_mask_) - regions_.heap_begin;
    return offset < regions_.heap_bytes ? is_chosen(offset) : !regions_.table;
  }

 private:
  [[gnu::always_inline]] bool is_chosen(std::uint64_t offset) const {
    return (atomic_read<std::uint8_t>(regions_.table + (offset >> regions_.shift)) &
            regions_.bits) != 0;
  }

  Regions regions_;
  SlotReader reader_;
  std::uint64_t address_mask_ = 0;
};

inline constexpr SlotFilter kEverySlot;

}  // namespace weir::detail
