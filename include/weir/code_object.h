// Code that belongs to an object, and is unloaded when that dies. Link both weir::heap and an
// assembler's library.
#pragma once

#include <memory>
#include <utility>

#include "weir/code.h"
#include "weir/detail/code_holder.h"
#include "weir/heap.h"

namespace weir {

namespace detail {

class LoadedCodeHolder final : public CodeHolder {
 public:
  explicit LoadedCodeHolder(Code& source) : code_(&source) {}

  void take_code(Heap& heap) override {
    code_->attach(heap);
    taken_ = std::move(*code_);
    code_ = &taken_;
  }
  bool holds(Address start) const override { return code_->start() == start; }
  Code& code() const { return *code_; }

 private:
  Code* code_;
  Code taken_;
};

}  // namespace detail

// Attaches `code`, which is not attached yet, and gives it to a new object of the type "Code". The
// code stays loaded while that object is reachable or a frame runs the code; its address alone
// keeps nothing alive. The constants stop being roots and become the object's slots, so they may
// refer back to it. From then on, write them with store_owned(object, slot, value).
//
// Enter the code only while its object is reachable. If the object comes from a weak table or a
// weak constant, first call keep_alive on it, or read it with load_weak_constant: a marking that
// began while it was unreachable would unload the code under its frame. Only the frames that a
// stack walk sees keep code alive: those that stand at a call with a stack map.
//
// May collect, and unloads code that has died. Gives null if the heap is exhausted. Throws an Error
// if Code::attach would, or if the constants are another heap's. In all these cases, and after
// std::bad_alloc, `code` and `constants` are as they were.
//
// The object's external bytes are an estimate of all that it owns; set_external_bytes replaces
// that. The object cannot be cloned: clone throws an Error.
inline Ref make_code_object(Mutator& mutator, Code&& code, ConstantPool&& constants) {
  return detail::make_code_owner(mutator, std::make_unique<detail::LoadedCodeHolder>(code),
                                 code.start(), code.info().size_bytes, constants);
}
inline Ref make_code_object(Mutator& mutator, Code&& code) {
  return make_code_object(mutator, std::move(code), ConstantPool(mutator.heap()));
}

// The code of a result of make_code_object, to find its entries or patch it. The reference lasts as
// long as the object lives. Does not collect. Throws an Error for any other object.
inline Code& code_of(Mutator& mutator, Ref object) {
  return static_cast<detail::LoadedCodeHolder&>(detail::code_holder_of(mutator, object)).code();
}

}  // namespace weir
