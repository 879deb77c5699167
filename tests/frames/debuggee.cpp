// A program for gdb to stop in. CMakeLists.txt has the commands.
#include <string>
#include <vector>

#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/heap.h"

extern "C" {
void first_are_loaded() {}
void called_by_emitted_code() {}
}

int main() {
  using weir::detail::kRegisters;
  weir::Heap heap({.max_bytes = 8 << 20});
  weir::Mutator mutator(heap);
  weir::CodeSpace space;
  std::vector<weir::Code> functions;
  const auto load_up_to = [&](std::size_t count) {
    while (functions.size() < count) {
      weir::EmitterOptions options = weir::detail::host_options();
      options.space = &space;
      const auto gc = make_host_emitter(weir::detail::Assembler::kAsmjit, heap.config(), options);
      gc->begin_function("function_" + std::to_string(functions.size()),
                         weir::FrameInfo::with(8, {kRegisters.thread}));
      gc->builder().move(kRegisters.thread, kRegisters.scratch[0]);
      gc->call_runtime(weir::Address::of(called_by_emitted_code));
      gc->leave();
      gc->end_function();
      functions.emplace_back(gc->finish()).attach(heap);
    }
  };

  load_up_to(5);
  first_are_loaded();
  functions[1] = {};
  load_up_to(200);
  functions[0] = {};
  mutator.call<void>(functions[3].start(), mutator.thread());
}
