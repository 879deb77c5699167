#include "jit/asmjit/compilation.h"

#include <utility>

#include "jit/asmjit/compiler_frame.h"
#include "jit/asmjit/compiler_unwind.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {
namespace {

Isa isa_of_compiler(const asmjit::BaseCompiler& cc) {
  if (cc.code() == nullptr) refuse("the compiler is not attached to a CodeHolder");
  if (cc.arch() == asmjit::Arch::kX64) return Isa::kX64;
  if (cc.arch() == asmjit::Arch::kAArch64) return Isa::kA64;
  refuse("the compiler's architecture is neither x86-64 nor AArch64");
}

// The operands of an atomic update's placeholder, which is a `cas` with two more: asmjit takes its
// first and third to be read and written, and all others to be read.
enum PlaceholderOperand : std::size_t { kOldValue, kNewValue, kStatus, kExpected, kSlotAddress };

// The label of a call, a plain jump or a load of a word, and no label for any other instruction.
Label changeable_label(Isa isa, const asmjit::InstNode& node) {
  using X64 = asmjit::x86::Inst::Id;
  using A64 = asmjit::a64::Inst::Id;
  const asmjit::InstId id = compat::id_of(node);
  const auto operands = compat::operands_of(node);
  const bool is_branch = isa == Isa::kX64 ? id == X64::kIdCall || id == X64::kIdJmp
                                          : id == A64::kIdBl || id == A64::kIdB;
  if (is_branch && operands[0].WEIR_ASMJIT(isLabel, is_label)()) return Label(operands[0].id());
  if (isa != Isa::kX64 || id != X64::kIdMov || !operands[1].WEIR_ASMJIT(isMem, is_mem)()) return {};
  const auto& place = operands[1].as<asmjit::BaseMem>();
  return place.WEIR_ASMJIT(hasBaseLabel, has_base_label)()
             ? Label(place.WEIR_ASMJIT(baseId, base_id)())
             : Label();
}

}  // namespace

Compilation::Compilation(asmjit::BaseCompiler& compiler)
    : cc_(compiler), isa_(isa_of_compiler(compiler)) {}

// ---- Registers

Reg Compilation::new_register() {
  if (expansion_scratch_.is_valid()) return expansion_scratch_;
  compat::AnyReg reg;
  check(cc_.WEIR_ASMJIT(_newReg, _new_reg)(compat::out(reg), asmjit::TypeId::kUInt64));
  return Reg(reg.id());
}

void Compilation::check_register(Reg reg) const {
  const asmjit::VirtReg* found = compat::virtual_register(cc_, reg);
  const auto type =
      found != nullptr ? found->WEIR_ASMJIT(typeId, type_id)() : asmjit::TypeId::kVoid;
  if (type != asmjit::TypeId::kInt64 && type != asmjit::TypeId::kUInt64) {
    builder_->refuse_operation(name_of(isa_, reg),
                               " is not a 64-bit virtual register of this compiler");
  }
}

asmjit::TypeId Compilation::passed_type(Reg reg) const {
  const asmjit::TypeId type = compat::scalar_type(cc_, isa_, reg);
  if (type != asmjit::TypeId::kVoid) return type;
  builder_->refuse_operation(name_of(isa_, reg),
                             " is not a 64-bit virtual register of this compiler, nor one that was "
                             "made for one float or one double");
}

void Compilation::declare(Reg reg, const Declaration& declaration) {
  check_register(reg);
  if (const Reg base = declaration.base; base.is_valid()) {
    const auto found = declarations_.find(base.id());
    if (found == declarations_.end() || found->second.base.is_valid()) {
      refuse("the base ", name_of(isa_, base), " is not declared to hold a Ref or a Value");
    }
  }
  if (declarations_.emplace(reg.id(), declaration).first->second != declaration) {
    refuse(name_of(isa_, reg), " is already declared to hold something else");
  }
}

// ---- Functions

