#include "src/roots/stacks.h"

#include <thread>

namespace weir::detail {
namespace {

constexpr std::uint64_t kBeingScanned = ~std::uint64_t{0};

}  // namespace

// ---- StackObject

void StackObject::for_each_slot(CodeOwners owners, FunctionRef<void(Slot)> visit) const {
  StackRecord* const stack = record().load(std::memory_order_relaxed);
  if (stack == nullptr || stack->is_running()) return;
  stack->for_each_slot(owners, [&](StackRecord::Part, Slot slot) { visit(slot); });
  if (!stack->native) return;
  for (Ref& object : stack->native->held()) visit({Address::of(&object), SlotKind::kRaw});
}

void StackObject::scan_once(std::uint64_t number, FunctionRef<void()> scan) const {
  std::uint64_t seen = marking().load();
  if (seen >= number || !marking().compare_exchange_strong(seen, kBeingScanned)) return;
  scan();
  marking().store(number);
}

bool StackObject::claim(std::uint64_t number) const {
  for (;; std::this_thread::yield()) {
    std::uint64_t seen = marking().load();
    if (seen == number) return false;
    if (seen != kBeingScanned && marking().compare_exchange_strong(seen, number)) return true;
  }
}

// ---- Coming and going

void Stacks::add(std::unique_ptr<StackRecord>& stack, Ref object) {
  live_.prepare();
  if (stack->native) recent_captures_.reserve();
  has_captures_ = stack->native != nullptr;
  stack->object = object;
  StackObject(object).marking().store(marking_number_);
  StackObject(object).record().store(stack.get());
  live_.add(*stack.release(), home_of(space_, object));
}

std::unique_ptr<StackRecord> Stacks::remove(StackRecord& stack) noexcept {
  withhold(stack);
  StackObject(stack.object).record().store(nullptr);
  forget_capture(stack);
  live_.remove(stack);
  return std::unique_ptr<StackRecord>(&stack);
}

void Stacks::note_capture(NativeStack& native) noexcept {
  if (!std::exchange(native.is_recent, true)) recent_captures_.push_back(native);
}

void Stacks::forget_capture(StackRecord& stack) noexcept {
  if (!stack.native) return;
  if (stack.native->is_recent) recent_captures_.remove(*stack.native);
  recent_captures_.unreserve();
}

void Stacks::sift_recent_captures(FunctionRef<bool(NativeStack&)> visit) {
  for (std::size_t i = recent_captures_.size(); i-- > 0;) {
    NativeStack& native = recent_captures_[i];
    native.is_recent = visit(native);
    if (!native.is_recent) recent_captures_.remove(native);
  }
}

void Stacks::sweep(Extent extent, const WeakSweep& fates) {
  live_.sweep(extent, [&](StackRecord& stack) {
    const Ref survivor = fates.survivor(stack.object);
    if (survivor != stack.object) stack.object = survivor;
    if (!survivor) bury(stack);
    return home_of_survivor(space_, fates, survivor);
  });
}

bool Stacks::scan_roots(std::uint64_t& budget, FunctionRef<void(Ref)> visit) {
  return live_.scan(budget, [&](const StackRecord& stack) {
    if (stack.is_root) visit(stack.object);
  });
}

bool Stacks::prune(std::uint64_t& budget, const WeakSweep& fates) {
  return live_.scan(budget, [&](StackRecord& stack) {
    if (fates.survivor(stack.object)) return;
    live_.remove(stack);
    stack.object = Ref();
    bury(stack);
  });
}

void Stacks::bury_owned() {
  live_.sweep(Extent::kAll, [this](StackRecord& stack) {
    if (stack.is_root) return Home::kYoung;
    bury(stack);
    return Home::kNone;
  });
}

void Stacks::bury(StackRecord& stack) {
  forget_capture(stack);
  stack.next_dead = dead_.load(std::memory_order_relaxed);
  dead_.store(&stack, std::memory_order_relaxed);
}

std::unique_ptr<StackRecord> Stacks::take_dead() {
  std::unique_ptr<StackRecord> stack(dead_.load(std::memory_order_relaxed));
  if (!stack) return nullptr;
  dead_.store(stack->next_dead, std::memory_order_relaxed);
  return stack;
}

// ---- The barriers

void Stacks::touch(ThreadRecord& thread, StackRecord& stack) {
  if (!stack.object) return;
  const StackObject object(stack.object);
  if (thread.satb_active != 0 && object.claim(marking_number_)) {
    object.for_each_slot(CodeOwners::kShown, [&](Slot slot) { thread.mutator->load_weak(slot); });
  }
  object.is_settled().store(false, std::memory_order_relaxed);
  if (!space_.is_young(stack.object)) space_.cards().dirty(stack.object.address());
}

// What only this stack held is garbage, since nobody has read it since the marking began.
void Stacks::withhold(const StackRecord& stack) const {
  StackObject(stack.object).claim(marking_number_);
}

std::uint64_t Stacks::begin_marking(Pause& pause) {
  ++marking_number_;
  for (ThreadRecord& thread : pause.threads()) {
    if (const Ref object = thread.current_stack().object)
      StackObject(object).marking().store(marking_number_);
  }
  return marking_number_;
}

}  // namespace weir::detail
