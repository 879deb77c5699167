// Uses the emitters and Code.
#include <weir/asmjit.h>
#include <weir/asmjit_compiler.h>
#include <weir/code.h>
#include <weir/emitter.h>
#include <weir/heap.h>

#include "gives.h"

namespace frozen {
using namespace weir;

static_assert(kMoves<Code>);

void use_emitter_queries(const Emitter& gc, Reg reg, const TypeInfo& type) {
  gives<Isa>(gc.isa());
  gives<const VmConfig&>(gc.config());
  gives<RegSet>(gc.clobbers());
  gives<SlotAt>(Emitter::field(reg, Field()));
  gives<SlotAt>(gc.element(reg, type, reg));
  gives<SlotAt>(gc.element(reg, type, 1));
}

void use_slots(Emitter& gc, Reg reg, const SlotAt& slot, const Field& field) {
  gc.load(reg, slot);
  gc.load(reg, reg, field);
  gc.load_acquire(reg, slot);
  gc.load_weak(reg, slot);
  gc.load_root(reg, Slot());
  gc.store_root(Slot(), reg);
  const auto write = [&](auto... facts) {
    gc.store(slot, reg, facts...);
    gc.store(reg, field, reg, facts...);
    gc.store_null(slot, facts...);
    gc.store_release(slot, reg, facts...);
    gc.store_owned(reg, slot, reg, facts...);
    gc.compare_and_swap(reg, slot, reg, reg, facts...);
    gc.exchange(reg, slot, reg, facts...);
    gc.copy_slots(slot, slot, reg, facts...);
    gc.fill_slots(slot, reg, reg, facts...);
  };
  write();
  write(kFresh);
}

void use_objects(Emitter& gc, Reg reg, const TypeInfo& type, Label label) {
  gc.box(reg, reg);
  gc.box(reg, reg, 2);
  gc.unbox(reg, reg);
  gc.branch_unless_ref(reg, label);
  gc.publish();
  gc.load_type(reg, reg);
  gc.array_length(reg, reg);
  gc.object_size(reg, reg);
  gc.branch_unless_subtype(reg, reg, label);
  gc.branch_unless_instance(reg, type, label);
  gc.branch_unless_storable(reg, reg, label);
}

void use_safepoints(Emitter& gc, Reg reg, const TypeInfo& type, const Callee& callee) {
  const auto emit = [&](const auto&... at) {
    gc.allocate(reg, type, at...);
    gc.allocate_array(reg, type, reg, at...);
    gc.allocate_array(reg, type, 1, at...);
    gc.clone(reg, reg, at...);
    gc.allocate_unpublished(reg, type, {Field()}, at...);
    gc.call(callee, at...);
    gc.call_runtime(callee, at...);
    gc.poll(at...);
    gc.emit(Stub(), reg, std::span<const Reg>(), at...);
  };
  emit();
  emit(Safepoint{.live_refs = {reg, Location::stack(0)}});
}

void use_functions(std::unique_ptr<Emitter> gc, Reg reg) {
  const Label label = gc->new_label();
  gc->use_registers(reg, {reg, reg});
  gc->bind(label);
  gc->begin_function("name", FrameInfo());
  gc->call_leaf(label);
  gc->call_leaf(Address());
  gc->call_leaf(reg);
  gc->leave();
  gc->leave_to(label);
  gc->end_function();
  gives<Label>(gc->emit_callable(Stub()));
  gc->flush_cold_paths();
  gives<Code>(gc->finish());
  gives<Code>(gc->finish({.perf_map = true}));
  gives<std::vector<std::uint8_t>>(gc->bytes());
  gives<CodeInfo>(gc->info());
  gives<std::uint32_t>(gc->offset_of(label));
  gc.reset();
}

void use_code(Heap& heap, std::span<const std::uint8_t> bytes, const CodeInfo& info) {
  const Code::Writer write = [](std::span<std::uint8_t>, Address) {};
  const auto make = [&](const auto&... options) {
    const Code copied(bytes, info, options...);
    const Code written(info, write, options...);
    gives<Code>(Code::adopt(Address(), info, options...));
  };
  make();
  make(CodeOptions());

  Code code;
  Code moved(std::move(code));
  code = std::move(moved);
  code.attach(heap);
  code.attach(heap, ConstantPool(heap));
  gives<Address>(std::as_const(code).start());
  gives<const CodeInfo&>(std::as_const(code).info());
  gives<Ref (*)(Thread)>(std::as_const(code).entry<Ref(Thread)>());
  gives<Ref (*)(Thread)>(std::as_const(code).entry<Ref(Thread)>(64));
}

void use_asmjit(asmjit::BaseAssembler& assembler, const VmConfig& config, const asmjit::Label& at,
                const asmjit::x86::Gp& x64_reg, const asmjit::a64::Gp& a64_reg) {
  AsmjitEmitter gc(assembler, config, {.thread = x64_reg, .temps = {a64_reg}});
  gc.bind(at);
  gc.poll({.live_refs = {x64_reg}});
}

void use_asmjit_compiler(asmjit::BaseCompiler& compiler, const VmConfig& config,
                         const asmjit::x86::Gp& reg, const Callee& callee) {
  static_assert(std::is_convertible_v<CompilerEmitter*, Emitter*>);
  const CompilerEmitter with_options(compiler, config, {.annotate = true});
  CompilerEmitter gc(compiler, config);
  gives<asmjit::x86::Gp>(gc.holds_ref(reg));
  gives<asmjit::x86::Gp>(gc.holds_value(reg));
  gives<asmjit::x86::Gp>(gc.holds_derived(reg, reg));
  gives<asmjit::FuncNode&>(gc.begin_function("name", {reg}));
  gc.adopt_function("name", reg);
  gives<Reg>(gc.thread());
  gc.call(reg, callee, {reg});
  gc.call(reg, callee, {reg}, Safepoint());
  gc.call_runtime(reg, callee, {reg});
  gc.call_runtime(reg, callee, {reg}, Safepoint());
  gc.call_leaf({}, callee, {reg});
  gc.leave();
  gc.leave(reg);
  gc.leave_to(callee, {reg});
  gc.end_function();
}

}  // namespace frozen
