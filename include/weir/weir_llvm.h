/* The C forms of weir/llvm.h and weir/llvm_orc.h, under the rules of weir/weir.h. Link
 * libweir-llvm.so and libweir.so of one release, and the LLVM that the first was built with.
 *
 * The pointers to LLVM's structs are LLVM-C's LLVMModuleRef, LLVMValueRef and LLVMOrcLLJITRef. */
#ifndef WEIR_WEIR_LLVM_H_
#define WEIR_WEIR_LLVM_H_

#include "weir/weir.h"

#ifdef __cplusplus
extern "C" {
#endif

struct LLVMOpaqueModule;
struct LLVMOpaqueValue;
struct LLVMOrcOpaqueLLJIT;

/* One of Weir's functions, such as "weir.allocate", declared in `module` if it is not yet. */
weir_status weir_llvm_declare(struct LLVMOpaqueModule* module, const char* name,
                              struct LLVMOpaqueValue** function);
/* Makes the global `name` stand for `type`. `global` may be NULL. */
weir_status weir_llvm_define_type(struct LLVMOpaqueModule* module, const char* name,
                                  const weir_type* type, struct LLVMOpaqueValue** global);

/* Call it once the IR is written, and before any optimisation. */
weir_status weir_llvm_prepare(struct LLVMOpaqueModule* module, const weir_config* config);

/* Stress modes. */
enum { WEIR_LLVM_FORCE_SLOW_PATHS = 1, WEIR_LLVM_CHECK_FACTS = 2 };
/* The last step before code generation. IR that would leave a reference stale is WEIR_INVALID, and
 * the module is then unchanged. */
weir_status weir_llvm_lower(struct LLVMOpaqueModule* module, const weir_config* config,
                            uint32_t flags);

/* From now on, the heap knows the frames of all code that `jit` links, until that is removed. Call
 * it once for a JIT, and dispose of the JIT before the heap is freed. Enter the code by weir_call.
 */
weir_status weir_llvm_attach(struct LLVMOrcOpaqueLLJIT* jit, weir_heap* heap);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_WEIR_LLVM_H_ */
