#include "weir/roots.h"

#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir {

Root::Root(Heap& heap, Value value) : runtime_(&heap.runtime()), codec_(&runtime_->model.codec()) {
  const std::scoped_lock guard(runtime_->lock);
  cell_ = runtime_->roots.globals.take(value);
}

Root::Root(Heap& heap, Ref object) : Root(heap, heap.config()->refs.box(object)) {}

Root::Root(Root&& other) noexcept
    : runtime_(other.runtime_), codec_(other.codec_), cell_(std::exchange(other.cell_, nullptr)) {}

Root& Root::operator=(Root&& other) noexcept {
  Root taken(std::move(other));
  std::swap(runtime_, taken.runtime_);
  std::swap(codec_, taken.codec_);
  std::swap(cell_, taken.cell_);
  return *this;
}

Root::~Root() {
  if (cell_ == nullptr) return;
  const std::scoped_lock guard(runtime_->lock);
  runtime_->roots.globals.give_back(cell_);
}

void Handle::fail_stale() {
  detail::fatal(
      "a Handle was used after its HandleScope had ended; return one with HandleScope::escape");
}

Handle HandleScope::hold_slowly(Value value) {
  detail::StackRecord& stack = detail::StackRecord::of(stack_);
  if (record_.top != stack_.scopes.handle_top) {
    detail::fatal("\"", stack.name(),
                  "\" added a handle to an outer HandleScope while an inner one holds handles");
  }
  Value* const cell = stack.handles.push(stack_.scopes, value);
  if (cell == nullptr)
    detail::fatal("\"", stack.name(), "\" has too many handles; a loop lacks its own HandleScope");
  record_.top = stack_.scopes.handle_top;
  return {cell, *stack_.codec, stack.handles.stamp_of(cell)};
}

Handle HandleScope::escape(Handle result) {
  detail::Scopes& scopes = stack_.scopes;
  if (record_.previous == nullptr) detail::refuse("escape: no HandleScope is around this one");
  if (scopes.newest_handles != &record_) detail::refuse("escape: an inner HandleScope is open");
  if (record_.top != scopes.handle_top)
    detail::refuse("escape: an outer HandleScope has gained a handle since this one began");
  const Value value = result.value();
  scopes.handle_top = record_.top = base_;
  scopes.handle_end = end_;
  const Handle escaped = hold(value);
  base_ = record_.previous->top = record_.top;
  end_ = scopes.handle_end;
  return escaped;
}

}  // namespace weir
