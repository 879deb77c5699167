// Makes the objects that own code, and unloads the code of those that have died.
#pragma once

#include <cstdint>
#include <memory>

#include "src/code/code_registry.h"
#include "src/gc/heap_parts.h"
#include "src/runtime/slow_allocation.h"
#include "weir/detail/code_holder.h"

namespace weir::detail {

// A pause only finds code dead. Unloading takes system calls and the loader's locks, so it is left
// to threads that hold no lock of the heap.
class CodeObjects {
 public:
  CodeObjects(const HeapParts& heap, TypeTable& types, CodeRegistry& registry,
              SlowAllocation& slow_allocation)
      : heap_(heap),
        types_(types),
        registry_(registry),
        slow_allocation_(slow_allocation),
        lists_(heap.weak_tables.owned_code) {}

  // See make_code_object.
  Ref make(Mutator& mutator, std::unique_ptr<CodeHolder> holder, Address start,
           std::uint32_t size_bytes, ConstantPool& constants);

  // Unloads a few, for about as long as a pause may have to wait. It is no safepoint.
  void unload_some_dead() {
    if (lists_.has_dead()) [[unlikely]]
      unload_batch();
  }
  // A safepoint, if the caller is a running mutator.
  void unload_all_dead();
  // For the end of the heap, which has no threads left.
  void unload_everything();

 private:
  const Type& code_type();
  void adopt(ThreadRecord& thread, Ref object, std::unique_ptr<OwnedCode> code,
             ConstantPool& constants) noexcept;
  void unload_batch();

  HeapParts heap_;
  TypeTable& types_;
  CodeRegistry& registry_;
  SlowAllocation& slow_allocation_;
  OwnedCodeLists& lists_;
  const Type* code_type_ = nullptr;  // under the heap's lock
};

}  // namespace weir::detail
