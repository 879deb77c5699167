/* Lowers IR and runs it on ORC through the two C APIs, under stress with each collector. */
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir_llvm.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == WEIR_OK)
#define EXPECT_REFUSED(call, text) EXPECT((call) == WEIR_INVALID && strstr(weir_last_error(), text))

static LLVMContextRef context;

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "from_c.c:%d: %s\nlast error: %s\n", line, condition, weir_last_error());
  exit(1);
}

static LLVMValueRef call_weir(LLVMBuilderRef b, LLVMModuleRef module, const char* name,
                              LLVMValueRef argument) {
  LLVMValueRef function;
  EXPECT_OK(weir_llvm_declare(module, name, &function));
  return LLVMBuildCall2(b, LLVMGlobalGetValueType(function), function, &argument, 1, "");
}

static LLVMValueRef field(LLVMBuilderRef b, LLVMValueRef object, unsigned offset) {
  LLVMValueRef index = LLVMConstInt(LLVMInt64TypeInContext(context), offset, 0);
  return LLVMBuildGEP2(b, LLVMInt8TypeInContext(context), object, &index, 1, "");
}

/* ref pair(thread, n) { a = Cell{number: n}; b = Cell{next: a}; return b; }
 * If it is stale, it keeps `a` as an integer while it allocates `b`. */
static LLVMModuleRef write_pair(const weir_type* cell, int is_stale) {
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("pair", context);
  LLVMTypeRef ref = LLVMPointerTypeInContext(context, 1);
  LLVMTypeRef parameters[] = {LLVMPointerTypeInContext(context, 0),
                              LLVMInt64TypeInContext(context)};
  LLVMValueRef pair = LLVMAddFunction(module, "pair", LLVMFunctionType(ref, parameters, 2, 0));
  LLVMValueRef type;
  EXPECT_OK(weir_llvm_define_type(module, "Cell", cell, &type));

  LLVMBuilderRef b = LLVMCreateBuilderInContext(context);
  LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(context, pair, ""));
  call_weir(b, module, "weir.use_thread", LLVMGetParam(pair, 0));
  LLVMValueRef first = call_weir(b, module, "weir.allocate", type);
  LLVMBuildStore(b, LLVMGetParam(pair, 1), field(b, first, 16));
  if (is_stale) first = LLVMBuildPtrToInt(b, first, LLVMInt64TypeInContext(context), "");
  LLVMValueRef second = call_weir(b, module, "weir.allocate", type);
  if (is_stale) first = LLVMBuildIntToPtr(b, first, ref, "");
  LLVMBuildStore(b, first, field(b, second, 8));
  LLVMBuildRet(b, second);
  LLVMDisposeBuilder(b);
  return module;
}

static void check_refusals(weir_heap* heap, const weir_type* cell) {
  const weir_config* config = weir_heap_config(heap);
  LLVMModuleRef module = write_pair(cell, 1);
  LLVMValueRef function;
  EXPECT_REFUSED(weir_llvm_declare(module, "weir.nothing", &function), "weir.nothing");
  EXPECT(function == NULL);
  EXPECT_REFUSED(weir_llvm_define_type(module, "pair", cell, NULL), "pair");
  EXPECT_REFUSED(weir_llvm_define_type(module, "Other", NULL, NULL), "type is NULL");
  EXPECT_REFUSED(weir_llvm_prepare(NULL, config), "module is NULL");
  EXPECT_REFUSED(weir_llvm_lower(module, NULL, 0), "config is NULL");
  EXPECT_REFUSED(weir_llvm_lower(module, config, 4), "flags");
  EXPECT_REFUSED(weir_llvm_attach(NULL, heap), "jit is NULL");
  EXPECT_OK(weir_llvm_prepare(module, config));
  EXPECT_REFUSED(weir_llvm_lower(module, config, 0), "pair");
  LLVMDisposeModule(module);
}

static void run_pair(weir_heap* heap, const weir_type* cell, uint32_t flags) {
  LLVMModuleRef module = write_pair(cell, 0);
  EXPECT_OK(weir_llvm_prepare(module, weir_heap_config(heap)));
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  EXPECT(LLVMRunPasses(module, "default<O2>", NULL, options) == NULL);
  LLVMDisposePassBuilderOptions(options);
  EXPECT_OK(weir_llvm_lower(module, weir_heap_config(heap), flags));

  LLVMOrcLLJITRef jit;
  LLVMOrcExecutorAddress pair;
  EXPECT(LLVMOrcCreateLLJIT(&jit, NULL) == NULL);
  EXPECT_OK(weir_llvm_attach(jit, heap));
  /* Only its lock is used: LLVM-C has no way to share a context that all versions have. */
  LLVMOrcThreadSafeContextRef lock = LLVMOrcCreateNewThreadSafeContext();
  EXPECT(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                     LLVMOrcCreateNewThreadSafeModule(module, lock)) == NULL);
  LLVMOrcDisposeThreadSafeContext(lock);
  EXPECT(LLVMOrcLLJITLookup(jit, &pair, "pair") == NULL);

  weir_thread* thread;
  EXPECT_OK(weir_attach(heap, "main", &thread));
  for (uint64_t n = 1; n <= 10; n++) {
    const uint64_t arguments[] = {(uintptr_t)thread, n};
    uint64_t second;
    EXPECT_OK(weir_call(thread, (const void*)pair, arguments, 2, &second));
    weir_ref first = weir_unbox(thread, weir_load(thread, weir_field((weir_ref)second, 8)));
    EXPECT(((const uint64_t*)first)[2] == n);
  }
  weir_detach(thread);
  EXPECT(LLVMOrcDisposeLLJIT(jit) == NULL);
}

static void check_collector(const char* collector) {
  weir_heap_options options = WEIR_HEAP_OPTIONS_INIT;
  options.max_bytes = 4 << 20;
  options.collector = collector;
  options.flags = WEIR_HEAP_STRESS | WEIR_HEAP_VERIFY;
  weir_heap* heap;
  EXPECT_OK(weir_heap_new(&options, &heap));

  const weir_field_spec fields[] = {{"next", WEIR_FIELD_REF, 0}, {"number", WEIR_FIELD_DATA, 8}};
  const weir_type_spec spec = {
      .struct_size = sizeof spec, .name = "Cell", .fields = fields, .field_count = 2};
  const weir_type* cell;
  EXPECT_OK(weir_define_type(heap, &spec, &cell));

  check_refusals(heap, cell);
  run_pair(heap, cell, 0);
  run_pair(heap, cell, WEIR_LLVM_FORCE_SLOW_PATHS | WEIR_LLVM_CHECK_FACTS);
  weir_statistics statistics = WEIR_STATISTICS_INIT;
  EXPECT_OK(weir_heap_statistics(heap, &statistics));
  EXPECT(statistics.young_collections + statistics.full_collections >= 40);
  weir_heap_free(heap);
}

int main(void) {
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
  context = LLVMContextCreate();
  check_collector("throughput");
  check_collector("low-pause");
  LLVMContextDispose(context);
  return 0;
}
