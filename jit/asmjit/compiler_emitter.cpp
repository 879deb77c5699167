// CompilerEmitter's functions and calls. Everything else is Emitter's.
#include <algorithm>
#include <cstddef>

#include "jit/asmjit/compilation.h"
#include "jit/asmjit/compiler_frame.h"
#include "stubs/recipes.h"
#include "weir/asmjit_compiler.h"
#include "weir/detail/stack_block.h"

namespace weir {
namespace detail {
namespace {

using asmjit::TypeId;

// A parameter, an argument or a result, as asmjit takes it.
compat::AnyReg passed(const Compilation& compilation, Reg reg) {
  return compat::scalar(compilation.isa(), reg, compilation.passed_type(reg));
}

// An old Signature points into itself, so it cannot be returned.
void describe(compat::Signature& signature, const Compilation& compilation, TypeId result,
              const std::vector<Reg>& arguments) {
  signature.WEIR_ASMJIT(setRet, set_ret)(result);
  for (const Reg argument : arguments) {
    signature.WEIR_ASMJIT(addArg, add_arg)(compilation.passed_type(argument));
  }
}

// One call, checked whole before any of it is emitted.
class CompiledCall {
 public:
  CompiledCall(Compilation& compilation, Builder& builder, const char* name, Reg result,
               const Callee& callee, const std::vector<Reg>& arguments, const Safepoint& at = {})
      : compilation_(compilation),
        b_(builder),
        result_(result),
        callee_(callee),
        arguments_(arguments) {
    b_.operation(name, [&] {
      compilation.check_in_function(true);
      if (arguments.size() > compat::kMaxArguments) {
        b_.refuse_operation("takes at most ", compat::kMaxArguments, " arguments, not ",
                            arguments.size());
      }
      describe(signature_, compilation,
               result.is_valid() ? compilation.passed_type(result) : TypeId::kVoid, arguments);
      if (result.is_valid()) b_.check_result(result);
      if (const Reg* reg = std::get_if<Reg>(&callee)) compilation.check_register(*reg);
      if (callee == Callee(Label()) || callee == Callee(Address())) {
        b_.refuse_operation("the callee is null");
      }
      check_safepoint(b_, at, {.code = OpCode::kCall, .dst = result});
    });
  }

  asmjit::InvokeNode& emit() {
    const Label* label = std::get_if<Label>(&callee_);
    if (label != nullptr) return invoke(to_asmjit(*label));
    return invoke(gp(callee_in_register()));
  }

  // The site of the exit trampoline is the frame's own area for outgoing arguments, so those that
  // go on the stack lie above it.
  void emit_through(EntryId trampoline) {
    const std::int32_t copied = copied_bytes(outgoing_bytes());
    compilation_.reserve_at_sp(SiteArea::kBytes);
    if (copied != 0) b_.store({b_.target().sp, SiteArea::kSecond}, copied);
    b_.store({b_.target().sp, SiteArea::kFirst}, callee_in_register());
    b_.store({b_.target().sp, SiteArea::kThread}, b_.thread());
    invoke(to_asmjit(b_.backend().thunk(trampoline)), SiteArea::kBytes);
  }

  std::uint32_t outgoing_bytes() const {
    asmjit::FuncDetail detail;
    check(detail.init(signature_, compilation_.cc().environment()));
    return stack_argument_bytes(detail);
  }

  // The allocator knows of no edge from a call to a pad. So a landing comes back as the call does,
  // and sets a flag, which is saved and reloaded like data:
  //
  //   flag = 0; result = call; if (flag != 0) goto pad
  void emit_at_safepoint(const Safepoint& at, const auto& emit_call) {
    const Reg flag = at.landing_pad.is_valid() ? copy_of(0) : Reg();
    emit_call();
    const std::uint32_t mark = b_.backend().new_mark();
    StackMap& map = b_.code_map().add_stack_map(mark, at);
    if (flag.is_valid()) {
      map.landing_flag = flag;
      b_.code_map().landing_pads.back() = b_.backend().mark_label(mark);
      compilation_.add_landing_pad(at.landing_pad);
    }
    b_.emit({.code = OpCode::kMark, .mark = mark});
    if (flag.is_valid()) b_.branch(flag, Cond::kNotEqual, 0, at.landing_pad, "landed");
  }

 private:
  bool is_x64() const { return compilation_.isa() == Isa::kX64; }
  compat::AnyReg gp(Reg reg) const { return compat::gp(compilation_.isa(), reg); }

