/* Types, which live as long as their heap. */
#ifndef WEIR_C_TYPES_H_
#define WEIR_C_TYPES_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  WEIR_FIELD_REF = 0,
  WEIR_FIELD_RAW_REF = 1,
  WEIR_FIELD_WEAK_REF = 2,
  WEIR_FIELD_DATA = 3,
  /* Weak fields: one key in a list of fields, and values that are held for as long as it is
   * reachable otherwise. Then all are cleared. */
  WEIR_FIELD_EPHEMERON_KEY = 4,
  WEIR_FIELD_EPHEMERON_VALUE = 5
};
typedef struct weir_field_spec {
  const char* name;
  uint32_t kind;       /* WEIR_FIELD_... */
  uint32_t size_bytes; /* of WEIR_FIELD_DATA */
} weir_field_spec;

typedef struct weir_type_spec {
  size_t struct_size;
  const char* name;
  const weir_field_spec* fields;
  size_t field_count;
  const weir_type* super;
  const weir_type* const* interfaces;
  size_t interface_count;
  uint64_t static_slots; /* roots that the type owns; see weir_static_slot */
  uint64_t flags;        /* WEIR_TYPE_... */
  /* These two are inherited, and may run on any thread, several at once. They may read the plain
   * data of their object, and native memory, but no other object.
   *
   * The first calls weir_visit once for each further slot, in the object or in native memory that
   * only it owns. The object may be all zeros. Write such slots with weir_store_owned, and write 0
   * to one before it stops being reported. */
  void (*trace)(void* context, weir_ref object, weir_visitor* visitor);
  /* Gives what was passed to weir_allocate_sized, from the first safepoint after that. It is asked
   * of dead objects too, so it must read only the object. */
  uint64_t (*size_of)(void* context, weir_ref object);
  void* context;
  /* The fields of each element of a tail, which follows the type's own. Such an object is made by
   * weir_allocate_array, and has its length where an array has. */
  const weir_field_spec* tail;
  size_t tail_count;
} weir_type_spec;
#define WEIR_TYPE_SPEC_INIT {.struct_size = sizeof(weir_type_spec)}
enum { WEIR_TYPE_NON_MOVING = 1 }; /* every instance is as from weir_allocate_non_moving */

/* Every array has its 64-bit length and then its elements at these offsets. */
enum { WEIR_ARRAY_LENGTH_OFFSET = 8, WEIR_ARRAY_DATA_OFFSET = 16 };

weir_status weir_define_type(weir_heap* heap, const weir_type_spec* spec, const weir_type** type);
weir_status weir_define_interface(weir_heap* heap, const char* name,
                                  const weir_type* const* extends, size_t count,
                                  const weir_type** type);
weir_status weir_define_data_array(weir_heap* heap, const char* name, uint32_t element_bytes,
                                   const weir_type** type);
/* `element` may be NULL, for any object. */
weir_status weir_array_of(weir_heap* heap, const weir_type* element, const weir_type** type);
/* A named subtype of that. */
weir_status weir_define_ref_array(weir_heap* heap, const char* name, const weir_type* element,
                                  const weir_type** type);
/* "Object", the supertype of all; and the types of weir_make_weak and weir_make_ephemeron. */
const weir_type* weir_object_type(const weir_heap* heap);
const weir_type* weir_weak_ref_type(const weir_heap* heap);
const weir_type* weir_ephemeron_type(const weir_heap* heap);

weir_status weir_field_offset(const weir_type* type, const char* name, int32_t* offset);
/* A field that each element of a tail has. */
typedef struct weir_tail_field {
  int32_t offset; /* in element 0, from the object's start */
  uint32_t stride_bytes;
  uint32_t slot_kind;
} weir_tail_field;
weir_status weir_find_tail_field(const weir_type* type, const char* name, weir_tail_field* field);
const char* weir_type_name(const weir_type* type);
const void* weir_type_descriptor(const weir_type* type);
/* False for types of two heaps. */
bool weir_is_subtype(const weir_type* subtype, const weir_type* supertype);

/* A root of kind WEIR_SLOT_VALUE, which starts as 0. */
weir_status weir_static_slot(const weir_type* type, uint32_t index, weir_slot* slot);

enum { WEIR_INSTANCE = 0, WEIR_INTERFACE = 1, WEIR_REF_ARRAY = 2, WEIR_DATA_ARRAY = 3 };
typedef struct weir_type_info {
  size_t struct_size;
  uint32_t kind;
  uint32_t id;           /* the type word in the headers of its objects */
  uint32_t size_bytes;   /* of an instance, with its header, or of an empty array */
  int32_t layout_helper; /* these two are for code that you emit yourself; see weir/layout.h */
  int32_t super_check_offset;
  uint32_t static_slot_count;
  size_t field_count;       /* inherited ones included */
  const weir_type* super;   /* NULL for "Object" */
  const weir_type* element; /* NULL except for a reference array */
  size_t tail_field_count;  /* 0 if it has no tail */
  uint32_t tail_offset, tail_element_bytes;
  bool tail_needs_slow_path; /* to be allocated */
} weir_type_info;
#define WEIR_TYPE_INFO_INIT {.struct_size = sizeof(weir_type_info)}

weir_status weir_describe_type(const weir_type* type, weir_type_info* info);
/* Fields are in the order of their offsets, and those of a tail's first element come last. The name
 * lasts as long as the type. An ephemeron's fields are WEIR_FIELD_WEAK_REF here. */
weir_status weir_describe_field(const weir_type* type, size_t index, weir_field_spec* field,
                                int32_t* offset);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_TYPES_H_ */
