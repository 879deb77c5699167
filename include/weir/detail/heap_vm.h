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

// A thread of a heap, in two words.
class CompactHeapVm : public AnyVm {
 public:
  using Compact = CompactHeapVm;
  using AnyVm::AnyVm;

  static constexpr const VmSpec& layout() { return kHeapLayout; }
};

// What differs between heaps, for one thread, ready for use.
struct HeapConstants {
  // Aborts unless the config has the heap's layout. It must outlive this.
  HeapConstants(const VmConfig& config, Thread owner);

  Thread thread;
  Address card_table_base;
  std::uint64_t region_bytes;
  Address type_base;
  const VmSpec* spec;
  Barrier barrier;
  std::uint8_t slot_shift;
  RefCodec refs;
};

// A thread of a heap with any preset and encoding. `Constants` is HeapConstants, or a reference.
template <class Constants>
class HeapVm {
 public:
  using Compact = CompactHeapVm;

  WEIR_INLINE explicit HeapVm(const HeapConstants& constants)
      : thread_(constants.thread), constants_(constants) {}

  Thread thread() const { return thread_; }
  const VmSpec& spec() const { return *constants_.spec; }
  static constexpr const VmSpec& layout() { return kHeapLayout; }

  Barrier barrier() const { return constants_.barrier; }
  const RefCodec& refs() const { return constants_.refs; }
  std::uint8_t slot_shift() const { return constants_.slot_shift; }
  Address card_table_base() const { return constants_.card_table_base; }
  std::uint64_t region_bytes() const { return constants_.region_bytes; }
  Address type_base() const { return constants_.type_base; }

 private:
  Thread thread_;  // so that an operation loads it once
  Constants constants_;
};

// A thread of a heap that is known to have this preset and encoding.
template <Barrier kBarrier, RefEncoding kEncoding, class Constants = HeapConstants>
class FixedVm : public HeapVm<Constants> {
 public:
  using HeapVm<Constants>::HeapVm;

  static constexpr Barrier barrier() { return kBarrier; }
  WEIR_INLINE RefCodec refs() const {
    const RefCodec& chosen = HeapVm<Constants>::refs();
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
