/* Recipes, by the names that `weir emit --list` prints with their inputs. */
#ifndef WEIR_C_RECIPES_H_
#define WEIR_C_RECIPES_H_

#include "weir/c/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_recipe {
  size_t struct_size;
  const char* name;
  const weir_type* type; /* for the allocations and "instance-of" */
  int32_t offset;        /* of the field, or of element 0 */
  uint32_t slot_kind;
  uint64_t facts;
  uint64_t length; /* for "alloc-fixed-array" */
  uint64_t tag;    /* for "box" */
  /* For "load-weak-constant" and "is-cached": see weir_constants_add_weak. It must outlive the
   * code. */
  const weir_value* weak_cell;
  void* root;            /* for "load-root" and "store-root": a slot of `slot_kind` */
  uint64_t index;        /* for "load-fixed-element" and "store-fixed-element" */
  uint64_t stride_bytes; /* for "load-tail", "store-tail" and "element-address" */
} weir_recipe;
#define WEIR_RECIPE_INIT {.struct_size = sizeof(weir_recipe)}

/* A recipe as a C function of (weir_thread*, inputs...). A failed allocation gives NULL. */
typedef struct weir_stub weir_stub;
typedef void (*weir_function)(void);
weir_status weir_stub_new(weir_heap* heap, const weir_recipe* recipe, weir_stub** stub);
weir_function weir_stub_function(const weir_stub* stub);
void weir_stub_free(weir_stub* stub);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_RECIPES_H_ */
