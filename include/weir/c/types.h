/* Types, which live as long as their heap. */
#ifndef WEIR_C_TYPES_H_
#define WEIR_C_TYPES_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WEIR_FIELD_REF = 0, WEIR_FIELD_RAW_REF = 1, WEIR_FIELD_WEAK_REF = 2, WEIR_FIELD_DATA = 3 };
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
} weir_type_spec;
#define WEIR_TYPE_SPEC_INIT {.struct_size = sizeof(weir_type_spec)}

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
weir_status weir_field_offset(const weir_type* type, const char* name, int32_t* offset);
const char* weir_type_name(const weir_type* type);
const void* weir_type_descriptor(const weir_type* type);
/* False for types of two heaps. */
bool weir_is_subtype(const weir_type* subtype, const weir_type* supertype);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_TYPES_H_ */
