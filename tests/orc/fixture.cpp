#include "tests/orc/fixture.h"

#include "jit/host/host_emitter.h"
#include "stubs/builder.h"

namespace weir::test {

HeapOptions stressed_heap(Collector collector) {
  return {.max_bytes = 4 << 20,
          .collector = collector,
          .workers = 1,
          .verify = true,
          .stress = StressOptions::all()};
}

const Type& define_cell(Heap& heap) {
  return heap.define_type("Cell", {ref("next"), data("number")});
}

std::string with_prelude(std::string_view text) {
  return R"(
    %ref = type ptr addrspace(1)
    @Cell = external constant i8
    declare void @weir.use_thread(ptr)
    declare void @weir.poll()
    declare %ref @weir.allocate(ptr)
    declare i64 @hook(ptr, i64) "weir-runtime"
    declare void @collect(ptr) "weir-runtime"

    define internal %ref @make(ptr %thread, i64 %number) noinline {
      call void @weir.use_thread(ptr %thread)
      %cell = call %ref @weir.allocate(ptr @Cell)
      %field = getelementptr i8, %ref %cell, i64 16
      store i64 %number, %ref %field
      ret %ref %cell
    }
    ; It is volatile so that it reads the object where that is now.
    define internal i64 @number(%ref %cell) alwaysinline {
      %field = getelementptr i8, %ref %cell, i64 16
      %number = load volatile i64, %ref %field
      ret i64 %number
    })" + std::string(text);
}

OrcTest::OrcTest(const HeapOptions& options) : heap(options) {
  current_ = this;
  jit.define_type("Cell", cell);
  jit.define("hook", Address::of(+[](Thread thread, std::uint64_t word) {
               return current_->hook(Mutator::of(thread), word);
             }));
  jit.define("collect", Address::of(+[](Thread thread) { Mutator::of(thread).heap().collect(); }));
}

Address OrcTest::compile(std::string_view text) {
  jit.add(with_prelude(text), std::get<OptLevel>(GetParam()));
  return jit.find("main");
}

void OrcTest::define_bounce() {
  const auto& r = detail::kRegisters;
  const Reg held = r.saved[0], callee = r.saved[1], n = r.saved[2];
  const auto emitter = detail::make_host_emitter(detail::Assembler::kAsmjit, heap.config());
  detail::Builder& ops = emitter->builder();
  emitter->begin_function("bounce", FrameInfo::with(0, {r.thread, held, callee, n}));
  ops.move(r.thread, r.scratch[0]);
  ops.move(callee, r.scratch[1]);
  ops.move(n, r.scratch[2]);
  emitter->allocate(held, cell);
  ops.store({held, 16}, 1000);
  ops.move(r.scratch[0], r.thread);
  ops.move(r.scratch[1], n);
  emitter->call(callee, {.live_refs = {held}});
  ops.add_mem(r.c_result, {held, 16});
  emitter->leave();
  emitter->end_function();
  bounce_.emplace(emitter->finish()).attach(heap);
  jit.define("bounce", bounce_->start());
}

std::string name_of_case(const testing::TestParamInfo<OrcTest::ParamType>& info) {
  const auto [collector, level] = info.param;
  return std::string(collector == Collector::kThroughput ? "Throughput" : "LowPause") +
         (level == OptLevel::kO0 ? "O0" : "O2");
}

}  // namespace weir::test
