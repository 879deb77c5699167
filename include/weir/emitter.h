// Emits barriers, allocation, checks and frames into the caller's assembler. Make one through
// weir/asmjit.h or weir/xbyak.h.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/code.h"
#include "weir/code_info.h"
#include "weir/code_space.h"
#include "weir/error.h"
#include "weir/facts.h"
#include "weir/frame.h"
#include "weir/layout.h"
#include "weir/operands.h"
#include "weir/recipe.h"
#include "weir/vm_config.h"
#include "weir/weak_constant.h"

namespace weir {

namespace detail {
class Backend;
class Builder;
}  // namespace detail

struct EmitterOptions {
  Reg thread = {};              // holds the Thread
  std::vector<Reg> temps = {};  // two serve loads, stores and allocation; four serve everything

  // AArch64: lets cold paths and labels lie over 1 MiB away, for one more instruction a branch.
  bool far_branches = false;
  bool annotate = false;  // fills CodeInfo::annotations

  // Stress modes.
  bool force_slow_paths = false;  // allocations, polls and enqueues always call the runtime
  bool trash_temps = false;       // every operation leaves garbage in every temporary
  bool check_facts = false;       // a false fact calls Entries::fail

  // The code calls this space's thunks and has none of its own, so it can be loaded only there.
  CodeSpace* space = nullptr;

  // CompilerEmitter: saves and reloads the Thread around each safepoint, so that a stack with these
  // frames can move to another thread. An assembler's code needs nothing for that.
  bool may_change_threads = false;
};

// Where a call goes: a label or a CallSite, a fixed address, or the address in a register.
using Callee = std::variant<Label, Address, Reg>;

// Each operation emits its hot path in place, and saves its cold paths for flush_cold_paths().
//
// Unless its comment says otherwise, an operation
//   - clobbers the flags, the temporaries, and x16 and x17 on AArch64, and nothing else, even when
//     it calls the runtime; clobbers() has the exact set;
//   - works at any stack alignment, and leaves the red zone alone;
//   - cannot collect, unless it takes a Safepoint;
//   - needs a thread that is attached and not parked;
//   - throws an Error and emits nothing if an operand is a temporary or a reserved register, if its
//     result is also an input, or if it is short of temporaries.
class Emitter {
 public:
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter();

  Isa isa() const;
  const VmConfig& config() const;
  // The registers that the last operation may change, besides its result.
  RegSet clobbers() const;
  // Changes the registers that later operations use.
  void use_registers(Reg thread, std::vector<Reg> temps);

  // ---- Slots

  // A reference field of the Ref in `object`. Throws for a field of plain data.
  static SlotAt field(Reg object, const Field& field);
  // An element of a reference array. The index is 64 bits wide, and not checked.
  SlotAt element(Reg array, const TypeInfo& type, Reg index) const;
  // Throws if the element lies 2 GiB or more from the header.
  SlotAt element(Reg array, const TypeInfo& type, std::uint64_t index) const;

  // `result` may be one of the slot's registers.
  void load(Reg result, const SlotAt& slot);
  void load(Reg result, Reg object, const Field& field);  // a weak load, for a weak field
  void load_acquire(Reg result, const SlotAt& slot);
  // A field of one element of a tail. The index is 64 bits wide, and not checked. For a constant
  // one, pass `field[index]` to the function above.
  void load(Reg result, Reg object, const TailField& field, Reg index);
  // The place of such a field, for plain data. It is a derived pointer, and `result` may be an
  // input.
  void element_address(Reg result, Reg object, const TailField& field, Reg index);
  // Also logs a reference while marking, since the caller now holds it strongly.
  void load_weak(Reg result, const SlotAt& slot);
  // Loads a root at a fixed address, such as a code constant.
  void load_root(Reg result, Slot root);
  // Gives the constant's Value, or 0 if its object is dead. Logs as load_weak does.
  void load_weak_constant(Reg result, WeakConstant constant);
  // The test of an inline cache: falls through if the constant holds exactly `value`, and that is
  // not 0. It logs nothing, since the caller holds the value already, and orders no later load.
  void branch_unless_cached(Reg value, WeakConstant constant, Label miss);

  // Pre-barrier, store and post-barrier. `value` may be one of the slot's registers.
  void store(const SlotAt& slot, Reg value, Facts facts = {});
  void store(Reg object, const Field& field, Reg value, Facts facts = {});
  // It takes a third temporary, unless an element has 4 or 8 bytes.
  void store(Reg object, const TailField& field, Reg index, Reg value, Facts facts = {});
  void store_null(const SlotAt& slot, Facts facts = {});
  // Stores to a root at a fixed address, such as a global. A root has no barrier.
  void store_root(Slot root, Reg value);
  void store_release(const SlotAt& slot, Reg value, Facts facts = {});
  // For a slot that the trace callback of `owner` reports: the card is that of the owner's header.
  void store_owned(Reg owner, const SlotAt& slot, Reg value, Facts facts = {});

  // Both are sequentially consistent, and give the slot's old value. The barriers run after the
  // slot has changed, and only if it has. Facts are about the new value. With kWeakSlot,
  // the old value is given as by load_weak.
  void compare_and_swap(Reg result, const SlotAt& slot, Reg expected, Reg desired,
                        Facts facts = {});
  void exchange(Reg result, const SlotAt& slot, Reg value, Facts facts = {});

