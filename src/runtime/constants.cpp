// ConstantPool, and the writing of weak constants.
#include <memory>
#include <mutex>
#include <utility>

#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir {
namespace {

Ref target_in(const Heap& heap, Value value, std::string_view function) {
  const Ref object = heap.config()->refs.unbox(value);
  if (object && !heap.contains(object.address()))
    detail::refuse(function, ": the object is not in this heap");
  return object;
}

}  // namespace

ConstantPool::ConstantPool(ConstantPool&& other) noexcept
    : heap_(other.heap_), table_(std::exchange(other.table_, nullptr)) {}

ConstantPool& ConstantPool::operator=(ConstantPool&& other) noexcept {
  ConstantPool taken(std::move(other));
  std::swap(heap_, taken.heap_);
  std::swap(table_, taken.table_);
  return *this;
}

ConstantPool::~ConstantPool() {
  if (table_ != nullptr) heap_->runtime().drop_constants(table_);
}

detail::ConstantTable& ConstantPool::table() {
  if (table_ == nullptr) {
    auto table = std::make_unique<detail::ConstantTable>();
    heap_->runtime().roots.root_constants(*table);
    table_ = table.release();
  }
  return *table_;
}

Slot ConstantPool::add(Value value) {
  const std::scoped_lock guard(heap_->runtime().lock);
  return heap_->runtime().roots.add_constant(table(), value);
}

Slot ConstantPool::add(Ref object) { return add(heap_->config()->refs.box(object)); }

WeakConstant ConstantPool::add_weak(Value value) {
  const std::scoped_lock guard(heap_->runtime().lock);
  const Ref object = target_in(*heap_, value, "add_weak");
  detail::WeakCells& cells = heap_->runtime().weak_tables.weak_cells;
  detail::WeakCell& cell = table().add_weak(cells);
  cells.make_ready_for(cell, object);
  cell.value = value;
  return cell.constant();
}

WeakConstant ConstantPool::add_weak(Ref object) {
  return add_weak(heap_->config()->refs.box(object));
}

void Mutator::store_weak(WeakConstant constant, Value value) const {
  detail::ThreadRecord::of(thread()).require_running();
  if (!constant.cell()) detail::refuse("store_weak: the constant is no result of add_weak");
  const Ref object = target_in(heap_, value, "store_weak");
  detail::WeakCells& cells = heap_.runtime().weak_tables.weak_cells;
  // A fork must not find the cell listed for its new object while it holds the old one.
  std::unique_lock guard(heap_.runtime().lock, std::defer_lock);
  if (detail::WeakCell& cell = detail::WeakCell::of(constant); !cells.is_ready_for(cell, object)) {
    guard.lock();
    cells.make_ready_for(cell, object);
  }
  detail::atomic_write<std::uint64_t, __ATOMIC_RELEASE>(constant.cell(), value.bits());
}

}  // namespace weir
