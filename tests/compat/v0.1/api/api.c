/* Uses all of release 0.1's C API. The build is the check: it compiles only if each name has its
 * released value, place and type, and links only if libweir.so has each function. */
#include <weir/weir.h>

#define HAS_TYPE(expression, ...) _Generic((expression), __VA_ARGS__: 1, default: 0)

#define VALUE(name, value) _Static_assert((name) == (value), #name " has another value")
#define TYPE(name, ...) _Static_assert(HAS_TYPE((name)0, __VA_ARGS__), #name " is another type")
#define FIELD(type, name, offset, ...)                                                      \
  _Static_assert(offsetof(type, name) == (offset) && HAS_TYPE((type){0}.name, __VA_ARGS__), \
                 #type "." #name " has another place or type")
#define FUNCTION(name, ...)                                                    \
  _Static_assert(HAS_TYPE(name, __VA_ARGS__), #name " has another signature"); \
  __typeof__(name)* const frozen_##name = name

VALUE(WEIR_OK, 0);
VALUE(WEIR_INVALID, 1);
VALUE(WEIR_SYSTEM, 2);
VALUE(WEIR_EXHAUSTED, 3);
VALUE(WEIR_EXCEPTION, 4);

VALUE(WEIR_SLOT_ENCODED, 0);
VALUE(WEIR_SLOT_RAW, 1);
VALUE(WEIR_SLOT_VALUE, 2);

VALUE(WEIR_NON_NULL, 1);
VALUE(WEIR_NULL, 2);
VALUE(WEIR_NOT_REF, 4);
VALUE(WEIR_FRESH, 8);
VALUE(WEIR_UNINITIALIZED, 16);
VALUE(WEIR_ROOT, 32);
VALUE(WEIR_WEAK_SLOT, 64);

VALUE(WEIR_HEAP_VERIFY, 1);
VALUE(WEIR_HEAP_STRESS, 2);

VALUE(WEIR_FIELD_REF, 0);
VALUE(WEIR_FIELD_RAW_REF, 1);
VALUE(WEIR_FIELD_WEAK_REF, 2);
VALUE(WEIR_FIELD_DATA, 3);

VALUE(WEIR_ARRAY_LENGTH_OFFSET, 8);
VALUE(WEIR_ARRAY_DATA_OFFSET, 16);

VALUE(WEIR_HOT, 0);
VALUE(WEIR_COLD, 1);

VALUE(WEIR_X64_REL32, 0);
VALUE(WEIR_A64_BRANCH26, 1);
VALUE(WEIR_A64_BRANCH19, 2);

VALUE(WEIR_ON_STACK, -1);

VALUE(WEIR_LIVE_REF, 0);
VALUE(WEIR_LIVE_VALUE, 1);
VALUE(WEIR_LIVE_DERIVED, 2);

FIELD(weir_slot, address, 0, void*);
FIELD(weir_slot, kind, 8, uint32_t);

FIELD(weir_heap_options, struct_size, 0, size_t);
FIELD(weir_heap_options, max_bytes, 8, uint64_t);
FIELD(weir_heap_options, min_bytes, 16, uint64_t);
FIELD(weir_heap_options, collector, 24, const char*);
FIELD(weir_heap_options, barrier, 32, const char*);
FIELD(weir_heap_options, refs, 40, const char*);
FIELD(weir_heap_options, tag_mask, 48, uint64_t);
FIELD(weir_heap_options, tag_bits, 56, uint64_t);
FIELD(weir_heap_options, workers, 64, uint64_t);
FIELD(weir_heap_options, pause_target_us, 72, uint64_t);
FIELD(weir_heap_options, on_exhaustion, 80, bool (*)(void*, weir_thread*, uint64_t));
FIELD(weir_heap_options, context, 88, void*);
FIELD(weir_heap_options, flags, 96, uint64_t);

FIELD(weir_statistics, struct_size, 0, size_t);
FIELD(weir_statistics, capacity_bytes, 8, uint64_t);
FIELD(weir_statistics, used_bytes, 16, uint64_t);
FIELD(weir_statistics, live_bytes, 24, uint64_t);
FIELD(weir_statistics, allocated_bytes, 32, uint64_t);
FIELD(weir_statistics, young_collections, 40, uint64_t);
FIELD(weir_statistics, full_collections, 48, uint64_t);
FIELD(weir_statistics, concurrent_cycles, 56, uint64_t);
FIELD(weir_statistics, pause_total_ns, 64, uint64_t);
FIELD(weir_statistics, pause_max_ns, 72, uint64_t);

FIELD(weir_field_spec, name, 0, const char*);
FIELD(weir_field_spec, kind, 8, uint32_t);
FIELD(weir_field_spec, size_bytes, 12, uint32_t);

FIELD(weir_type_spec, struct_size, 0, size_t);
FIELD(weir_type_spec, name, 8, const char*);
FIELD(weir_type_spec, fields, 16, const weir_field_spec*);
FIELD(weir_type_spec, field_count, 24, size_t);
FIELD(weir_type_spec, super, 32, const weir_type*);
FIELD(weir_type_spec, interfaces, 40, const weir_type* const*);
FIELD(weir_type_spec, interface_count, 48, size_t);

FIELD(weir_recipe, struct_size, 0, size_t);
FIELD(weir_recipe, name, 8, const char*);
FIELD(weir_recipe, type, 16, const weir_type*);
FIELD(weir_recipe, offset, 24, int32_t);
FIELD(weir_recipe, slot_kind, 28, uint32_t);
FIELD(weir_recipe, facts, 32, uint64_t);
FIELD(weir_recipe, length, 40, uint64_t);
FIELD(weir_recipe, tag, 48, uint64_t);

FIELD(weir_registers, struct_size, 0, size_t);
FIELD(weir_registers, thread, 8, uint32_t);
FIELD(weir_registers, result, 12, uint32_t);
FIELD(weir_registers, inputs, 16, uint32_t*);
FIELD(weir_registers, temp_mask, 32, uint64_t);

FIELD(weir_frame, size_bytes, 0, uint32_t);
FIELD(weir_frame, core_spill_mask, 4, uint32_t);
FIELD(weir_frame, fp_spill_mask, 8, uint32_t);

FIELD(weir_relocation, kind, 0, uint32_t);
FIELD(weir_relocation, part, 4, uint32_t);
FIELD(weir_relocation, offset, 8, uint32_t);
FIELD(weir_relocation, target_offset, 12, uint32_t);

FIELD(weir_fragment, bytes, 0, const uint8_t**);
FIELD(weir_fragment, size_bytes, 16, size_t*);
FIELD(weir_fragment, relocations, 32, const weir_relocation*);
FIELD(weir_fragment, relocation_count, 40, size_t);
FIELD(weir_fragment, clobber_mask, 48, uint32_t);
FIELD(weir_fragment, may_collect, 52, bool);
FIELD(weir_fragment, safepoint_part, 56, uint32_t);
FIELD(weir_fragment, safepoint_offset, 60, uint32_t);

FIELD(weir_code_range, name, 0, const char*);
FIELD(weir_code_range, begin, 8, uint32_t);
FIELD(weir_code_range, end, 12, uint32_t);
FIELD(weir_code_range, frame, 16, weir_frame);

FIELD(weir_location, reg, 0, int32_t);
FIELD(weir_location, stack_offset, 4, int32_t);

FIELD(weir_live, kind, 0, uint32_t);
FIELD(weir_live, location, 4, weir_location);
FIELD(weir_live, base, 12, weir_location);

FIELD(weir_stack_map, return_offset, 0, uint32_t);
FIELD(weir_stack_map, live_count, 4, uint32_t);
FIELD(weir_stack_map, live, 8, const weir_live*);

FIELD(weir_code, struct_size, 0, size_t);
FIELD(weir_code, start, 8, const void*);
FIELD(weir_code, size_bytes, 16, uint64_t);
FIELD(weir_code, fingerprint, 24, uint64_t);
FIELD(weir_code, ranges, 32, const weir_code_range*);
FIELD(weir_code, range_count, 40, size_t);
FIELD(weir_code, stack_maps, 48, const weir_stack_map*);
FIELD(weir_code, stack_map_count, 56, size_t);

TYPE(weir_ref, struct weir_object*);
TYPE(weir_value, uint64_t);
TYPE(weir_function, void (*)(void));

const weir_heap_options frozen_heap_options = WEIR_HEAP_OPTIONS_INIT;
const weir_statistics frozen_statistics = WEIR_STATISTICS_INIT;
const weir_type_spec frozen_type_spec = WEIR_TYPE_SPEC_INIT;
const weir_recipe frozen_recipe = WEIR_RECIPE_INIT;
const weir_registers frozen_registers = WEIR_REGISTERS_INIT;
const weir_code frozen_code = WEIR_CODE_INIT;

FUNCTION(weir_last_error, const char* (*)(void));
FUNCTION(weir_version, const char* (*)(void));
FUNCTION(weir_heap_new, weir_status (*)(const weir_heap_options*, weir_heap**));
FUNCTION(weir_heap_free, void (*)(weir_heap*));
FUNCTION(weir_heap_config, const weir_config* (*)(const weir_heap*));
FUNCTION(weir_heap_statistics, weir_status (*)(const weir_heap*, weir_statistics*));
FUNCTION(weir_collect, weir_status (*)(weir_heap*));
FUNCTION(weir_collect_young, weir_status (*)(weir_heap*));
FUNCTION(weir_shrink, weir_status (*)(weir_heap*));
FUNCTION(weir_verify, weir_status (*)(weir_heap*));
FUNCTION(weir_config_parse, weir_status (*)(const char*, size_t, weir_config**));
FUNCTION(weir_config_free, void (*)(weir_config*));
FUNCTION(weir_config_json, const char* (*)(const weir_config*));
FUNCTION(weir_config_get, weir_status (*)(const weir_config*, const char*, uint64_t*));
FUNCTION(weir_config_fingerprint, uint64_t (*)(const weir_config*));
FUNCTION(weir_define_type, weir_status (*)(weir_heap*, const weir_type_spec*, const weir_type**));
FUNCTION(weir_define_interface, weir_status (*)(weir_heap*, const char*, const weir_type* const*,
                                                size_t, const weir_type**));
FUNCTION(weir_define_data_array,
         weir_status (*)(weir_heap*, const char*, uint32_t, const weir_type**));
FUNCTION(weir_array_of, weir_status (*)(weir_heap*, const weir_type*, const weir_type**));
FUNCTION(weir_field_offset, weir_status (*)(const weir_type*, const char*, int32_t*));
FUNCTION(weir_type_name, const char* (*)(const weir_type*));
FUNCTION(weir_type_descriptor, const void* (*)(const weir_type*));
FUNCTION(weir_is_subtype, bool (*)(const weir_type*, const weir_type*));
FUNCTION(weir_add_roots,
         weir_status (*)(weir_heap*, const char*, weir_slot, uint64_t, weir_registration**));
FUNCTION(weir_registration_free, void (*)(weir_registration*));
FUNCTION(weir_attach, weir_status (*)(weir_heap*, const char*, weir_thread**));
FUNCTION(weir_detach, void (*)(weir_thread*));
FUNCTION(weir_park, void (*)(weir_thread*));
FUNCTION(weir_unpark, void (*)(weir_thread*));
FUNCTION(weir_poll, void (*)(weir_thread*));
FUNCTION(weir_call, weir_status (*)(weir_thread*, const void*, const uint64_t*, size_t, uint64_t*));
FUNCTION(weir_allocate, weir_status (*)(weir_thread*, const weir_type*, weir_ref*));
FUNCTION(weir_allocate_array, weir_status (*)(weir_thread*, const weir_type*, uint64_t, weir_ref*));
FUNCTION(weir_clone, weir_status (*)(weir_thread*, weir_ref, weir_ref*));
FUNCTION(weir_type_of, const weir_type* (*)(weir_thread*, weir_ref));
FUNCTION(weir_object_size, uint64_t (*)(weir_thread*, weir_ref));
FUNCTION(weir_array_length, uint64_t (*)(weir_thread*, weir_ref));
FUNCTION(weir_identity_hash, uint32_t (*)(weir_thread*, weir_ref));
FUNCTION(weir_pin, weir_status (*)(weir_thread*, weir_ref));
FUNCTION(weir_unpin, weir_status (*)(weir_thread*, weir_ref));
FUNCTION(weir_box, weir_value (*)(weir_thread*, weir_ref, uint64_t));
FUNCTION(weir_unbox, weir_ref (*)(weir_thread*, weir_value));
FUNCTION(weir_field, weir_slot (*)(weir_ref, int32_t));
FUNCTION(weir_element, weir_slot (*)(weir_thread*, weir_ref, uint64_t));
FUNCTION(weir_load, weir_value (*)(weir_thread*, weir_slot));
FUNCTION(weir_load_acquire, weir_value (*)(weir_thread*, weir_slot));
FUNCTION(weir_load_weak, weir_value (*)(weir_thread*, weir_slot));
FUNCTION(weir_store, void (*)(weir_thread*, weir_slot, weir_value, uint32_t));
FUNCTION(weir_store_release, void (*)(weir_thread*, weir_slot, weir_value, uint32_t));
FUNCTION(weir_compare_and_swap,
         weir_value (*)(weir_thread*, weir_slot, weir_value, weir_value, uint32_t));
FUNCTION(weir_exchange, weir_value (*)(weir_thread*, weir_slot, weir_value, uint32_t));
FUNCTION(weir_copy_slots, weir_status (*)(weir_thread*, weir_slot, weir_slot, uint64_t, uint32_t));
FUNCTION(weir_fill_slots, void (*)(weir_thread*, weir_slot, uint64_t, weir_value, uint32_t));
FUNCTION(weir_can_store, bool (*)(weir_thread*, weir_ref, weir_value));
FUNCTION(weir_dump, weir_status (*)(weir_thread*, const char*, const char*));
FUNCTION(weir_stub_new, weir_status (*)(weir_heap*, const weir_recipe*, weir_stub**));
FUNCTION(weir_stub_function, weir_function (*)(const weir_stub*));
FUNCTION(weir_stub_free, void (*)(weir_stub*));
FUNCTION(weir_fragment_recipe, weir_status (*)(const weir_config*, const weir_recipe*,
                                               const weir_registers*, weir_fragment**));
FUNCTION(weir_fragment_prologue, weir_status (*)(const weir_config*, weir_frame, weir_fragment**));
FUNCTION(weir_fragment_epilogue, weir_status (*)(const weir_config*, weir_frame, weir_fragment**));
FUNCTION(weir_fragment_call_runtime,
         weir_status (*)(const weir_config*, uint32_t, weir_function, weir_fragment**));
FUNCTION(weir_fragment_place, weir_status (*)(const weir_fragment*, uint8_t*, uint8_t*));
FUNCTION(weir_fragment_free, void (*)(weir_fragment*));
FUNCTION(weir_register_code, weir_status (*)(weir_heap*, const weir_code*, weir_registration**));

int main(void) { return 0; }
