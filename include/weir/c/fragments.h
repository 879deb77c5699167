/* Fragments: machine code for this machine, to copy into your own. */
#ifndef WEIR_C_FRAGMENTS_H_
#define WEIR_C_FRAGMENTS_H_

#include "weir/c/recipes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Registers are hardware numbers. Bit n of a mask is register n. */
typedef struct weir_registers {
  size_t struct_size;
  uint32_t thread;
  uint32_t result;
  uint32_t inputs[4]; /* as many as the recipe has */
  uint64_t temp_mask;
} weir_registers;
#define WEIR_REGISTERS_INIT {.struct_size = sizeof(weir_registers)}

/* See weir::FrameInfo. */
typedef struct weir_frame {
  uint32_t size_bytes;
  uint32_t core_spill_mask;
  uint32_t fp_spill_mask;
} weir_frame;

/* The hot part goes inline, and control falls out of its end. The cold part goes anywhere within
 * reach that control does not fall into. */
enum { WEIR_HOT = 0, WEIR_COLD = 1 };
enum {
  WEIR_X64_REL32 = 0,    /* the four bytes at `offset`, counted from their end */
  WEIR_A64_BRANCH26 = 1, /* the b or bl at `offset` */
  WEIR_A64_BRANCH19 = 2  /* the b.cond, cbz or cbnz at `offset` */
};
/* A branch from one part into the other. Nothing else in a fragment depends on where it is. */
typedef struct weir_relocation {
  uint32_t kind;
  uint32_t part; /* where the branch is */
  uint32_t offset;
  uint32_t target_offset; /* in the other part */
} weir_relocation;

/* Made by the library, and read-only. It may gain members. */
typedef struct weir_fragment {
  const uint8_t* bytes[2]; /* by part */
  size_t size_bytes[2];
  const weir_relocation* relocations;
  size_t relocation_count;
  uint32_t clobber_mask; /* besides the result and the flags */
  /* If so, the return address at this place needs a weir_stack_map. */
  bool may_collect;
  uint32_t safepoint_part;
  uint32_t safepoint_offset;
} weir_fragment;

weir_status weir_fragment_recipe(const weir_config* config, const weir_recipe* recipe,
                                 const weir_registers* registers, weir_fragment** fragment);
weir_status weir_fragment_prologue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment);
/* With the return. */
weir_status weir_fragment_epilogue(const weir_config* config, weir_frame frame,
                                   weir_fragment** fragment);
/* Calls a C function or stub that may collect, whose arguments are in their registers. */
weir_status weir_fragment_call_runtime(const weir_config* config, uint32_t thread_register,
                                       weir_function callee, weir_fragment** fragment);
/* weir_transfer, as such a call. The two inputs are the weir_stack* and the word, and the result
 * may be one of them. It needs no temporaries. */
weir_status weir_fragment_switch_stack(const weir_config* config, const weir_registers* registers,
                                       weir_fragment** fragment);
/* Copies both parts and applies the relocations. The code must run with its parts as far apart as
 * `hot` and `cold` are. Flushing the instruction cache is up to you. */
weir_status weir_fragment_place(const weir_fragment* fragment, uint8_t* hot, uint8_t* cold);
void weir_fragment_free(weir_fragment* fragment);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_C_FRAGMENTS_H_ */
