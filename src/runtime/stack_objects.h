// Makes stacks and their objects, and releases those that have died.
#pragma once

#include <memory>

#include "src/gc/heap_parts.h"
#include "weir/stack.h"

namespace weir::detail {

// A pause only finds a stack dead. Its release runs the embedder's code, so it is left to threads
// that hold no lock of the heap.
class StackObjects {
 public:
  StackObjects(const HeapParts& heap, TypeTable& types, const CodeRegistry& code)
      : heap_(heap), types_(types), code_(code), stacks_(heap.weak_tables.stacks) {}

  // Fills in what a thread's own stack and a made one have alike.
  void set_up(StackRecord& stack, Heap& heap, std::unique_ptr<NativeStack> native) const;

  // See weir/stack.h.
  std::unique_ptr<Stack> make(Mutator& mutator, StackOptions options);
  Ref give_to_object(Mutator& mutator, StackRecord& stack);
  void destroy(StackRecord& stack) noexcept;

  // A few, for about as long as a pause may have to wait. It is no safepoint.
  void release_some_dead() {
    if (stacks_.has_dead()) [[unlikely]]
      release_batch();
  }
  // A safepoint, if the caller is a running mutator.
  void release_all_dead();
  // For the end of the heap, which has no threads left.
  void release_everything();

 private:
  const Type& stack_type();
  void release_batch();

  HeapParts heap_;
  TypeTable& types_;
  const CodeRegistry& code_;
  Stacks& stacks_;
  const Type* stack_type_ = nullptr;  // under the heap's lock
};

}  // namespace weir::detail
