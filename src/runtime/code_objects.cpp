#include "src/runtime/code_objects.h"

#include <mutex>
#include <utility>

#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/heap.h"

namespace weir::detail {
namespace {

// What a small function costs beside its instructions and constants: stack maps, unwind data, names
// and bookkeeping.
constexpr std::uint64_t kCodeOverheadBytes = 800;
// An unload takes some microseconds.
constexpr std::uint32_t kUnloadsPerBatch = 16;

void trace_constants(Ref object, SlotVisitor& visitor) {
  OwnedCode::for_each_constant(object, [&](Slot slot) { visitor.visit(slot); });
}

}  // namespace

// ---- Making

// It is defined when first needed, so that a heap without such objects numbers its types as ever.
const Type& CodeObjects::code_type() {
  const std::scoped_lock guard(heap_.lock);
  if (code_type_ == nullptr) {
    lists_.prepare();
    code_type_ = &types_.define_instance(
        {.name = "Code", .fields = {data("code")}, .trace = trace_constants},
        TypeRecord::Role::kCode);
  }
  return *code_type_;
}

Ref CodeObjects::make(Mutator& mutator, std::unique_ptr<CodeHolder> holder, Address start,
                      std::uint32_t size_bytes, ConstantPool& constants) {
  ThreadRecord::of(mutator.thread()).require_running();
  if (!start) refuse("make_code_object: the code is empty");
  if (constants.heap_ != &mutator.heap())
    refuse("make_code_object: the constants belong to another heap");

  // All that can fail comes before anything is taken over. The constants are roots meanwhile.
  unload_all_dead();
  auto code = std::make_unique<OwnedCode>();
  code->start = start;
  code->holder = std::move(holder);
  ConstantTable* const table = constants.table_;
  code->external_bytes =
      size_bytes + kCodeOverheadBytes + (table != nullptr ? table->size_bytes() : 0);
  const Ref object = mutator.allocate(code_type());
  if (!object) return {};
  code->holder->take_code(mutator.heap());
  adopt(ThreadRecord::of(mutator.thread()), object, std::move(code), constants);

  // The slots have come without their post-barrier, and a nearly full heap makes new objects old.
  if (table != nullptr && !heap_.space.is_young(object)) {
    table->for_each(
        [&](Slot slot) { mutator.store_owned(object, slot, mutator.load(slot), kUninitialized); });
  }
  Mutator::publish();
  return object;
}

// In one hold of the lock, so that a fork finds all of it done or none.
void CodeObjects::adopt(ThreadRecord& thread, Ref object, std::unique_ptr<OwnedCode> code,
                        ConstantPool& constants) noexcept {
  const std::scoped_lock guard(heap_.lock);
  code->object = object;
  code->constants.reset(std::exchange(constants.table_, nullptr));
  if (code->constants) heap_.roots.unroot_constants(*code->constants);
  registry_.set_owner(code->start, *code);
  code->publish();
  lists_.add(std::move(code));
  slow_allocation_.note_external_growth(thread);
}

// ---- Unloading

void CodeObjects::unload_batch() {
  // The loader's lock may not be taken under the heap's. Only a callback that allocates in a pause
  // comes here with that held, and its allocation goes on to abort with a message.
  if (heap_.lock.is_held()) return;
  for (std::uint32_t i = 0; i < kUnloadsPerBatch; ++i) {
    std::unique_lock guard(heap_.lock);
    const std::unique_ptr<OwnedCode> code = lists_.take_dead();
    if (!code) return;
    if (code->constants) code->constants->forget_weak_cells(heap_.weak_tables.weak_cells);
    code->constants.reset();
    guard.unlock();

    // This comes first, since a walk may read the holder. Code that the embedder has moved out of
    // its object stays registered.
    registry_.forget_owner(code->start, *code);
    code->holder.reset();
  }
}

void CodeObjects::unload_all_dead() {
  heap_.work_in_batches([this] { return lists_.has_dead(); }, [this] { unload_batch(); });
}

void CodeObjects::unload_everything() {
  {
    const std::scoped_lock guard(heap_.lock);
    lists_.bury_all();
  }
  unload_all_dead();
}

// ---- What weir/code_object.h calls

Ref make_code_owner(Mutator& mutator, std::unique_ptr<CodeHolder> holder, Address start,
                    std::uint32_t size_bytes, ConstantPool& constants) {
  return mutator.heap().runtime().code_objects.make(mutator, std::move(holder), start, size_bytes,
                                                    constants);
}

CodeHolder& code_holder_of(Mutator& mutator, Ref object) {
  ThreadRecord::of(mutator.thread()).require_running();
  if (!mutator.heap().contains(object.address()))
    refuse("code_of: the object is null, or not in this heap");
  const TypeRecord& record = mutator.heap().runtime().model.record(object);
  if (record.role != TypeRecord::Role::kCode || OwnedCode::of(object) == nullptr) {
    refuse("code_of: the object, whose type is ", record.type->name(),
           ", is no result of make_code_object");
  }
  return *OwnedCode::of(object)->holder;
}

}  // namespace weir::detail
