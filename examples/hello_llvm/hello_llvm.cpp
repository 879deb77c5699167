// Builds a list of a million cells with code that LLVM compiles, while the collector moves them.
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <weir/llvm.h>
#include <weir/llvm_orc.h>

#include <cinttypes>
#include <cstdio>

// A reference is a `ptr addrspace(1)`. A Cell has its header, `next` at 8 and `number` at 16.
constexpr const char* kSource = R"(
@Cell = external constant i8
declare void @weir.use_thread(ptr)
declare ptr addrspace(1) @weir.allocate(ptr)

define void @append(ptr %thread, ptr addrspace(1) %head, i64 %count) {
entry:
  call void @weir.use_thread(ptr %thread)
  br label %loop
loop:
  %last = phi ptr addrspace(1) [ %head, %entry ], [ %cell, %loop ]
  %i = phi i64 [ 1, %entry ], [ %next_i, %loop ]
  %cell = call ptr addrspace(1) @weir.allocate(ptr @Cell)  ; may collect, and move %last
  %number = getelementptr i8, ptr addrspace(1) %cell, i64 16
  store i64 %i, ptr addrspace(1) %number
  %next = getelementptr i8, ptr addrspace(1) %last, i64 8
  store ptr addrspace(1) %cell, ptr addrspace(1) %next     ; gets a barrier
  %next_i = add i64 %i, 1
  %more = icmp ult i64 %i, %count
  br i1 %more, label %loop, label %done
done:
  ret void
})";

int main() {
  weir::Heap heap({.max_bytes = 64 << 20, .young_bytes = 4 << 20});
  const weir::Type& cell = heap.define_type("Cell", {weir::ref("next"), weir::data("number")});

  const llvm::ExitOnError check("hello_llvm: ");
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  const auto jit = check(llvm::orc::LLJITBuilder().create());
  weir::attach_to_orc(*jit, heap);

  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic fault;
  auto module = llvm::parseAssemblyString(kSource, fault, *context);
  if (!module) check(llvm::createStringError(llvm::inconvertibleErrorCode(), fault.getMessage()));
  weir::ir::define_type(*module, "Cell", cell);

  // Any optimisation may come between these two.
  weir::ir::prepare(*module, heap.config());
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  check(llvm::unwrap(LLVMRunPasses(llvm::wrap(module.get()), "default<O2>", nullptr, options)));
  LLVMDisposePassBuilderOptions(options);
  weir::ir::lower(*module, heap.config());

  check(jit->addIRModule({std::move(module), std::move(context)}));
  auto* const append =
      check(jit->lookup("append")).toPtr<void(weir::Thread, weir::Ref, std::uint64_t)>();

  weir::Mutator mutator(heap);
  const weir::Root head(heap, mutator.allocate(cell));
  mutator.call(append, mutator.thread(), head.ref(), 1'000'000);

  std::uint64_t sum = 0;
  for (weir::Ref at = head.ref(); at; at = mutator.load_ref(at, cell.field("next"))) {
    sum += at.at<std::uint64_t>(cell.field("number").offset);
  }
  std::printf("sum %" PRIu64 ", after %" PRIu64 " young collections\n", sum,
              heap.statistics().young_collections);
}
