// The one list of VmSpec's fields. It drives the fingerprint and both directions of JSON.
#pragma once

#include "weir/vm_config.h"

namespace weir::detail {

static_assert(sizeof(VmSpec) == 384, "VmSpec has changed: update for_each_field and this size");

// While it is 0, it is in neither the JSON nor the fingerprint, which earlier releases can then
// read.
inline constexpr std::string_view kTagRangePath = "refs.tag_range";

// Calls visit(path, field) for each field of a VmSpec, const or not. A path is the field's name in
// C++ and in JSON, with dots between the levels.
void for_each_field(auto& spec, auto&& visit) {
#define WEIR_FIELD(path) visit(#path, spec.path)
#define WEIR_ENTRY(name)                 \
  WEIR_FIELD(entries.name.address);      \
  WEIR_FIELD(entries.name.thread_first); \
  WEIR_FIELD(entries.name.uses_floating_point)

  WEIR_FIELD(barrier);
  WEIR_FIELD(card_shift);
  WEIR_FIELD(card_table_base);
  WEIR_FIELD(card_table_base_offset);
  WEIR_FIELD(dirty_card);
  WEIR_FIELD(clean_card);
  WEIR_FIELD(young_card);
  WEIR_FIELD(region_shift);
  WEIR_FIELD(heap_base);
  WEIR_FIELD(heap_bytes);

  WEIR_FIELD(tlab_top_offset);
  WEIR_FIELD(tlab_end_offset);
  WEIR_FIELD(poll_offset);
  WEIR_FIELD(satb_active_offset);
  WEIR_FIELD(satb_index_offset);
  WEIR_FIELD(satb_buffer_offset);
  WEIR_FIELD(card_queue_index_offset);
  WEIR_FIELD(card_queue_buffer_offset);
  WEIR_FIELD(frame_link_offset);
  WEIR_FIELD(anchor_sp_offset);
  WEIR_FIELD(anchor_pc_offset);
  WEIR_FIELD(anchor_fp_offset);
  WEIR_FIELD(result_offset);

  WEIR_FIELD(object_alignment);
  WEIR_FIELD(header_prototype);
  WEIR_FIELD(type_offset);
  WEIR_FIELD(type_bytes);
  WEIR_FIELD(type_bit_offset);
  WEIR_FIELD(type_shift);
  WEIR_FIELD(type_base);
  WEIR_FIELD(array_length_offset);
  WEIR_FIELD(array_length_bytes);

  WEIR_FIELD(refs.encoding);
  WEIR_FIELD(refs.shift);
  WEIR_FIELD(refs.base);
  WEIR_FIELD(refs.tag_mask);
  WEIR_FIELD(refs.tag_bits);
  WEIR_FIELD(refs.address_mask);
  WEIR_FIELD(refs.tag_range);

  WEIR_FIELD(layout_helper_offset);
  WEIR_FIELD(super_check_offset_offset);
  WEIR_FIELD(element_type_offset);
  WEIR_FIELD(secondary_supers_offset);
  WEIR_FIELD(secondary_cache_offset);
  WEIR_FIELD(secondary_length_offset);
  WEIR_FIELD(secondary_data_offset);

  WEIR_ENTRY(satb_queue_full);
  WEIR_ENTRY(card_queue_full);
  WEIR_ENTRY(object_size);
  WEIR_ENTRY(is_fresh);
  WEIR_ENTRY(fail);
  WEIR_ENTRY(allocate_instance);
  WEIR_ENTRY(allocate_array);
  WEIR_ENTRY(clone);
  WEIR_ENTRY(safepoint);

#undef WEIR_ENTRY
#undef WEIR_FIELD
}

}  // namespace weir::detail
