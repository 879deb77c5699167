/* Code that Weir loads, with its constants and patch sites. */
#ifndef WEIR_C_CODE_SPACE_H_
#define WEIR_C_CODE_SPACE_H_

#include "weir/c/code.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Constants: the objects that a block of code refers to */

typedef struct weir_constants weir_constants;

weir_status weir_constants_new(weir_heap* heap, weir_constants** constants);
/* Drops the constants that no code has taken. */
void weir_constants_free(weir_constants* constants);
/* Gives a root of kind WEIR_SLOT_VALUE, whose address never changes. */
weir_status weir_constants_add(weir_constants* constants, weir_value value, weir_slot* slot);
/* Gives a cell that follows its object, and becomes 0 when that dies. */
weir_status weir_constants_add_weak(weir_constants* constants, weir_value value,
                                    const weir_value** cell);
/* These two take such a cell. Other threads may use it meanwhile. */
weir_value weir_load_weak_constant(weir_thread* thread, const weir_value* cell);
weir_status weir_store_weak_constant(weir_thread* thread, const weir_value* cell, weir_value value);

/* ---- Code spaces: executable memory for many small functions. Any thread may use one. */

typedef struct weir_code_space weir_code_space;
typedef struct weir_loaded_code weir_loaded_code;

/* `max_bytes` is rounded up to whole pages; 0 means 128 MiB, the most on AArch64. */
weir_status weir_code_space_new(weir_heap* heap, uint64_t max_bytes, weir_code_space** space);
/* Its code stays loaded. */
void weir_code_space_free(weir_code_space* space);
/* The heap's config, valid for as long as the space. Its fragments have no thunks of their own, but
 * call the space's, so only this space can load them. The first that needs a thunk adds it to the
 * space, and may give WEIR_EXHAUSTED. */
const weir_config* weir_code_space_config(const weir_code_space* space);
/* By code, its padding and the thunks. */
uint64_t weir_code_space_used_bytes(const weir_code_space* space);

/* Copies the code from `code->start`, which may be any memory, and makes it known to the heap, the
 * unwinder, gdb and perf. Your own instructions must work at any address. The code takes all that
 * is in `constants`, which may be NULL, and leaves that empty; if the call fails, it takes none. */
weir_status weir_load_code(weir_code_space* space, const weir_code* code, weir_constants* constants,
                           weir_loaded_code** loaded);
/* A multiple of 16. */
const void* weir_loaded_code_start(const weir_loaded_code* loaded);
/* Unloads a result of weir_load_code, with its constants. No thread may be running it, and no
 * stack may have a frame of it, except as weir_deoptimize says. */
void weir_loaded_code_free(weir_loaded_code* loaded);

/* As weir_load_code, but a new object owns the code, which stays loaded while that is reachable or
 * a frame runs the code. The constants become the object's slots, so they may refer back to it:
 * from now on, write them with weir_store_owned. May collect. */
weir_status weir_load_code_object(weir_thread* thread, weir_code_space* space,
                                  const weir_code* code, weir_constants* constants,
                                  weir_ref* object);
/* The code of such an object, valid for as long as that lives. Do not free it. */
weir_status weir_code_of(weir_thread* thread, weir_ref object, weir_loaded_code** loaded);

/* ---- Patch sites, in code that a space loads. Each placement of one of these fragments is a site,
 * and the offset of its hot part names it. The cold part needs no more alignment than any code. */

/* A plain call: of your own function, or of anything that cannot collect. It has `may_collect` set,
 * but needs no stack map if none of its targets collects. */
weir_status weir_fragment_call_site(const weir_config* config, const void* target,
                                    weir_fragment** fragment);
/* An epilogue that ends in a jump to `target`: a tail call. */
weir_status weir_fragment_jump_site(const weir_config* config, weir_frame frame, const void* target,
                                    weir_fragment** fragment);
/* Loads a number. The collector does not see it, so it cannot be a reference. */
weir_status weir_fragment_immediate_site(const weir_config* config, uint32_t result_register,
                                         uint64_t value, weir_fragment** fragment);

/* Any thread may patch while others run the code. They get the old value or, once this returns,
 * only the new. The first is for calls and jumps; a target's address keeps no code object alive. */
weir_status weir_patch_target(weir_loaded_code* loaded, uint32_t site_offset, const void* target);
weir_status weir_patch_immediate(weir_loaded_code* loaded, uint32_t site_offset, uint64_t value);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_CODE_SPACE_H_ */
