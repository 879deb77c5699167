// Stacks, switches between them, and unwind marks.
#include <memory>
#include <new>
#include <type_traits>

#include "capi/bridge.h"
#include "weir/stack.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

StackOptions stack_options(const weir_stack_options& given) {
  if ((given.memory == nullptr) != (given.size_bytes == 0))
    detail::refuse("options->memory and options->size_bytes must be given together");
  StackOptions options{.memory = {static_cast<std::byte*>(given.memory), given.size_bytes}};
  if (given.name != nullptr) options.name = given.name;
  if (given.trace != nullptr) {
    options.trace = [trace = given.trace, context = given.context](SlotVisitor& visitor) {
      trace(context, to_c(visitor));
    };
  }
  if (given.on_release != nullptr) {
    options.on_release = [on_release = given.on_release, context = given.context] {
      on_release(context);
    };
  }
  return options;
}

Stack::Entry stack_entry(weir_entry entry, void* context) {
  if (entry == nullptr) return {};
  return [entry, context](Mutator& mutator, std::uint64_t word) {
    const weir_exit exit = entry(context, to_c(mutator), word);
    if (exit.next == nullptr) detail::fatal("a stack's entry returned, and its `next` is NULL");
    return Stack::Exit{*from_c(exit.next), exit.word};
  };
}

// What a weir_unwind_mark holds.
struct StoredMark {
  static constexpr std::uint64_t kSet = 0x6b72'616d'7269'6577;  // "weirmark"

  std::uint64_t state;
  UnwindMark mark;
};
static_assert(sizeof(StoredMark) <= sizeof(weir_unwind_mark) &&
              alignof(StoredMark) <= alignof(weir_unwind_mark) &&
              std::is_trivially_copyable_v<StoredMark>);

}  // namespace
}  // namespace weir::capi

weir_status weir_stack_new(weir_thread* thread, const weir_stack_options* options,
                           weir_stack** stack) {
  return guarded_wait([&] {
    weir_stack*& result = output(stack, "stack");
    std::unique_ptr<weir::Stack> made = weir::make_stack(
        mutator_of(required(thread, "thread")),
        stack_options(options != nullptr ? current(options, "options") : weir_stack_options{}));
    if (!made) return report(WEIR_EXHAUSTED, "the heap is exhausted");
    result = to_c(*made.release());
    return WEIR_OK;
  });
}

void weir_stack_free(weir_stack* stack) {
  const Uncancellable uncancellable;
  const std::unique_ptr<weir::Stack> owned(from_c(stack));
}

weir_status weir_make_stack_object(weir_thread* thread, weir_stack* stack, weir_ref* object) {
  std::unique_ptr<weir::Stack> owned(from_c(stack));
  const weir_status status = guarded([&] {
    weir_ref& result = output(object, "object");
    required(stack, "stack");
    result =
        to_c(weir::make_stack_object(mutator_of(required(thread, "thread")), std::move(owned)));
  });
  std::ignore = owned.release();  // after a failure it is still the caller's
  return status;
}

weir_status weir_stack_of(weir_thread* thread, weir_ref object, weir_stack** stack) {
  return guarded([&] {
    weir_stack*& result = output(stack, "stack");
    result = to_c(weir::stack_of(mutator_of(required(thread, "thread")), from_c(object)));
  });
}

const char* weir_stack_name(const weir_stack* stack) { return from_c(stack)->name().c_str(); }

weir_stack* weir_current_stack(weir_thread* thread) {
  return to_c(weir::Stack::current(mutator_of(thread)));
}

weir_stack* weir_own_stack(weir_thread* thread) {
  return to_c(weir::Stack::own(mutator_of(thread)));
}

weir_thread* weir_stack_thread(const weir_stack* stack) {
  const weir::Stack& known = *from_c(stack);
  return known.is_running() ? to_c(known.mutator()) : nullptr;
}

weir_status weir_stack_touch(weir_thread* thread, weir_stack* stack) {
  return guarded(
      [&] { from_c(required(stack, "stack"))->touch(mutator_of(required(thread, "thread"))); });
}

weir_status weir_stack_restart(weir_thread* thread, weir_stack* stack, weir_entry entry,
                               void* context) {
  return guarded([&] {
    from_c(required(stack, "stack"))
        ->restart(mutator_of(required(thread, "thread")), stack_entry(entry, context));
  });
}

weir_status weir_switch_to(weir_thread* thread, weir_stack* next) {
  return guarded([&] {
    weir::switch_to(mutator_of(required(thread, "thread")), *from_c(required(next, "next")));
  });
}

weir_status weir_transfer(weir_thread* thread, weir_stack* next, uint64_t word, uint64_t* result) {
  return guarded([&] {
    const std::uint64_t given = weir::transfer(mutator_of(required(thread, "thread")),
                                               *from_c(required(next, "next")), word);
    if (result != nullptr) *result = given;
  });
}

void weir_set_unwind_mark(weir_thread* thread, weir_unwind_mark* mark) {
  new (mark) StoredMark{StoredMark::kSet, weir::UnwindMark(mutator_of(thread))};
}

weir_status weir_unwind(const weir_unwind_mark* mark) {
  return guarded([&] {
    const auto& stored = *reinterpret_cast<const StoredMark*>(required(mark, "mark"));
    if (stored.state != StoredMark::kSet)
      weir::detail::refuse("the mark was not set by weir_set_unwind_mark, or has been overwritten");
    stored.mark.unwind();
  });
}
