// All that the heap knows of a stack.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "src/base/chain.h"
#include "src/base/function_ref.h"
#include "src/base/root_work.h"
#include "src/code/stack_roots.h"
#include "src/threads/handle_stack.h"
#include "src/threads/native_stack.h"
#include "src/threads/sanitized_stack.h"
#include "weir/stack.h"

namespace weir::detail {

using Interrupts = std::list<Mutator::Interrupt>;

// Runs a callback of the embedder's, and calls `visit` for the slots that pass `filter`.
void for_each_traced_root(const std::function<void(SlotVisitor&)>& trace, const SlotFilter& filter,
                          RootWork& work, FunctionRef<void(Slot)> visit);

// The exceptions that are being handled or thrown: the Itanium ABI's __cxa_eh_globals.
struct Exceptions {
  void* caught = nullptr;
  unsigned int uncaught_count = 0;
};

// While it runs, its thread uses it. While it is suspended, see Stacks.
struct StackRecord : Stack, ChainLink {
  // What messages and dumps call the slots of each kind.
  enum class Part : std::uint8_t { kHandles, kShadowFrames, kFrames, kTraced };

  explicit StackRecord(std::size_t first_handle_cells) : handles(first_handle_cells) {}
  // These hide Stack's, which is for the embedder.
  static void* operator new(std::size_t size_bytes) { return ::operator new(size_bytes); }
  static void operator delete(void* memory) { ::operator delete(memory); }

  static StackRecord& of(Stack& stack) { return static_cast<StackRecord&>(stack); }
  static const StackRecord& of(const Stack& stack) {
    return static_cast<const StackRecord&>(stack);
  }
  static StackRecord& of(StackBlock& block) { return of(*reinterpret_cast<Stack*>(&block)); }
  static const StackRecord& of(const StackBlock& block) {
    return of(*reinterpret_cast<const Stack*>(&block));
  }

  Scopes& scopes() { return block().scopes; }
  Frames frames() const {
    return {is_running() ? block().thread->frame_link : block().frame_link, redirects};
  }
  // Empty if the embedder has not said.
  Span memory() const {
    return {Address::of(options.memory.data()),
            Address::of(options.memory.data()) + options.memory.size()};
  }

  // Calls `visit` for each of its precise slots, which may hold null or a number. The stack stands
  // still. Needs no memory.
  void for_each_slot(CodeOwners owners, FunctionRef<void(Part, Slot)> visit);
  // The same for the owners of its code, and all but its handles that pass `filter`.
  void for_each_lone_slot(const SlotFilter& filter, RootWork& work, FunctionRef<void(Slot)> visit);

  // Ends the scopes that are newer than `kept`, and forgets the redirected frames below `sp`.
  void unwind_to(const Scopes& kept, Address sp);
  // Of a suspended stack: forgets everything on it.
  void clear();

  Heap* heap = nullptr;
  const CodeRegistry* code = nullptr;
  bool is_verified = false;  // HeapOptions::verify
  StackOptions options;
  Entry entry;
  Exceptions exceptions;  // its own, while `transfer` has it suspended
  Address ended_sp;       // where the last switch of an entry saves sp, for nobody

  HandleStack handles;
  Redirects redirects;
  Interrupts running_interrupts;        // newest first, as many as Scopes::interrupt_depth
  std::unique_ptr<NativeStack> native;  // under HeapOptions::conservative_stacks
  SanitizedStack sanitized;

  // These belong to Stacks. A thread's own stack has no object.
  Ref object;
  bool is_root = false;
  StackRecord* next_dead = nullptr;
};

}  // namespace weir::detail
