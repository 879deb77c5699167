#include "escapes.h"

#include <utility>

#include "evaluator.h"
#include "primitives.h"
#include "weir/stack_frame.h"

namespace scheme {
namespace {

// What a continuation captures.
enum Number : std::uint8_t { kFiberNumber, kExtentNumber, kNumberCount };

std::uint64_t number_in(Runtime& runtime, Value continuation, Number which) {
  return payload_of(runtime.mutator().load(runtime.captured(continuation, which)));
}

[[noreturn]] void land(weir::Mutator& mutator, Extent& extent, Value value) {
  if (!extent.stub_sp) {
    extent.jump_value = value;
    std::longjmp(extent.jump, 1);
  }
  weir::StackFrame frame = weir::StackFrame::newest(mutator).value();
  while (frame.sp() != extent.stub_sp) frame = frame.caller().value();
  frame.land(value.bits());
}

}  // namespace

Escapes::Escapes(Evaluator& evaluator, std::vector<Value>& values)
    : evaluator_(evaluator),
      runtime_(evaluator.runtime()),
      values_(values),
      procedure_{.name = "continuation",
                 .max_arguments = 1,
                 .primitive = invoke,
                 .captures = std::vector<Use>(kNumberCount)} {}

Value Escapes::call_with_escape(Arguments& a) {
  a.procedure(0);
  weir::Mutator& mutator = runtime_.mutator();
  Fiber& fiber = evaluator_.coroutines().current();
  Extent extent{++extent_count_, fiber.newest_extent};
  const Value continuation = runtime_.make_closure(procedure_);
  mutator.store(runtime_.captured(continuation, kFiberNumber), fixnum(fiber.number), weir::kFresh);
  mutator.store(runtime_.captured(continuation, kExtentNumber), fixnum(extent.number),
                weir::kFresh);

  // (call/ec f) becomes (f continuation).
  Call& call = runtime_.call();
  call.callee = std::exchange(call.arguments[0], continuation);

  const std::size_t value_count = values_.size();
  fiber.newest_extent = &extent;
  const Value result =
      stub ? mutator.call<Value>(stub, mutator.thread()) : call_under_setjmp(extent);
  fiber.newest_extent = extent.older;
  values_.resize(value_count);
  return result;
}

Value Escapes::call_from_stub() {
  Extent& extent = *evaluator_.coroutines().current().newest_extent;
  extent.stub_sp = weir::StackFrame::newest(runtime_.mutator()).value().sp();
  return evaluator_.complete_call();
}

Value Escapes::call_under_setjmp(Extent& extent) {
  const weir::UnwindMark mark(runtime_.mutator());
  if (setjmp(extent.jump) == 0) return evaluator_.complete_call();
  mark.unwind();
  return extent.jump_value;
}

// The call of a continuation.
Value Escapes::invoke(Arguments& a) {
  const Value continuation = a.runtime.call().callee;
  const Fiber& fiber = a.evaluator.coroutines().current();
  if (number_in(a.runtime, continuation, kFiberNumber) != fiber.number) {
    a.fail("it belongs to another coroutine");
  }
  const std::uint64_t number = number_in(a.runtime, continuation, kExtentNumber);
  for (Extent* extent = fiber.newest_extent; extent != nullptr; extent = extent->older) {
    if (extent->number == number) land(a.runtime.mutator(), *extent, a.optional(0));
  }
  a.fail("it has expired, since its call/ec has returned");
}

}  // namespace scheme
