// Handle scopes and shadow frames, in memory that C provides.
#include <bit>
#include <new>

#include "capi/bridge.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

// Both kinds point to themselves while they are open, which shows up a copy or a second end.
struct OpenScope {
  explicit OpenScope(Mutator& mutator) : heap(mutator.heap()), scope(mutator) {}

  const void* volatile self = this;  // volatile, so that clearing it is no dead store
  const Heap& heap;
  HandleScope scope;
};

struct OpenShadowFrame {
  const void* self;
  detail::StackBlock* stack;
  detail::ShadowRecord record;
};

static_assert(sizeof(OpenScope) <= sizeof(weir_scope) &&
              sizeof(OpenShadowFrame) <= sizeof(weir_shadow_frame) &&
              sizeof(Handle) <= sizeof(weir_handle) && std::is_trivially_copyable_v<Handle>);

template <class Open>
Open& opened(void* memory, const char* name) {
  Open& open = *std::launder(static_cast<Open*>(required(memory, name)));
  if (open.self != memory) detail::refuse("the ", name, " is not open, or has been moved");
  return open;
}

weir_handle to_c_handle(Handle handle) {
  weir_handle result{};
  std::memcpy(&result, &handle, sizeof handle);
  return result;
}

Handle handle_of(const weir_handle& handle) {
  if (handle.opaque[0] == 0) detail::refuse("the handle is empty: it is from no weir_hold");
  std::array<std::uint64_t, sizeof(Handle) / 8> words;
  std::memcpy(words.data(), &handle, sizeof words);
  return std::bit_cast<Handle>(words);
}

}  // namespace
}  // namespace weir::capi

void weir_scope_open(weir_thread* thread, weir_scope* scope) {
  infallible(__func__, [&] { new (scope) OpenScope(mutator_of(thread)); });
}

void weir_scope_close(weir_scope* scope) {
  infallible(__func__, [&] {
    auto& open = opened<OpenScope>(scope, "scope");
    open.self = nullptr;
    open.~OpenScope();
  });
}

weir_status weir_hold(weir_scope* scope, weir_value value, weir_handle* handle) {
  return guarded([&] {
    *required(handle, "handle") = {};
    auto& open = opened<OpenScope>(scope, "scope");
    *handle = to_c_handle(open.scope.hold(own_value(open.heap, value, "the handle")));
  });
}

weir_value weir_handle_value(weir_handle handle) {
  return infallible(__func__, [&] { return handle_of(handle).value().bits(); });
}

weir_ref weir_handle_ref(weir_handle handle) {
  return infallible(__func__, [&] { return to_c(handle_of(handle).ref()); });
}

void weir_handle_set(weir_handle handle, weir_value value) {
  infallible(__func__, [&] { handle_of(handle).set(weir::Value(value)); });
}

weir_status weir_escape(weir_scope* scope, weir_handle* handle) {
  return guarded([&] {
    const weir::Handle inner = handle_of(*required(handle, "handle"));
    *handle = to_c_handle(opened<OpenScope>(scope, "scope").scope.escape(inner));
  });
}

void weir_shadow_push(weir_thread* thread, weir_shadow_frame* frame, weir_value* values,
                      size_t count) {
  infallible(__func__, [&] {
    weir::detail::StackBlock* const stack = mutator_of(thread).block().stack;
    std::fill_n(values, count, 0);
    auto* const open = new (frame) OpenShadowFrame{
        frame, stack, {stack->scopes.shadow_top, reinterpret_cast<weir::Value*>(values), count}};
    stack->scopes.shadow_top = &open->record;
  });
}

void weir_shadow_pop(weir_shadow_frame* frame) {
  infallible(__func__, [&] {
    auto& [self, stack, record] = opened<OpenShadowFrame>(frame, "shadow frame");
    if (stack->scopes.shadow_top != &record)
      weir::detail::note_misplaced_end(*stack, "a ShadowFrame");
    stack->scopes.shadow_top = record.previous;
    self = nullptr;
  });
}