void Compilation::check_in_function(bool expected) const {
  if (stage_ != Stage::kBuilding) builder_->refuse_operation("the code is finished, or has failed");
  if (in_function() == expected) return;
  builder_->refuse_operation(expected ? "only between begin_function and end_function"
                                      : "the last function has not ended");
}

void Compilation::begin_function(std::string_view name, Reg thread) {
  asmjit::FuncNode* const node = cc_.func();
  if (node == nullptr) refuse("adopt_function: the compiler has no function open");
  if (node->frame().WEIR_ASMJIT(preservedRegs, preserved_regs)(asmjit::RegGroup::kVec) !=
      traits_of(isa_).callee_saved_vectors.mask()) {
    refuse("adopt_function: the function must have the C calling convention");
  }
  builder_->use_registers(thread, {});
  const CodeMap& map = builder_->code_map();
  open_.emplace(Function{node, map.stack_maps.size(), map.ranges.size()});
  builder_->function() = FrameInfo{.size_bytes = 8};  // no locals that a Safepoint could list

  // The allocator will put the prologue just after the function's node.
  asmjit::BaseNode* const cursor = cc_.cursor();
  compat::emit_after(cc_, node->prev());
  builder_->begin_range(std::string(name), {}, true);
  compat::emit_after(cc_, node);
  builder_->end_prologue();
  if (cursor != node) compat::emit_after(cc_, cursor);
}

void Compilation::reserve_at_sp(std::uint32_t bytes) {
  open_->node->frame().WEIR_ASMJIT(updateCallStackSize, update_call_stack_size)(bytes);
}

std::uint32_t Compilation::incoming_bytes() const {
  return stack_argument_bytes(open_->node->detail());
}

void Compilation::check_listed(const StackMap& map) const {
  for (const auto* list : {&map.refs, &map.values, &map.thread_copies}) {
    for (const Location& location : *list) check_register(location.reg);
  }
  for (const Derived& derived : map.derived) check_register(derived.pointer.reg);
  for (const Location& word : map.data) passed_type(word.reg);
}

void Compilation::end_function() {
  check_in_function(true);
  if (cc_.func() != open_->node)
    refuse("end_function: do not end the function in the compiler too");
  asmjit::FuncNode& node = *open_->node;
  try {
    // After the epilogue, cold paths are out of the way of the code and of the allocator alike.
    compat::emit_after(cc_, node.WEIR_ASMJIT(endNode, end_node)()->prev());
    builder_->flush_cold_paths();

    Liveness liveness(isa_, node);
    prepare_frame(cc_, builder_->target(), node, liveness);
    for (const StackMap& map :
         std::span(builder_->code_map().stack_maps).subspan(open_->first_map)) {
      check_listed(map);
    }
    for (const Label pad : open_->landing_pads) {
      if (!liveness.has_label(pad))
        refuse("end_function: a landing pad is not bound in the function of its call");
    }
    open_->safepoints.emplace(cc_, *builder_, node, liveness, declarations_, open_->first_map);
    open_->end_range = builder_->code_map().ranges.size();
    check(cc_.WEIR_ASMJIT(endFunc, end_func)());
  } catch (...) {
    stage_ = Stage::kFailed;
    throw;
  }
  functions_.push_back(std::move(*open_));
  open_.reset();
  builder_->function().reset();
  builder_->use_registers({}, {});

  // Outside any function, the thunks' hardware registers are left alone.
  builder_->begin_unnamed_range();
  builder_->flush_thunks();
}

// ---- Atomic updates

void Compilation::add_atomic_placeholder(const Op& op) {
  const auto gp = [](Reg reg) { return asmjit::a64::x(reg.id()); };
  const Reg status = new_register();
  const Reg expected = op.code == OpCode::kCompareAndSwap ? op.a : op.b.reg;
  // Being inputs too, the two outputs share a register with nothing.
  check(cc_.emit(asmjit::a64::Inst::kIdMov, gp(op.dst), asmjit::Imm(0)));
  check(cc_.emit(asmjit::a64::Inst::kIdMov, gp(status), asmjit::Imm(0)));
  check(cc_.emit(asmjit::a64::Inst::kIdCas, gp(op.dst), gp(op.b.reg), gp(status), gp(expected),
                 gp(op.mem.base)));
  atomic_updates_.push_back({op, cc_.cursor()->as<asmjit::InstNode>()});
}

