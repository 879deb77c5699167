#include "src/threads/stack_record.h"

#include <span>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

[[gnu::flatten]] void for_each_shadow_slot(const ShadowRecord* frame, SlotFilter filter,
                                           RootWork& work, FunctionRef<void(Slot)> visit) {
  std::uint64_t count = 0;
  for (; frame != nullptr; frame = frame->previous) {
    __builtin_prefetch((Address::of(frame) + kStackAheadBytes).as<void>());
    count += frame->count;
    for (Value& cell : std::span(frame->values, frame->count)) {
      const Slot slot{Address::of(&cell), SlotKind::kValue};
      if (filter.passes(slot)) visit(slot);
    }
  }
  work.lone_slots += count;
}

}  // namespace

void for_each_traced_root(const std::function<void(SlotVisitor&)>& trace, const SlotFilter& filter,
                          RootWork& work, FunctionRef<void(Slot)> visit) {
  struct Visitor final : SlotVisitor {
    Visitor(const SlotFilter& wanted, FunctionRef<void(Slot)> next) : filter(wanted), pass(next) {}
    [[gnu::flatten]] void visit(Slot slot) override {
      ++count;
      if (filter.passes(slot)) pass(slot);
    }

    SlotFilter filter;
    FunctionRef<void(Slot)> pass;
    std::uint64_t count = 0;
  };
  Visitor visitor(filter, visit);
  trace(visitor);
  work.lone_slots += visitor.count;
}

void StackRecord::for_each_slot(CodeOwners owners, FunctionRef<void(Part, Slot)> visit) {
  const auto visit_as = [visit](Part part) { return [=](Slot slot) { visit(part, slot); }; };
  handles.for_each_run(scopes(), [&](std::span<Value> cells) {
    for (Value& cell : cells) visit(Part::kHandles, {Address::of(&cell), SlotKind::kValue});
  });
  RootWork work;
  for_each_shadow_slot(scopes().shadow_top, kEverySlot, work, visit_as(Part::kShadowFrames));
  for_each_stack_root(*code, frames(), owners, kEverySlot, visit_as(Part::kFrames));
  if (options.trace) for_each_traced_root(options.trace, kEverySlot, work, visit_as(Part::kTraced));
}

void StackRecord::for_each_lone_slot(const SlotFilter& filter, RootWork& work,
                                     FunctionRef<void(Slot)> visit) {
  for_each_shadow_slot(scopes().shadow_top, filter, work, visit);
  const FrameCounts counts =
      for_each_stack_root(*code, frames(), CodeOwners::kShown, filter, visit);
  work.frames += counts.frames;
  work.site_lookups += counts.lookups;
  if (options.trace) for_each_traced_root(options.trace, filter, work, visit);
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
