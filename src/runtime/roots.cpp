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

void HandleScope::make_room() {
  detail::StackRecord& stack = detail::StackRecord::of(stack_);
  if (record_.top != stack_.scopes.handle_top) {
    detail::fatal("\"", stack.name(),
                  "\" added a handle to an outer HandleScope while an inner one holds handles");
  }
  if (!stack.handles.open_next_chunk(stack_.scopes)) {
    detail::fatal("\"", stack.name(), "\" has too many handles; a loop lacks its own HandleScope");
  }
  record_.top = stack_.scopes.handle_top;
}

}  // namespace weir