void Compilation::expand(const AtomicUpdate& update) {
  const auto operands = compat::operands_of(*update.placeholder);
  Op op = update.op;
  op.dst = Reg(operands[kOldValue].id());
  op.a = Reg(operands[kExpected].id());
  op.b = Reg(operands[kNewValue].id());
  op.mem = {Reg(operands[kSlotAddress].id())};

  compat::emit_after(cc_, update.placeholder);
  expansion_scratch_ = Reg(operands[kStatus].id());
  builder_->emit(op);
  expansion_scratch_ = {};
  cc_.WEIR_ASMJIT(removeNode, remove_node)(update.placeholder);
}

// ---- Finishing

void Compilation::complete(Function& function) {
  const Target& target = builder_->target();
  const asmjit::FuncFrame& frame = function.node->frame();
  const FrameLayout layout = compiled_layout(target, frame);
  for (std::size_t i = function.first_range; i < function.end_range; ++i) {
    builder_->code_map().ranges[i].frame = layout;
  }
  function.safepoints->resolve();

  Backend& backend = builder_->backend();
  backend.start_noting_steps();
  CompiledFrameSteps steps(cc_, backend, layout);
  const Label body = backend.mark_label(builder_->code_map().ranges[function.first_range].body);
  steps.follow_prologue(*function.node, *compat::node_of(cc_, body));
  asmjit::BaseNode& exit = *function.node->WEIR_ASMJIT(exitNode, exit_node)();
  if (compat::is_in_code(exit)) steps.follow_epilogue(exit);
  for (asmjit::InvokeNode* call : function.tail_calls) {
    if (compat::is_in_code(*call)) steps.follow_epilogue(make_tail_call(cc_, target, frame, *call));
  }
}

void Compilation::note_watched_uses() {
  for (asmjit::BaseNode *node = cc_.WEIR_ASMJIT(firstNode, first_node)(), *next = nullptr;
       node != nullptr; node = next) {
    next = node->next();
    if (!node->WEIR_ASMJIT(isInst, is_inst)()) continue;
    if (const Label label = changeable_label(isa_, *node->as<asmjit::InstNode>());
        label.is_valid()) {
      compat::emit_after(cc_, node);
      builder_->backend().note_use(label);
    }
  }
}

// What the compiler's own finalize() does after its passes.
void Compilation::serialize() {
  const auto through = [&](asmjit::BaseAssembler&& assembler) {
    assembler.WEIR_ASMJIT(addEncodingOptions, add_encoding_options)(
        cc_.WEIR_ASMJIT(encodingOptions, encoding_options)());
    assembler.WEIR_ASMJIT(addDiagnosticOptions, add_diagnostic_options)(
        cc_.WEIR_ASMJIT(diagnosticOptions, diagnostic_options)());
    check(cc_.WEIR_ASMJIT(serializeTo, serialize_to)(&assembler));
  };
  if (isa_ == Isa::kX64) return through(asmjit::x86::Assembler(cc_.code()));
  through(asmjit::a64::Assembler(cc_.code()));
}

void Compilation::finalize() {
  if (stage_ == Stage::kFinalized) return;
  check_in_function(false);
  if (cc_.code()->WEIR_ASMJIT(codeSize, code_size)() != 0) {
    refuse("the CodeHolder has code already: call finish() in place of the compiler's finalize()");
  }
  stage_ = Stage::kFailed;
  check(cc_.WEIR_ASMJIT(runPasses, run_passes)());
  for (Function& function : functions_) complete(function);
  for (const AtomicUpdate& update : atomic_updates_) {
    if (compat::is_in_code(*update.placeholder)) expand(update);
  }
  if (builder_->backend().watches_any()) note_watched_uses();
  serialize();
  stage_ = Stage::kFinalized;
}

}  // namespace weir::detail
