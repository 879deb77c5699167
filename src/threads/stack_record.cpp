#include "src/threads/stack_record.h"

#include <span>

#include "src/object/slot_walk.h"
#include "weir/detail/message.h"

namespace weir::detail {

void StackRecord::for_each_slot(CodeOwners owners, FunctionRef<void(Part, Slot)> visit) {
  const auto slot_of = [](Value& cell) { return Slot{Address::of(&cell), SlotKind::kValue}; };
  handles.for_each(scopes(), [&](Value& cell) { visit(Part::kHandles, slot_of(cell)); });
  for (const ShadowRecord* frame = scopes().shadow_top; frame != nullptr; frame = frame->previous) {
    for (Value& cell : std::span(frame->values, frame->count))
      visit(Part::kShadowFrames, slot_of(cell));
  }
  for_each_stack_root(*code, frames(), owners, [&](Slot slot) { visit(Part::kFrames, slot); });
  if (!options.trace) return;
  SlotVisitorOf visitor([&](Slot slot) { visit(Part::kTraced, slot); });
  options.trace(visitor);
}

void StackRecord::unwind_to(const Scopes& kept, Address sp) {
  redirects.erase(redirects.begin(), redirects.lower_bound(sp));
  while (running_interrupts.size() > kept.interrupt_depth) running_interrupts.pop_front();
  scopes() = kept;
  // A scope that stays open may have gained handles since.
  const HandleRecord* const open = kept.newest_handles;
  if (open != nullptr && open->top != kept.handle_top) handles.set_top(scopes(), open->top);
}

void StackRecord::clear() {
  unwind_to({}, Span::everything().end);
  block().frame_link = nullptr;
  block().saved_sp = {};
  exceptions = {};
  if (native) native->clear();
  sanitized.forget(memory());
}

void note_misplaced_end(const StackBlock& stack, const char* scope) noexcept {
  const StackRecord& record = StackRecord::of(stack);
  if (!record.is_verified) return;
  fatal(scope, " ended on the stack of \"", record.name(),
        "\" while it was not the newest there: scopes ended out of order, or the thread switched "
        "stacks without weir::switch_to, or longjmp skipped a scope and no UnwindMark::unwind "
        "followed");
}

}  // namespace weir::detail
