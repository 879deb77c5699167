// What the interpreter path can know at compile time when the heap is Weir's own. AnyVm says what
// each function is for.
#pragma once

#include <cstddef>
#include <cstdint>

#include "weir/detail/inline.h"
#include "weir/detail/interpreter_vm.h"
#include "weir/detail/thread_block.h"
#include "weir/ref_codec.h"
#include "weir/value.h"
#include "weir/vm_config.h"

namespace weir::detail {

// What the configs of all heaps have in common.
inline constexpr VmSpec kHeapLayout{
    .tlab_top_offset = offsetof(ThreadBlock, tlab_top),
    .tlab_end_offset = offsetof(ThreadBlock, tlab_end),
    .poll_offset = offsetof(ThreadBlock, poll),
    .satb_active_offset = offsetof(ThreadBlock, satb_active),
    .satb_index_offset = offsetof(ThreadBlock, satb_index),
    .satb_buffer_offset = offsetof(ThreadBlock, satb_buffer),
    .card_queue_index_offset = offsetof(ThreadBlock, card_queue_index),
    .card_queue_buffer_offset = offsetof(ThreadBlock, card_queue_buffer),
    .frame_link_offset = offsetof(ThreadBlock, frame_link),
    .type_shift = 7,
};

// kHeapLayout, with the fields of `spec` in which heaps differ.
constexpr VmSpec with_heap_layout(const VmSpec& spec) {
  VmSpec result = kHeapLayout;
  result.barrier = spec.barrier;
  result.card_table_base = spec.card_table_base;
  result.region_shift = spec.region_shift;
  result.heap_base = spec.heap_base;
  result.heap_bytes = spec.heap_bytes;
  result.type_base = spec.type_base;
  result.refs = spec.refs;
  result.entries = spec.entries;
  return result;
}
constexpr bool has_heap_layout(const VmSpec& spec) { return spec == with_heap_layout(spec); }

// A thread of a heap with any preset and encoding, in two words.
class HeapVm : public AnyVm {
 public:
  using Compact = HeapVm;
  using AnyVm::AnyVm;

  static constexpr const VmSpec& layout() { return kHeapLayout; }
};

// The same with a copy of what differs between heaps, which saves a load at each use.
class CopiedHeapVm : public HeapVm {
 public:
  // Aborts unless the config has the heap's layout.
  CopiedHeapVm(const VmConfig& config, Thread thread);

  const RefCodec& refs() const { return refs_; }
  Address card_table_base() const { return card_table_base_; }
  std::uint64_t region_bytes() const { return region_bytes_; }
  Address type_base() const { return type_base_; }

 private:
  Address card_table_base_;
  std::uint64_t region_bytes_;
  Address type_base_;
  RefCodec refs_;
};

// A thread of a heap that is known to have this preset and encoding.
template <Barrier kBarrier, RefEncoding kEncoding, class Base = CopiedHeapVm>
class FixedVm : public Base {
 public:
  using Base::Base;

  static constexpr Barrier barrier() { return kBarrier; }
  WEIR_DETAIL_FORCED RefCodec refs() const {
    const RefCodec& chosen = Base::refs();
    switch (kEncoding) {
      case RefEncoding::kRaw:
        break;
      case RefEncoding::kCompressed:
        return RefCodec::compressed(chosen.base, chosen.shift);
      case RefEncoding::kTagged:
        return RefCodec::tagged(chosen.tag_mask, chosen.tag_bits);
      case RefEncoding::kNanBox:
        return {kEncoding,       0, {}, chosen.tag_mask, chosen.tag_bits, chosen.address_mask,
                chosen.tag_range};
      case RefEncoding::kTagged32:
        return RefCodec::tagged32(chosen.tag_mask, chosen.tag_bits, chosen.base);
    }
    return RefCodec::raw();
  }
  static constexpr std::uint8_t slot_shift() { return RefCodec{kEncoding}.slot_shift(); }
};

// Gives what `visit.operator()<kBarrier, kEncoding>()` does, for the pair that `spec` has.
template <class Visit>
auto with_preset_and_encoding(const VmSpec& spec, Visit visit) {
  const auto with_encoding = [&]<Barrier kBarrier>() {
    using enum RefEncoding;
    switch (spec.refs.encoding) {
      case kRaw:
        break;
      case kCompressed:
        return visit.template operator()<kBarrier, kCompressed>();
      case kTagged:
        return visit.template operator()<kBarrier, kTagged>();
      case kNanBox:
        return visit.template operator()<kBarrier, kNanBox>();
      case kTagged32:
        return visit.template operator()<kBarrier, kTagged32>();
    }
    return visit.template operator()<kBarrier, kRaw>();
  };
  switch (spec.barrier) {
    case Barrier::kCard:
      break;
    case Barrier::kCardCond:
      return with_encoding.template operator()<Barrier::kCardCond>();
    case Barrier::kG1:
      return with_encoding.template operator()<Barrier::kG1>();
    case Barrier::kG1Lean:
      return with_encoding.template operator()<Barrier::kG1Lean>();
  }
  return with_encoding.template operator()<Barrier::kCard>();
}

}  // namespace weir::detail
