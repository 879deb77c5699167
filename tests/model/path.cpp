#include "tests/model/path.h"

#include <map>
#include <tuple>
#include <utility>

namespace weir::test {
namespace {

bool takes_length(const Type& type) { return type.is_array() || type.has_tail(); }

class InterpreterPath final : public Path {
 public:
  explicit InterpreterPath(Mutator& mutator) : mutator_(mutator) {}

  Value load(Slot slot) override { return mutator_.load(slot); }
  Value load_weak(Slot slot) override { return mutator_.load_weak(slot); }
  void store(Slot slot, Value value, Facts facts) override { mutator_.store(slot, value, facts); }
  void store_release(Slot slot, Value value) override { mutator_.store_release(slot, value); }
  void store_owned(Ref owner, Slot slot, Value value, Facts facts) override {
    mutator_.store_owned(owner, slot, value, facts);
  }
  Value compare_and_swap(Slot slot, Value expected, Value desired) override {
    return mutator_.compare_and_swap(slot, expected, desired);
  }
  Value exchange(Slot slot, Value value) override { return mutator_.exchange(slot, value); }
  void copy_slots(Slot target, Slot source, std::uint64_t count) override {
    mutator_.copy_slots(target, source, count);
  }
  void fill_slots(Slot target, std::uint64_t count, Value value) override {
    mutator_.fill_slots(target, count, value);
  }

  Value load_tail(Ref object, const TailField& field, std::uint64_t index) override {
    return mutator_.load(object, field[index]);
  }
  void store_tail(Ref object, const TailField& field, std::uint64_t index, Value value,
                  Facts facts) override {
    mutator_.store(object, field[index], value, facts);
  }
  Address element_address(Ref object, const TailField& field, std::uint64_t index) override {
    return Mutator::element_address(object, field, index);
  }

  Ref allocate(const Type& type, std::uint64_t length, Value& carried) override {
    ShadowFrame<1> frame(mutator_);
    frame[0].set(carried);
    const Ref object =
        takes_length(type) ? mutator_.allocate_array(type, length) : mutator_.allocate(type);
    carried = frame[0].value();
    return object;
  }
  Ref clone(Ref object) override { return mutator_.clone(object); }
  void poll() override { mutator_.poll(); }

 private:
  Mutator& mutator_;
};

// Emits each function when it is first needed, so that code is attached while the heap is in use.
class EmittedPath final : public Path {
 public:
  EmittedPath(Mutator& mutator, CodeStyle style) : mutator_(mutator), style_(std::move(style)) {}

  Value load(Slot slot) override { return on_slot(Recipe::kLoad, slot, {}); }
  Value load_weak(Slot slot) override { return on_slot(Recipe::kLoadWeak, slot, {}); }
  void store(Slot slot, Value value, Facts facts) override {
    on_slot(Recipe::kStore, slot, facts, value);
  }
  void store_release(Slot slot, Value value) override {
    on_slot(Recipe::kStoreRelease, slot, {}, value);
  }
  void store_owned(Ref owner, Slot slot, Value value, Facts facts) override {
    stub(Recipe::kStoreOwned, slot.kind, facts).call(mutator_, owner, slot.address, value);
  }
  Value compare_and_swap(Slot slot, Value expected, Value desired) override {
    return on_slot(Recipe::kCompareAndSwap, slot, {}, expected, desired);
  }
  Value exchange(Slot slot, Value value) override {
    return on_slot(Recipe::kExchange, slot, {}, value);
  }
  void copy_slots(Slot target, Slot source, std::uint64_t count) override {
    on_slot(Recipe::kCopySlots, target, {}, source.address, count);
  }
  void fill_slots(Slot target, std::uint64_t count, Value value) override {
    on_slot(Recipe::kFillSlots, target, {}, count, value);
  }

  Value load_tail(Ref object, const TailField& field, std::uint64_t index) override {
    const Facts facts = field.first.is_weak ? kWeakSlot : Facts();
    return tail_stub(Recipe::kLoadTail, field, facts).call<Value>(mutator_, object, index);
  }
  void store_tail(Ref object, const TailField& field, std::uint64_t index, Value value,
                  Facts facts) override {
    tail_stub(Recipe::kStoreTail, field, facts).call(mutator_, object, index, value);
  }
  Address element_address(Ref object, const TailField& field, std::uint64_t index) override {
    return tail_stub(Recipe::kElementAddress, field, {}).call<Address>(mutator_, object, index);
  }

  Ref allocate(const Type& type, std::uint64_t length, Value& carried) override {
    auto found = allocators_.find(&type);
    if (found == allocators_.end()) found = allocators_.emplace(&type, emit_allocator(type)).first;
    return found->second.call<Ref>(mutator_, length, Address::of(&carried));
  }
  Ref clone(Ref object) override { return stub(Recipe::kClone).call<Ref>(mutator_, object); }
  void poll() override { stub(Recipe::kPoll).call(mutator_); }

 private:
  template <class... Arguments>
  Value on_slot(Recipe recipe, Slot slot, Facts facts, Arguments... arguments) {
    return stub(recipe, slot.kind, facts).call<Value>(mutator_, slot.address, arguments...);
  }

  const Function& stub(Recipe recipe, SlotKind kind = SlotKind::kEncoded, Facts facts = {}) {
    return function_of({recipe, 0, kind, facts});
  }

  const Function& tail_stub(Recipe recipe, const TailField& field, Facts facts) {
    return function_of({.recipe = recipe,
                        .offset = field.first.offset,
                        .kind = field.first.kind,
                        .facts = facts,
                        .stride_bytes = field.stride_bytes});
  }

  const Function& function_of(const Stub& stub) {
    const Key key(stub.recipe, stub.kind, stub.facts.bits(), stub.offset, stub.stride_bytes);
    if (const auto found = stubs_.find(key); found != stubs_.end()) return found->second;
    FunctionBuilder host(mutator_.heap(), style_);
    return stubs_.emplace(key, host.callable(stub)).first->second;
  }

  // The carried value waits in a caller-saved register, a callee-saved one or a stack word.
  Function emit_allocator(const Type& type) {
    FunctionBuilder host(mutator_.heap(), style_);
    const auto [length, home, saved, object, unused] = reg::kSaved;
    const Reg carried = type.id() % 3 == 0 ? reg::kScratch[1] : saved;
    const bool on_stack = type.id() % 3 == 1;
    host.begin("allocate");
    host.ops().load(carried, {home});
    if (on_stack) host.ops().store({reg::kSp, 8}, carried);
    const Safepoint at{.live_values = {on_stack ? Location::stack(8) : Location(carried)}};
    if (takes_length(type)) {
      host.gc().allocate_array(object, type, length, at);
    } else {
      host.gc().allocate(object, type, at);
    }
    if (on_stack) host.ops().load(carried, {reg::kSp, 8});
    host.ops().store({home}, carried);
    host.return_value(object);
    return host.end();
  }

  using Key = std::tuple<Recipe, SlotKind, std::uint32_t, std::int32_t, std::uint32_t>;
  Mutator& mutator_;
  CodeStyle style_;
  std::map<Key, Function> stubs_;
  std::map<const Type*, Function> allocators_;
};

}  // namespace

std::unique_ptr<Path> interpreter_path(Mutator& mutator) {
  return std::make_unique<InterpreterPath>(mutator);
}

std::unique_ptr<Path> emitted_path(Mutator& mutator, CodeStyle style) {
  return std::make_unique<EmittedPath>(mutator, std::move(style));
}

}  // namespace weir::test
