#include "coroutines.h"

#include <algorithm>
#include <utility>

#include "evaluator.h"
#include "primitives.h"
#include "printer.h"

namespace scheme {
namespace {

// The least that a stack counts for. It is enough for a shallow one that the JIT has run on.
constexpr std::uint64_t kUsualStackBytes = 64 << 10;

Value fail_as_procedure(Arguments& a) {
  a.runtime.call().node->fail("not a procedure: #<coroutine>");
}

Value checked_coroutine(const Arguments& a) {
  if (!a.runtime.is_coroutine(a[0]))
    a.fail("expected a coroutine, got " + excerpt(a.runtime, a[0]));
  return a[0];
}

void visit_values(Fiber& fiber, weir::SlotVisitor& visitor) {
  for (Value& value : fiber.values) visitor.visit(slot_of(value));
}

}  // namespace

Coroutines::Coroutines(Evaluator& evaluator, std::vector<Value>& values, StackPool& pool)
    : evaluator_(evaluator),
      runtime_(evaluator.runtime()),
      values_(values),
      pool_(pool),
      procedure_{.name = "coroutine",
                 .max_arguments = kMaxArguments,
                 .primitive = fail_as_procedure,
                 .is_coroutine = true,
                 .captures = std::vector<Use>(kPartCount)},
      main_{.stack = &weir::Stack::own(runtime_.mutator()), .limit = runtime_.stack_limit()} {
  main_roots_ = runtime_.heap().add_roots(
      "main fiber", [this](weir::SlotVisitor& roots) { visit_values(main_, roots); });
}

// ---- The primitives

Value Coroutines::make(Arguments& a) {
  if (runtime_.procedure_of(a.procedure(0)).min_arguments != 0) {
    a.fail("expected a procedure of no arguments, got " + excerpt(runtime_, a[0]));
  }
  const Value coroutine = runtime_.make_closure(procedure_);
  set(coroutine, kThunk, a[0]);
  set(coroutine, kStackObject, kFalse);
  set(coroutine, kFiber, kFalse);
  return coroutine;
}

Value Coroutines::resume(Arguments& a) {
  if (is_finished(a) == kTrue) a.fail("the coroutine has finished");
  Fiber* const started = fiber_of(a[0]);
  if (started != nullptr && started->resumer != nullptr) a.fail("the coroutine is running");

  // This keeps the coroutine alive while it runs, and so each resumer keeps the next.
  weir::ShadowFrame<1> held(runtime_.mutator());
  const weir::Handle coroutine = held[0];
  coroutine.set(a[0]);
  Fiber& fiber = started != nullptr ? *started : start(coroutine);
  fiber.resumer = current_;
  const Value result = switch_to(fiber, started != nullptr ? a.optional(1) : kUnspecified);
  fiber.resumer = nullptr;
  if (!fiber.is_finished) {
    count_memory(coroutine.value(), fiber);
    return result;
  }

  // The stack can die now, however long the coroutine lasts.
  set(coroutine.value(), kStackObject, kFalse);
  set(coroutine.value(), kFiber, kFalse);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return result;
}

Value Coroutines::yield(Arguments& a) {
  if (current_ == &main_) a.fail("no coroutine is running");
  const auto* const frame = static_cast<const std::byte*>(__builtin_frame_address(0));
  const auto frame_bytes =
      static_cast<std::uint64_t>(std::to_address(current_->memory.end()) - frame);
  current_->used_bytes = frame_bytes + values_.capacity() * sizeof(Value);
  return switch_to(*current_->resumer, a.optional(0));
}

Value Coroutines::is_finished(const Arguments& a) const {
  const Value coroutine = checked_coroutine(a);
  return boolean(get(coroutine, kThunk) == kFalse && fiber_of(coroutine) == nullptr);
}

// ---- A coroutine's parts

Value Coroutines::get(Value coroutine, Part part) const {
  return runtime_.mutator().load(runtime_.captured(coroutine, part));
}

void Coroutines::set(Value coroutine, Part part, Value value) {
  runtime_.mutator().store(runtime_.captured(coroutine, part), value);
}

Fiber* Coroutines::fiber_of(Value coroutine) const {
  const Value address = get(coroutine, kFiber);
  return address == kFalse ? nullptr : weir::Address(address.bits()).as<Fiber>();
}

// ---- Starting

// Gives the coroutine a stack, and moves its thunk into the Call.
Fiber& Coroutines::start(weir::Handle coroutine) {
  weir::Mutator& mutator = runtime_.mutator();
  const StackPool::Memory memory = take_memory();
  Fiber* const fiber = new Fiber{.number = ++started_count_,
                                 .limit = weir::Address::of(memory.data()) + kStackReserveBytes,
                                 .memory = memory};
  const auto release = [&pool = pool_, fiber] {
    pool.give_back(fiber->memory);
    delete fiber;
  };
  std::unique_ptr<weir::Stack> stack = weir::make_stack(
      mutator, {.name = "a coroutine",
                .memory = memory,
                .trace = [fiber](weir::SlotVisitor& visitor) { visit_values(*fiber, visitor); },
                .on_release = release});
  if (!stack) {
    release();
    Runtime::fail_out_of_memory();
  }
  fiber->stack = stack.get();
  stack->restart(mutator, [this, fiber](weir::Mutator&, std::uint64_t) { return run(*fiber); });

  const Ref object = weir::make_stack_object(mutator, std::move(stack));
  mutator.store(runtime_.captured(coroutine.value(), kStackObject), object);
  count_memory(coroutine.value(), *fiber);
  // The address is even, so the collector leaves it alone.
  set(coroutine.value(), kFiber, Value(weir::Address::of(fiber).bits()));

  runtime_.call().callee = get(coroutine.value(), kThunk);
  runtime_.call().count = 0;
  set(coroutine.value(), kThunk, kFalse);
  return *fiber;
}

StackPool::Memory Coroutines::take_memory() {
  if (const StackPool::Memory memory = pool_.take(); !memory.empty()) return memory;
  runtime_.heap().collect();  // releases the stacks that have died
  if (const StackPool::Memory memory = pool_.take(); !memory.empty()) return memory;
  runtime_.call().node->fail(pool_.is_exhausted()
                                 ? "resume: too many coroutines; --heap raises the limit"
                                 : "resume: the system refused a stack; --stack lowers its size");
}

// Weir would count all of a stack's memory as external bytes, though few pages are ever touched,
// and so collect after every few coroutines. The count only grows, since touched pages stay.
void Coroutines::count_memory(Value coroutine, Fiber& fiber) {
  const std::uint64_t size_bytes = std::max(fiber.used_bytes, kUsualStackBytes);
  if (size_bytes <= fiber.counted_bytes) return;
  fiber.counted_bytes = size_bytes;
  runtime_.mutator().set_external_bytes(object_of(get(coroutine, kStackObject)), size_bytes);
}

// The first frame of a coroutine's stack. No exception may leave it.
weir::Stack::Exit Coroutines::run(Fiber& fiber) {
  Value result = kUnspecified;
  try {
    result = evaluator_.complete_call();
  } catch (Failure& failure) {
    failure.frames.push_back(nullptr);
    error_ = std::current_exception();
  } catch (...) {
    error_ = std::current_exception();
  }
  fiber.is_finished = true;
  hand_over(*fiber.resumer);
  return {*fiber.resumer->stack, result.bits()};
}

// ---- Switching

// Gives the value of the switch that comes back. Nothing collects on the way, so it needs no root.
Value Coroutines::switch_to(Fiber& next, Value value) {
  Fiber& self = *current_;
  hand_over(next);
  const Value result(weir::transfer(runtime_.mutator(), *next.stack, value.bits()));
  // Not sooner: while this stack was suspended, a concurrent marking may have been reading them.
  values_ = std::exchange(self.values, {});
  return result;
}

void Coroutines::hand_over(Fiber& next) {
  current_->values = std::exchange(values_, {});
  current_ = &next;
  runtime_.set_stack_limit(next.limit);
}

}  // namespace scheme
