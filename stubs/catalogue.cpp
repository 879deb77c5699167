// Recipes as data: their table, and emitting one inline or as a C function.
#include <algorithm>

#include "stubs/recipes.h"
#include "weir/detail/names.h"

namespace weir {
namespace {

using enum Recipe;

// recipe, name, summary, inputs, has a result, may collect, temporaries
constexpr RecipeInfo kRecipes[] = {
    {kLoad, "load", "load a reference field", 1, true, false, 1},
    {kLoadAcquire, "load-acquire", "load a field with acquire order", 1, true, false, 1},
    {kLoadWeak, "load-weak", "load a weak field, and log it while marking", 1, true, false, 2},
    {kLoadElement, "load-element", "load an array element", 2, true, false, 1},
    {kStore, "store", "store a value to a field", 2, false, false, 2},
    {kStoreRelease, "store-release", "store to a field with release order", 2, false, false, 2},
    {kStoreElement, "store-element", "store to an array element", 3, false, false, 2},
    {kStoreOwned, "store-owned", "store to a slot of a trace callback", 3, false, false, 2},
    {kCompareAndSwap, "cas", "compare and swap a field", 3, true, false, 2},
    {kExchange, "exchange", "exchange a field", 2, true, false, 2},
    {kCopySlots, "copy", "copy slots, which may overlap", 3, false, false, 4},
    {kFillSlots, "fill", "fill slots with one value", 3, false, false, 4},
    {kAllocate, "alloc", "allocate an instance", 0, true, true, 2},
    {kAllocateArray, "alloc-array", "allocate an array of a variable length", 1, true, true, 2},
    {kAllocateFixedArray, "alloc-fixed-array", "allocate an array of a constant length", 0, true,
     true, 2},
    {kClone, "clone", "copy an object", 1, true, true, 3},
    {kObjectSize, "size", "an object's size, from its layout helper", 1, true, false, 2},
    {kLoadType, "type", "an object's descriptor", 1, true, false, 1},
    {kIsSubtype, "subtype", "whether one type is a subtype of another", 2, true, false, 2},
    {kIsInstance, "instance-of", "whether an object is of a constant type", 1, true, false, 4},
    {kCanStore, "store-check", "whether a value fits an array's element type", 2, true, false, 4},
    {kBox, "box", "make a value of an object's address", 1, true, false, 1},
    {kUnbox, "unbox", "an object's address, from a reference", 1, true, false, 1},
    {kIsRef, "is-ref", "whether a value is a reference", 1, true, false, 1},
    {kPoll, "poll", "stop if another thread wants to collect", 0, false, true, 0},
    {kLoadWeakConstant, "load-weak-constant", "load a weak constant, and log it while marking", 0,
     true, false, 2},
    {kIsCached, "is-cached", "whether a weak constant holds a value that is not 0", 1, true, false,
     1},
    {kArrayLength, "length", "the length of an array or a tail", 1, true, false, 1},
    {kLoadRoot, "load-root", "load a root at a fixed address", 0, true, false, 1},
    {kStoreRoot, "store-root", "store to a root at a fixed address", 1, false, false, 3},
    {kLoadFixedElement, "load-fixed-element", "load an array element of a constant index", 1, true,
     false, 1},
    {kStoreFixedElement, "store-fixed-element", "store to an array element of a constant index", 2,
     false, false, 2},
    {kLoadTail, "load-tail", "load a field of an element of a tail", 2, true, false, 2},
    {kStoreTail, "store-tail", "store to a field of an element of a tail", 3, false, false, 3},
    {kElementAddress, "element-address", "the address of a field of an element of a tail", 2, true,
     false, 1},
};

// result = whether `branch_unless` falls through
void materialize(detail::Builder& b, Reg result, std::span<const Reg> inputs,
                 const auto& branch_unless) {
  b.check_result(result, {inputs.front(), inputs.back()});
  const Label done = b.new_label();
  b.move(result, 0);
  branch_unless(done);
  b.move(result, 1);
  b.bind(done);
}

// Lets a failed allocation fall through with its null.
void tolerate_failure(detail::Builder& b, Safepoint at, const auto& allocate) {
  if (at.on_failure.is_valid()) return allocate(at);
  at.on_failure = b.new_label();
  allocate(at);
  b.bind(at.on_failure);
}

SlotAt element_of(const detail::Builder& b, const Stub& stub, Reg array, Reg index) {
  return {{array, stub.offset, index, b.codec(stub.kind).slot_shift()}, stub.kind};
}

void dispatch(Emitter& e, const Stub& stub, Reg result, std::span<const Reg> in,
              const Safepoint& at) {
  detail::Builder& b = e.builder();
  const auto field = [&] { return SlotAt{{in[0], stub.offset}, stub.kind}; };
  const auto pointee = [&](std::size_t i) { return SlotAt{{in[i]}, stub.kind}; };
  const auto element = [&] { return element_of(b, stub, in[0], in[1]); };
  const auto fixed_element = [&] {
    return detail::at_constant_index(element_of(b, stub, in[0], {}), stub.index);
  };
  const TailField tail{
      {.offset = stub.offset, .kind = stub.kind, .is_weak = stub.facts.any(kWeakSlot)},
      stub.stride_bytes};
  const auto allocating = [&](const auto& allocate) { tolerate_failure(b, at, allocate); };
  const auto testing = [&](const auto& test) { materialize(b, result, in, test); };

  // clang-format off
  switch (stub.recipe) {
    case kLoad: return e.load(result, field());
    case kLoadAcquire: return e.load_acquire(result, field());
    case kLoadWeak: return e.load_weak(result, field());
    case kLoadElement: return e.load(result, element());
    case kStore: return e.store(field(), in[1], stub.facts);
    case kStoreRelease: return e.store_release(field(), in[1], stub.facts);
    case kStoreElement: return e.store(element(), in[2], stub.facts);
    case kStoreOwned: return e.store_owned(in[0], pointee(1), in[2], stub.facts);
    case kCompareAndSwap: return e.compare_and_swap(result, field(), in[1], in[2], stub.facts);
    case kExchange: return e.exchange(result, field(), in[1], stub.facts);
    case kCopySlots: return e.copy_slots(pointee(0), pointee(1), in[2], stub.facts);
    case kFillSlots: return e.fill_slots(pointee(0), in[1], in[2], stub.facts);
    case kAllocate:
      return allocating([&](const Safepoint& s) { e.allocate(result, stub.type, s); });
    case kAllocateArray:
      return allocating([&](const Safepoint& s) { e.allocate_array(result, stub.type, in[0], s); });
    case kAllocateFixedArray:
      return allocating(
          [&](const Safepoint& s) { e.allocate_array(result, stub.type, stub.length, s); });
    case kClone: return allocating([&](const Safepoint& s) { e.clone(result, in[0], s); });
    case kObjectSize: return e.object_size(result, in[0]);
    case kLoadType: return e.load_type(result, in[0]);
    case kIsSubtype: return testing([&](Label no) { e.branch_unless_subtype(in[0], in[1], no); });
    case kIsInstance:
      return testing([&](Label no) { e.branch_unless_instance(in[0], stub.type, no); });
    case kCanStore: return testing([&](Label no) { e.branch_unless_storable(in[0], in[1], no); });
    case kBox: return e.box(result, in[0], stub.tag);
    case kUnbox: return e.unbox(result, in[0]);
    case kIsRef: return testing([&](Label no) { e.branch_unless_ref(in[0], no); });
    case kPoll: return e.poll(at);
    case kLoadWeakConstant: return e.load_weak_constant(result, stub.constant);
    case kIsCached:
      return testing([&](Label no) { e.branch_unless_cached(in[0], stub.constant, no); });
    case kArrayLength: return e.array_length(result, in[0]);
    case kLoadRoot: return e.load_root(result, {stub.root, stub.kind});
    case kStoreRoot: return e.store_root({stub.root, stub.kind}, in[0]);
    case kLoadFixedElement: return e.load(result, fixed_element());
    case kStoreFixedElement: return e.store(fixed_element(), in[1], stub.facts);
    case kLoadTail: return e.load(result, in[0], tail, in[1]);
    case kStoreTail: return e.store(in[0], tail, in[1], in[2], stub.facts);
    case kElementAddress: return e.element_address(result, in[0], tail, in[1]);
  }
  // clang-format on
}

// Gives the builder a callable stub's registers for the length of a scope.
class StubRegisters {
 public:
  explicit StubRegisters(detail::Builder& b) : b_(b), saved_(b.options()) {
    const detail::Target& target = b.target();
    b.use_registers(target.arguments[0], {target.stub_temps.begin(), target.stub_temps.end()});
  }
  StubRegisters(const StubRegisters&) = delete;
  StubRegisters& operator=(const StubRegisters&) = delete;
  ~StubRegisters() { b_.use_registers(saved_.thread, std::move(saved_.temps)); }

