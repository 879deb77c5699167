// Heaps of both collectors that move all they can, and small functions to give to objects.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>

#include "src/runtime/runtime.h"
#include "tests/frames/fixture.h"
#include "weir/code_object.h"

namespace weir::test {

using HeapKind = std::tuple<Collector, Barrier, RefEncoding>;

inline const HeapKind kLowPauseKinds[] = {
    {Collector::kLowPause, Barrier::kG1Lean, RefEncoding::kTagged},
    {Collector::kLowPause, Barrier::kG1, RefEncoding::kCompressed}};
inline const HeapKind kHeapKinds[] = {{Collector::kThroughput, Barrier::kCard, RefEncoding::kRaw},
                                      {Collector::kThroughput, Barrier::kG1, RefEncoding::kNanBox},
                                      kLowPauseKinds[0],
                                      kLowPauseKinds[1]};

inline std::string kind_name(const testing::TestParamInfo<HeapKind>& info) {
  const bool is_low_pause = std::get<Collector>(info.param) == Collector::kLowPause;
  return detail::concat(is_low_pause ? "low_pause_" : "throughput_",
                        name_of(std::get<RefEncoding>(info.param)));
}

// Cycles advance in steps, and an object is old after its second collection.
inline HeapOptions options_for(const HeapKind& kind) {
  const auto [collector, barrier, refs] = kind;
  HeapOptions options = moving_heap_options({.refs = refs, .barrier = barrier});
  options.collector = collector;
  options.manual_marking = collector == Collector::kLowPause;
  options.tenure_age = 1;
  return options;
}

class CodeHeap : public CellHeap {
 public:
  using CellHeap::CellHeap;
  // What a function of this heap is given to call.
  using Callback = std::function<void()>;

  // Emits a function of (Thread, ...), which may change kSaved[0].
  Code function(const std::function<void(Emitter&, detail::Builder&)>& body) {
    const std::shared_ptr<Emitter> gc = make_emitter(Tool::kAsmjit, heap.config());
    gc->begin_function("owned", FrameInfo::with(0, {kThread, kSaved[0]}));
    gc->builder().move(kThread, kArgument[0]);
    body(*gc, gc->builder());
    gc->leave();
    gc->end_function();
    return gc->finish();
  }
  // Value (Thread, Callback*): calls that, and then gives what is in `constant`.
  Code reader_of(Slot constant) {
    return function([&](Emitter& gc, detail::Builder&) {
      gc.call_runtime(Address::of(run_callback));
      gc.load_root(kResult, constant);
    });
  }
  Value run_reader(Address start, const Callback& meanwhile = [] {}) {
    return mutator.call<Value>(start, mutator.thread(), Address::of(&meanwhile));
  }
  static void run_callback(Thread /*thread*/, const Callback* callback) { (*callback)(); }

  // A reader whose constant is a cell with the number 7, whose link is the code's own object.
  struct Cycle {
    Ref object;
    Address start;
    Slot constant;
  };
  Cycle make_cycle() {
    ConstantPool constants(heap);
    const Slot constant = constants.add(make_cell(7));
    const Ref object = make_code_object(mutator, reader_of(constant), std::move(constants));
    mutator.store(mutator.load_ref(constant), next, object);
    return {object, code_of(mutator, object).start(), constant};
  }

  bool is_loaded(Address start) {
    return detail::CodeRegistry::Reader(heap.runtime().code).find_call(start + 1).start == start;
  }
  std::uint64_t number_in(Value value) const { return number_of(mutator.unbox(value)); }
  void run_cycle() {
    heap.start_marking();
    heap.finish_marking();
  }
};

class CodeHeapTest : public testing::TestWithParam<HeapKind>, public CodeHeap {
 public:
  CodeHeapTest() : CodeHeap(options_for(GetParam())) {}
};

}  // namespace weir::test