  Reg copy_of(Operand source) {
    const Reg copy = compilation_.new_register();
    b_.move(copy, source);
    return copy;
  }

  Reg copy_of_argument(Reg source) {
    if (compilation_.passed_type(source) == TypeId::kUInt64) return copy_of(source);
    asmjit::BaseCompiler& cc = compilation_.cc();
    const TypeId type = compat::virtual_register(cc, source)->WEIR_ASMJIT(typeId, type_id)();
    compat::AnyReg copy;
    check(cc.WEIR_ASMJIT(_newReg, _new_reg)(compat::out(copy), type));
    const bool has_avx = cc.func()->frame().WEIR_ASMJIT(isAvxEnabled, is_avx_enabled)();
    const asmjit::InstId x64_move =
        has_avx ? asmjit::x86::Inst::kIdVmovaps : asmjit::x86::Inst::kIdMovaps;
    check(cc.emit(is_x64() ? x64_move : asmjit::InstId{asmjit::a64::Inst::kIdFmov_v},
                  passed(compilation_, Reg(copy.id())), passed(compilation_, source)));
    return Reg(copy.id());
  }

  // Through a register, the code can be placed at any distance from an address.
  Reg callee_in_register() {
    if (const Address* address = std::get_if<Address>(&callee_)) return copy_of(*address);
    if (const Reg* reg = std::get_if<Reg>(&callee_)) {
      return std::ranges::count(arguments_, *reg) == 0 ? *reg : copy_of(*reg);
    }
    const Reg holder = compilation_.new_register();
    const asmjit::Label label = to_asmjit(std::get<Label>(callee_));
    asmjit::BaseCompiler& cc = compilation_.cc();
    check(is_x64() ? cc.emit(asmjit::x86::Inst::kIdLea, gp(holder), asmjit::x86::ptr(label))
                   : cc.emit(asmjit::a64::Inst::kIdAdr, gp(holder), label));
    return holder;
  }

  asmjit::InvokeNode& invoke(const asmjit::Operand& target, std::int32_t first_stack_offset = 0) {
    // The allocator gives a register one place at a time.
    for (auto argument = arguments_.begin(); argument != arguments_.end(); ++argument) {
      if (std::find(arguments_.begin(), argument, *argument) != argument)
        *argument = copy_of_argument(*argument);
    }

    // a64::Compiler::invoke cannot take a label.
    const asmjit::InstId a64_call = target.WEIR_ASMJIT(isLabel, is_label)()
                                        ? asmjit::a64::Inst::kIdBl
                                        : asmjit::a64::Inst::kIdBlr;
    asmjit::InvokeNode* node = nullptr;
    check(compilation_.cc().WEIR_ASMJIT(addInvokeNode, add_invoke_node)(
        compat::out(node), is_x64() ? asmjit::InstId{asmjit::x86::Inst::kIdCall} : a64_call, target,
        signature_));
    place_stack_arguments(node->detail(), first_stack_offset);
    compilation_.reserve_at_sp(static_cast<std::uint32_t>(first_stack_offset) +
                               stack_argument_bytes(node->detail()));
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      node->WEIR_ASMJIT(setArg, set_arg)(i, passed(compilation_, arguments_[i]));
    }
    if (result_.is_valid()) node->WEIR_ASMJIT(setRet, set_ret)(0, passed(compilation_, result_));
    return *node;
  }

  Compilation& compilation_;
  Builder& b_;
  Reg result_;
  Callee callee_;
  std::vector<Reg> arguments_;
  compat::Signature signature_{asmjit::CallConvId::kCDecl};
};

}  // namespace
}  // namespace detail

using detail::CompiledCall;
using detail::compat::kMaxArguments;

CompilerEmitter::CompilerEmitter(asmjit::BaseCompiler& compiler, const VmConfig& config,
                                 const EmitterOptions& options)
    : CompilerEmitter(std::make_unique<detail::Compilation>(compiler), config, options) {}

CompilerEmitter::CompilerEmitter(std::unique_ptr<detail::Compilation> compilation,
                                 const VmConfig& config, const EmitterOptions& options)
    : Emitter(compilation->make_backend(options), config, options),
      compilation_(std::move(compilation)) {
  compilation_->attach(builder());
}

CompilerEmitter::~CompilerEmitter() = default;

void CompilerEmitter::declare(Reg reg, SlotKind kind, Reg base) {
  compilation_->declare(reg, {kind, base});
}

