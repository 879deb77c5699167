// Goes down ten frames, and leaves them all at once. Each figure includes the way down.
#include "bench/stacks/races.h"
#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/heap.h"
#include "weir/stack_frame.h"

namespace weir::bench {
namespace {

constexpr int kDepth = 10;
constexpr std::uint64_t kExits = 500;

struct Raised {};
[[noreturn, gnu::noinline]] void raise_exception(Thread /*thread*/) { throw Raised{}; }
void land(Thread thread) { land_at_nearest_pad(Mutator::of(thread), 1); }

template <int kLevel>
[[gnu::noinline]] int descend(void (*leave)(Thread)) {
  const volatile int kept = kLevel;  // read after the call, so that each level has a frame
  if constexpr (kLevel == 1) {
    decltype(leave) const volatile opaque = leave;
    opaque({});
    return kept;
  } else {
    const int below = descend<kLevel - 1>(leave);
    return below + kept;
  }
}

// (Thread, function) gives 0, or else what its pad gets. Each frame has a reference in a register.
Code load_chain(Heap& heap) {
  using detail::kRegisters;
  const auto gc = make_host_emitter(detail::Assembler::kAsmjit, heap.config());
  detail::Builder& ops = gc->builder();
  const Reg held = kRegisters.saved[0];
  Label callee = gc->new_label();
  for (int level = 0; level <= kDepth; ++level) {
    const Label pad = gc->new_label();
    const Safepoint at{.live_refs = {held}, .landing_pad = level == 0 ? pad : Label()};
    gc->bind(std::exchange(callee, gc->new_label()));
    gc->begin_function("level", FrameInfo::with(0, {kRegisters.thread, held}));
    ops.move(kRegisters.thread, kRegisters.scratch[0]);
    ops.move(held, 0);
    level < kDepth ? gc->call(callee, at) : gc->call_runtime(kRegisters.scratch[1], at);
    ops.move(kRegisters.c_result, 0);
    gc->bind(pad);
    gc->leave();
    gc->end_function();
  }
  Code code = gc->finish();
  code.attach(heap);
  return code;
}

// `leave_early` gives whether it did.
Nanoseconds time_per_exit(const auto& leave_early) {
  return time_per_operation(kExits, [&] {
    for (std::uint64_t i = 0; i < kExits; ++i) {
      if (!leave_early()) throw Error("a chain of frames returned");
    }
  });
}

bool throws(const auto& action) {
  try {
    action();
    return false;
  } catch (const Raised&) {
    return true;
  }
}

}  // namespace

void race_exits() {
  Heap heap;
  Mutator mutator(heap);
  const Code chain = load_chain(heap);
  const auto run = [&](void (*leave)(Thread)) {
    return mutator.call(chain.start(), mutator.thread(), leave);
  };
  const auto landing = [&] { return run(land) == 1; };
  const auto throw_emitted = [&] { return throws([&] { run(raise_exception); }); };
  const auto throw_cpp = [] { return throws([] { descend<kDepth>(raise_exception); }); };
  race({{"landing", [&] { return time_per_exit(landing); }},
        {"throw_emitted", [&] { return time_per_exit(throw_emitted); }},
        {"throw_cpp", [&] { return time_per_exit(throw_cpp); }}},
       51);
}

}  // namespace weir::bench
