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

ConstantPool::ConstantPool(ConstantPool&& other) noexcept
    : heap_(other.heap_), cells_(std::exchange(other.cells_, {})) {}

ConstantPool& ConstantPool::operator=(ConstantPool&& other) noexcept {
  ConstantPool taken(std::move(other));
  std::swap(heap_, taken.heap_);
  std::swap(cells_, taken.cells_);
  return *this;
}

ConstantPool::~ConstantPool() {
  if (cells_.empty()) return;
  const std::scoped_lock guard(heap_->runtime().lock);
  for (Value* cell : cells_) heap_->runtime().roots.constants.give_back(cell);
}

Slot ConstantPool::add(Value value) {
  const std::scoped_lock guard(heap_->runtime().lock);
  if (cells_.size() == cells_.capacity()) cells_.reserve(2 * cells_.size() + 1);
  cells_.push_back(heap_->runtime().roots.constants.take(value));
  return {Address::of(cells_.back()), SlotKind::kValue};
}

Slot ConstantPool::add(Ref object) { return add(heap_->config()->refs.box(object)); }

void HandleScope::make_room() {
  detail::ThreadRecord& thread = detail::ThreadRecord::of(mutator_.thread());
  if (top_ != thread.handle_top) {
    detail::fatal("\"", thread.name,
                  "\" added a handle to an outer HandleScope while an inner one holds handles");
  }
  if (!thread.handles.open_next_chunk(thread)) {
    detail::fatal("\"", thread.name, "\" has too many handles; a loop lacks its own HandleScope");
  }
  top_ = thread.handle_top;
}

}  // namespace weir
