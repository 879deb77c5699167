// Roots that belong to no thread. weir/handles.h has those that do, and Heap::add_roots takes slots
// in the embedder's own memory. Roots are read and written with no barrier, by a running mutator
// or while the heap has none, and must be destroyed before their heap.
#pragma once

#include <cstdint>
#include <vector>

#include "weir/handles.h"
#include "weir/ref_codec.h"
#include "weir/value.h"
#include "weir/weak_constant.h"

namespace weir {

class Heap;
namespace detail {
class CodeObjects;
class ConstantTable;
class Runtime;
}  // namespace detail

// One global root. Its slot stays where it is when the Root is moved.
class Root {
 public:
  explicit Root(Heap& heap, Value value = {});
  Root(Heap& heap, Ref object);
  Root(Root&& other) noexcept;
  Root& operator=(Root&& other) noexcept;
  ~Root();

  Value value() const { return *cell_; }
  Ref ref() const { return codec_->unbox(*cell_); }  // null if the value is no reference
  void set(Value value) { *cell_ = value; }
  void set(Ref object) { *cell_ = codec_->box(object); }  // as Handle::set
  operator Handle() const { return {cell_, *codec_}; }
  // For Emitter::load_root.
  Slot slot() const { return {Address::of(cell_), SlotKind::kValue}; }

 private:
  detail::Runtime* runtime_;
  const RefCodec* codec_;
  Value* cell_;
};

// The objects that a block of code refers to. The code loads them with Emitter::load_root, so it
// needs no patching when they move. They are roots from add() on; Code::attach takes the pool over,
// and drops it when the code is unloaded. make_code_object makes them slots of an object instead.
class ConstantPool {
 public:
  explicit ConstantPool(Heap& heap) : heap_(&heap) {}
  ConstantPool(ConstantPool&& other) noexcept;
  ConstantPool& operator=(ConstantPool&& other) noexcept;
  ~ConstantPool();

  // A slot of SlotKind::kValue, at an address that never changes.
  Slot add(Value value);
  Slot add(Ref object);
  // A constant that does not keep its object alive. Mutator::store_weak changes it. Throws an Error
  // for an object that is not in this heap.
  WeakConstant add_weak(Value value = {});
  WeakConstant add_weak(Ref object);

 private:
  friend class Heap;
  friend class detail::CodeObjects;
  detail::ConstantTable& table();

  Heap* heap_;
  detail::ConstantTable* table_ = nullptr;  // owned, and null while there are no constants
};

}  // namespace weir