 private:
  detail::Builder& b_;
  EmitterOptions saved_;
};

}  // namespace

std::span<const RecipeInfo> all_recipes() { return kRecipes; }

const RecipeInfo& info_of(Recipe recipe) {
  const auto index = static_cast<std::size_t>(recipe);
  if (index >= std::size(kRecipes)) detail::refuse("there is no recipe number ", index);
  return kRecipes[index];
}

Recipe parse_recipe(std::string_view name) {
  const RecipeInfo* const found = detail::find_name(kRecipes, name, &RecipeInfo::name);
  if (found != std::end(kRecipes)) return found->recipe;
  std::string names;
  for (const RecipeInfo& info : kRecipes)
    names += detail::concat(names.empty() ? "" : ", ", info.name);
  detail::refuse("unknown stub '", name, "'; the stubs are ", names);
}

void Emitter::emit(const Stub& stub, Reg result, std::span<const Reg> inputs, const Safepoint& at) {
  const RecipeInfo& info = info_of(stub.recipe);
  builder_->operation(info.name.data(), [&] {  // NOLINT(bugprone-suspicious-stringview-data-usage)
    if (inputs.size() != info.input_count) {
      builder_->refuse_operation("takes ", info.input_count, " inputs, not ", inputs.size());
    }
    dispatch(*this, stub, result, inputs, at);
  });
}

Label Emitter::emit_callable(const Stub& stub) {
  using detail::OpCode;
  detail::Builder& b = *builder_;
  const detail::Target& target = b.target();
  const RecipeInfo& info = info_of(stub.recipe);
  if (b.function()) detail::refuse("emit_callable: not inside a function");

  // A stub that may collect gets a frame. The others leave the return address where the call put
  // it.
  const FrameInfo frame;
  const FrameLayout layout = info.may_collect ? layout_of(frame, target) : bare_layout(target);

  const StubRegisters registers(b);
  const Label entry = b.new_label();
  b.operation("emit_callable", [&] {
    b.keep_temps();
    b.bind(entry);
    b.begin_range(detail::concat("weir_", info.name), layout);
    if (info.may_collect) emit_frame_op(b, OpCode::kPrologue, frame);
    b.end_prologue();
    emit(stub, target.stub_result, std::span(target.arguments).subspan(1, info.input_count));
    if (info.has_result) b.add(target.results[0], target.stub_result, 0);
    if (info.may_collect) emit_frame_op(b, OpCode::kEpilogue, frame);
    b.emit({.code = OpCode::kReturn});
  });
  b.flush_cold_paths();
  b.begin_unnamed_range();
  return entry;
}

}  // namespace weir
