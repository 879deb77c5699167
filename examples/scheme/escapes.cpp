#include "escapes.h"

#include <utility>

#include "evaluator.h"
#include "primitives.h"

namespace scheme {
namespace {

// Looks in `fiber`, and then in its resumers.
Extent* find_extent(const Fiber* fiber, std::uint64_t number) {
  for (; fiber != nullptr; fiber = fiber->resumer) {
    for (Extent* extent = fiber->newest_extent; extent != nullptr; extent = extent->older) {
      if (extent->number == number) return extent;
    }
  }
  return nullptr;
}

}  // namespace

void Extent::land(Value value) {
  if (pad_frame) pad_frame->land(value.bits());
  jump_value = value;
  std::longjmp(jump, 1);
}

Escapes::Escapes(Evaluator& evaluator, std::vector<Value>& values)
    : evaluator_(evaluator),
      runtime_(evaluator.runtime()),
      values_(values),
      procedure_{.name = "continuation",
                 .max_arguments = 1,
                 .primitive = invoke,
                 .captures = std::vector<Use>(1)} {}

Value Escapes::call_with_escape(Arguments& a) {
  a.procedure(0);
  weir::Mutator& mutator = runtime_.mutator();
  Fiber& fiber = evaluator_.coroutines().current();
  Extent extent{++extent_count_, &fiber, fiber.newest_extent};
  const Value continuation = runtime_.make_closure(procedure_);
  mutator.store(runtime_.captured(continuation, 0), fixnum(extent.number), weir::kFresh);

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
  extent.pad_frame = weir::StackFrame::newest(runtime_.mutator());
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
  Coroutines& coroutines = a.evaluator.coroutines();
  const Value number = a.runtime.mutator().load(a.runtime.captured(a.runtime.call().callee, 0));
  Extent* const extent = find_extent(&coroutines.current(), payload_of(number));
  if (extent == nullptr) a.fail("its call/ec has returned, or is in a suspended coroutine");
  coroutines.escape(*extent, a.optional(0));
}

}  // namespace scheme