  // `count` slots of one kind, each accessed atomically; the ranges may overlap. Old values are
  // logged in ascending order, then the slots are written, then every card of the target is
  // treated in ascending order, with no filter on the values. Bounds and element types are the
  // caller's to check. A copy uses only the facts about the target.
  void copy_slots(const SlotAt& target, const SlotAt& source, Reg count, Facts facts = {});
  void fill_slots(const SlotAt& target, Reg count, Reg value, Facts facts = {});

  // ---- Values

  // Between a Ref that is not null and a Value. `result` may be the input.
  void box(Reg result, Reg object, std::uint64_t tag = 0);
  void unbox(Reg result, Reg value);
  void branch_unless_ref(Reg value, Label target);

  // ---- Allocation. The result is a zeroed object, as a Ref, that kFresh is true of.

  void allocate(Reg result, const TypeInfo& type, const Safepoint& at = {});
  // An array, or an object with a tail. `length` is unsigned and 64 bits wide, and is preserved.
  void allocate_array(Reg result, const TypeInfo& type, Reg length, const Safepoint& at = {});
  void allocate_array(Reg result, const TypeInfo& type, std::uint64_t length,
                      const Safepoint& at = {});
  // A shallow copy with a new header. List `object` as live if it is needed afterwards.
  void clone(Reg result, Reg object, const Safepoint& at = {});

  // Allocation in two steps, which saves zeroing `fields`: the caller writes them, with kFresh,
  // before the next safepoint, and then calls publish() before another thread can see the object.
  void allocate_unpublished(Reg result, const TypeInfo& type, const std::vector<Field>& fields,
                            const Safepoint& at = {});
  void publish();

  // ---- Types. Descriptors are addresses; objects are Refs that are not null.

  void load_type(Reg result, Reg object);    // `result` may be `object`
  void array_length(Reg result, Reg array);  // `result` may be `array`
  // From the layout helper. If that is zero and the config has no object_size entry, gives 0.
  void object_size(Reg result, Reg object);
  void branch_unless_subtype(Reg subtype, Reg supertype, Label target);
  void branch_unless_instance(Reg object, const TypeInfo& type, Label target);
  // The array store check: falls through if `value` is no reference or fits the element type.
  void branch_unless_storable(Reg array, Reg value, Label target);

  // ---- Frames, calls and safepoints

  // Emits a prologue. Until end_function(), stack walks go through this frame to its caller, so
  // the function must be entered by call() or by Mutator::call. Code outside such a function may
  // use the stack as it likes, and is entered like any C function; only what it lists is updated.
  void begin_function(std::string_view name, const FrameInfo& frame);
  // Emits an epilogue and a return; a function may have several.
  void leave();
  // Emits an epilogue and a jump, which the callee sees as a call from this function's caller.
  // A register callee must not be one that the epilogue restores.
  void leave_to(const Callee& callee);
  // The same for a callee with arguments on the stack, which the function has written over its own
  // incoming ones. Throws if they are more than FrameInfo::incoming_bytes.
  void leave_to(const Callee& callee, std::uint32_t outgoing_bytes);
  // Emits the function's cold paths, and ends it.
  void end_function();

  // Calls follow the C convention: the caller has put the arguments in their general or vector
  // registers, and the rest in its lowest locals, which Safepoint::outgoing_bytes counts. Only
  // callee-saved registers and stack words can be live.
  //
  // Calls emitted code that has a frame, and may collect. Only inside a function. The arguments on
  // the stack become the callee's, so `at` cannot list them.
  void call(const Callee& callee, const Safepoint& at = {});
  // Calls C++, or a callable stub, that may collect, throw or call emitted code again. It gets a
  // copy of the arguments on the stack, so `at` may list them.
  void call_runtime(const Callee& callee, const Safepoint& at = {});
  // Calls anything that cannot collect. The stack must be aligned, as it is inside a function.
  void call_leaf(const Callee& callee);
  // weir::transfer to the Stack whose address is in `stack`, as a call_runtime. `result` gets the
  // word with which this stack is resumed, and may be an input. Only for Weir's own heap.
  void switch_stack(Reg result, Reg stack, Reg word, const Safepoint& at = {});

  // One test and one branch; stops if another thread wants to collect.
  void poll(const Safepoint& at = {});

  // ---- Patch sites, which Code::patch changes. Each takes a few bytes at the next flush.

  CallSite new_call_site(Address target);
  ImmediateSite new_immediate_site(std::uint64_t value);
  // One instruction. On AArch64 it must lie within 1 MiB of that flush, even with far_branches.
  void load_immediate(Reg result, ImmediateSite site);

  // ---- Recipes as data

  // Emits `stub` inline. `result` is ignored if it has none. A failed allocation gives null.
  void emit(const Stub& stub, Reg result, std::span<const Reg> inputs, const Safepoint& at = {});
  // Emits `stub` as a C function of (Thread, inputs...), and gives its entry.
  Label emit_callable(const Stub& stub);

  // ---- Finishing

  Label new_label();
  void bind(Label label);

  // Emits the saved cold paths and the thunks that they call. Control must not fall into them.
  void flush_cold_paths();

  // Flushes, and copies the assembler's whole buffer to executable memory.
  Code finish(const CodeOptions& options = {});
  // For callers that place the code themselves. Call these after the last flush.
  std::vector<std::uint8_t> bytes();
  CodeInfo info();
  std::uint32_t offset_of(Label label);

  // The layer below, for Weir's own tools. Not a stable interface.
  detail::Builder& builder() { return *builder_; }

 protected:
  Emitter(std::unique_ptr<detail::Backend> backend, const VmConfig& config, EmitterOptions options);

 private:
  std::unique_ptr<detail::Builder> builder_;
};

}  // namespace weir