// ---- Functions

asmjit::FuncNode& CompilerEmitter::begin_function(std::string_view name,
                                                  const std::vector<Reg>& parameters) {
  detail::Builder& b = builder();
  detail::compat::Signature signature(asmjit::CallConvId::kCDecl);
  b.operation("begin_function", [&] {
    compilation_->check_in_function(false);
    if (parameters.empty() || parameters.size() > kMaxArguments) {
      b.refuse_operation("takes the thread and at most ", kMaxArguments - 1, " more parameters");
    }
    compilation_->check_register(parameters.front());
    detail::describe(signature, *compilation_, asmjit::TypeId::kUInt64, parameters);
    for (const Reg parameter : parameters) {
      if (std::ranges::count(parameters, parameter) > 1) {
        b.refuse_operation("the parameter ", b.name(parameter), " is listed twice");
      }
    }
  });

  asmjit::FuncNode* node = nullptr;
  detail::check(compilation_->cc().WEIR_ASMJIT(addFuncNode, add_func_node)(
      detail::compat::out(node), signature));
  detail::place_stack_arguments(node->detail(), 0);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    node->WEIR_ASMJIT(setArg, set_arg)(i, detail::passed(*compilation_, parameters[i]));
  }
  compilation_->begin_function(name, parameters.front());
  return *node;
}

void CompilerEmitter::adopt_function(std::string_view name, Reg thread) {
  builder().operation("adopt_function", [&] {
    compilation_->check_in_function(false);
    compilation_->check_register(thread);
  });
  compilation_->begin_function(name, thread);
}

// The signature's result is a word even if this is not. The allocator takes only the register's
// number from it, and that is 0 for both kinds.
void CompilerEmitter::leave(Reg result) {
  asmjit::Operand returned;
  builder().operation("leave", [&] {
    compilation_->check_in_function(true);
    if (result.is_valid()) returned = detail::passed(*compilation_, result);
  });
  detail::check(compilation_->cc().WEIR_ASMJIT(addRet, add_ret)(returned, asmjit::Operand()));
}

// The allocator sees a call and a return.
void CompilerEmitter::leave_to(const Callee& callee, const std::vector<Reg>& arguments) {
  CompiledCall call(*compilation_, builder(), "leave_to", {}, callee, arguments);
  builder().operation("leave_to", [&] {
    detail::check_tail_call(builder(), call.outgoing_bytes(), compilation_->incoming_bytes());
  });
  compilation_->add_tail_call(call.emit());
  leave();
}

void CompilerEmitter::end_function() { compilation_->end_function(); }

Reg CompilerEmitter::thread() {
  compilation_->check_in_function(true);
  return builder().thread();
}

// ---- Calls

void CompilerEmitter::call(Reg result, const Callee& callee, const std::vector<Reg>& arguments,
                           const Safepoint& at) {
  CompiledCall call(*compilation_, builder(), "call", result, callee, arguments, at);
  call.emit_at_safepoint(at, [&] { call.emit(); });
}

void CompilerEmitter::call_runtime(Reg result, const Callee& callee,
                                   const std::vector<Reg>& arguments, const Safepoint& at) {
  CompiledCall call(*compilation_, builder(), "call_runtime", result, callee, arguments, at);
  const auto trampoline = detail::exit_trampoline_for(detail::copied_bytes(call.outgoing_bytes()));
  call.emit_at_safepoint(at, [&] { call.emit_through(trampoline); });
}

void CompilerEmitter::switch_stack(Reg result, Reg stack, Reg word, const Safepoint& at) {
  detail::Builder& b = builder();
  b.operation("switch_stack", [&] {
    compilation_->check_in_function(true);
    compilation_->check_register(stack);
    compilation_->check_register(word);
    if (result.is_valid()) compilation_->check_register(result);
  });
  const Reg transfer = compilation_->new_register();
  CompiledCall call(*compilation_, b, "switch_stack", result, transfer, {b.thread(), stack, word},
                    at);
  b.load(transfer, {stack, offsetof(detail::StackBlock, transfer)});
  call.emit_at_safepoint(at, [&] { call.emit_through(detail::EntryId::kSwitchTrampoline); });
}

void CompilerEmitter::call_leaf(Reg result, const Callee& callee,
                                const std::vector<Reg>& arguments) {
  CompiledCall(*compilation_, builder(), "call_leaf", result, callee, arguments).emit();
}

}  // namespace weir
