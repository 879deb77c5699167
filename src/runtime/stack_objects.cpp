#include "src/runtime/stack_objects.h"

#include <mutex>
#include <utility>

#include "src/runtime/runtime.h"
#include "src/runtime/switches.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir {
namespace detail {
namespace {

// A program may have very many stacks, most with few handles.
constexpr std::size_t kFirstHandleCells = 16;
// A release may unmap memory, which takes some microseconds.
constexpr std::uint32_t kReleasesPerBatch = 16;

void trace_stack(Ref object, SlotVisitor& visitor) {
  StackObject(object).for_each_slot(CodeOwners::kShown, [&](Slot slot) { visitor.visit(slot); });
}

void release(std::unique_ptr<StackRecord> stack) noexcept {
  stack->clear();
  if (stack->options.on_release) stack->options.on_release();
}

}  // namespace

// ---- Making

// It is defined when first needed, so that a heap without such objects numbers its types as ever.
const Type& StackObjects::stack_type() {
  const std::scoped_lock guard(heap_.lock);
  if (stack_type_ == nullptr) {
    stack_type_ = &types_.define_instance(
        {.name = "Stack", .fields = StackObject::fields(), .trace = trace_stack},
        TypeRecord::Role::kStack);
  }
  return *stack_type_;
}

void StackObjects::set_up(StackRecord& stack, Heap& heap,
                          std::unique_ptr<NativeStack> native) const {
  stack.heap = &heap;
  stack.code = &code_;
  stack.is_verified = heap_.options.verify;
  if (stack.is_verified) stack.handles.use_stamps();
  stack.block().codec = &heap_.model.codec();
  stack.block().transfer = transfer_entry();
  stack.native = std::move(native);
  if (stack.native) stack.native->name = stack.options.name;
}

std::unique_ptr<Stack> StackObjects::make(Mutator& mutator, StackOptions options) {
  ThreadRecord& thread = ThreadRecord::of(mutator.thread());
  thread.require_running();
  if (heap_.options.conservative_stacks && options.memory.empty())
    refuse("make_stack: conservative_stacks needs StackOptions::memory");

  auto stack = std::make_unique<StackRecord>(kFirstHandleCells);
  stack->options = std::move(options);
  stack->block().key = SwitchKey::kCold;
  stack->is_root = true;
  set_up(*stack, mutator.heap(),
         heap_.options.conservative_stacks
             ? std::make_unique<NativeStack>(heap_.roots.ambiguous.words(), code_, stack->memory())
             : nullptr);

  release_all_dead();
  const Ref object = mutator.allocate(stack_type());
  if (!object) return nullptr;
  StackRecord& made = *stack;
  {
    const std::scoped_lock guard(heap_.lock);
    stacks_.add(stack, object);
  }
  stacks_.touch(thread, made);
  return std::unique_ptr<Stack>(&made);
}

// The object is a root until now, but a marking in progress may not have come to it yet.
Ref StackObjects::give_to_object(Mutator& mutator, StackRecord& stack) {
  if (!stack.is_root) {
    refuse("make_stack_object: the stack of \"", stack.name(),
           "\" has an object already, or is a thread's own");
  }
  mutator.set_external_bytes(stack.object, stack.options.memory.size() + sizeof(StackRecord));
  mutator.keep_alive(stack.object);
  const std::scoped_lock guard(heap_.lock);
  stack.is_root = false;
  return stack.object;
}

// ---- Releasing

void StackObjects::destroy(StackRecord& stack) noexcept {
  if (heap_.lock.is_held())
    fatal("the stack of \"", stack.name(),
          "\" was destroyed inside a callback that runs in a pause");
  std::unique_lock guard(heap_.lock);
  if (!stack.is_root) fatal("the stack of \"", stack.name(), "\" is not the embedder's to destroy");
  if (stack.is_running()) fatal("the stack of \"", stack.name(), "\" was destroyed while it ran");
  std::unique_ptr<StackRecord> removed = stacks_.remove(stack);
  guard.unlock();
  release(std::move(removed));
}

void StackObjects::release_batch() {
  // Only a callback that allocates in a pause comes here with the lock, and goes on to abort.
  if (heap_.lock.is_held()) return;
  for (std::uint32_t i = 0; i < kReleasesPerBatch; ++i) {
    std::unique_lock guard(heap_.lock);
    std::unique_ptr<StackRecord> stack = stacks_.take_dead();
    if (!stack) return;
    guard.unlock();
    release(std::move(stack));
  }
}

void StackObjects::release_all_dead() {
  heap_.work_in_batches([this] { return stacks_.has_dead(); }, [this] { release_batch(); });
}

void StackObjects::release_everything() {
  {
    const std::scoped_lock guard(heap_.lock);
    stacks_.bury_owned();
  }
  release_all_dead();
}

}  // namespace detail

using detail::StackRecord;

void Stack::operator delete(Stack* stack, std::destroying_delete_t) noexcept {
  StackRecord& record = StackRecord::of(*stack);
  record.heap->runtime().stack_objects.destroy(record);
}

std::unique_ptr<Stack> make_stack(Mutator& mutator, StackOptions options) {
  return mutator.heap().runtime().stack_objects.make(mutator, std::move(options));
}

Ref make_stack_object(Mutator& mutator, std::unique_ptr<Stack>&& stack) {
  if (!stack || StackRecord::of(*stack).heap != &mutator.heap())
    detail::refuse("make_stack_object: the stack is null, or belongs to another heap");
  const Ref object =
      mutator.heap().runtime().stack_objects.give_to_object(mutator, StackRecord::of(*stack));
  std::ignore = stack.release();
  return object;
}

Stack& stack_of(Mutator& mutator, Ref object) {
  detail::ThreadRecord::of(mutator.thread()).require_running();
  if (!mutator.heap().contains(object.address()))
    detail::refuse("stack_of: the object is null, or not in this heap");
  const detail::TypeRecord& type = mutator.heap().runtime().model.record(object);
  StackRecord* const stack = type.role == detail::TypeRecord::Role::kStack
                                 ? detail::StackObject(object).record().load()
                                 : nullptr;
  if (stack == nullptr) {
    detail::refuse("stack_of: the object, whose type is ", type.type->name(),
                   ", is no result of make_stack_object");
  }
  return *stack;
}

}  // namespace weir
