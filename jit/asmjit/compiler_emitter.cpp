// CompilerEmitter's functions and calls. Everything else is Emitter's.
#include <algorithm>

#include "jit/asmjit/compilation.h"
#include "stubs/recipes.h"
#include "weir/asmjit_compiler.h"

namespace weir {
namespace detail {
namespace {

// On both ISAs this many words travel in registers.
constexpr std::size_t kRegisterArguments = 6;

// One call, checked whole before any of it is emitted.
class CompiledCall {
 public:
  CompiledCall(Compilation& compilation, Builder& builder, const char* name, Reg result,
               const Callee& callee, const std::vector<Reg>& arguments, std::size_t most_arguments,
               const Safepoint& at = {})
      : compilation_(compilation),
        b_(builder),
        result_(result),
        callee_(callee),
        arguments_(arguments) {
    b_.operation(name, [&] {
      compilation.check_in_function(true);
      if (arguments.size() > most_arguments) {
        b_.refuse_operation("takes at most ", most_arguments, " arguments, not ", arguments.size());
      }
      if (result.is_valid()) {
        compilation.check_register(result);
        b_.check_result(result);
      }
      for (const Reg argument : arguments) compilation.check_register(argument);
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

  // The site of the exit trampoline is the frame's own area for outgoing arguments.
  void emit_through_exit_trampoline() {
    compilation_.reserve_site_area();
    b_.store({b_.target().sp, SiteArea::kFirst}, callee_in_register());
    b_.store({b_.target().sp, SiteArea::kThread}, b_.thread());
    invoke(to_asmjit(b_.backend().thunk(EntryId::kExitTrampoline)));
  }

  void add_stack_map(const Safepoint& at) {
    const std::uint32_t mark = b_.backend().new_mark();
    b_.code_map().stack_maps.push_back({mark, at.live_refs, at.live_values, at.derived});
    b_.emit({.code = OpCode::kMark, .mark = mark});
  }

 private:
  bool is_x64() const { return compilation_.isa() == Isa::kX64; }
  compat::AnyReg gp(Reg reg) const { return compat::gp(compilation_.isa(), reg); }

  Reg copy_of(Operand source) {
    const Reg copy = compilation_.new_register();
    b_.move(copy, source);
    return copy;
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

  asmjit::InvokeNode& invoke(const asmjit::Operand& target) {
    // The allocator gives a register one place at a time.
    for (auto argument = arguments_.begin(); argument != arguments_.end(); ++argument) {
      if (std::find(arguments_.begin(), argument, *argument) != argument)
        *argument = copy_of(*argument);
    }

    // a64::Compiler::invoke cannot take a label.
    const asmjit::InstId a64_call = target.WEIR_ASMJIT(isLabel, is_label)()
                                        ? asmjit::a64::Inst::kIdBl
                                        : asmjit::a64::Inst::kIdBlr;
    compat::Signature signature(asmjit::CallConvId::kCDecl);
    compat::describe_words(signature, arguments_.size(), result_.is_valid());
    asmjit::InvokeNode* node = nullptr;
    check(compilation_.cc().WEIR_ASMJIT(addInvokeNode, add_invoke_node)(
        compat::out(node), is_x64() ? asmjit::InstId{asmjit::x86::Inst::kIdCall} : a64_call, target,
        signature));
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      node->WEIR_ASMJIT(setArg, set_arg)(i, gp(arguments_[i]));
    }
    if (result_.is_valid()) node->WEIR_ASMJIT(setRet, set_ret)(0, gp(result_));
    return *node;
  }

  Compilation& compilation_;
  Builder& b_;
  Reg result_;
  Callee callee_;
  std::vector<Reg> arguments_;
};

}  // namespace
}  // namespace detail

using detail::CompiledCall;
using detail::compat::kMaxWords;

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
  b.operation("begin_function", [&] {
    compilation_->check_in_function(false);
    if (parameters.empty() || parameters.size() > kMaxWords) {
      b.refuse_operation("takes the thread and at most ", kMaxWords - 1, " more parameters");
    }
    for (const Reg parameter : parameters) {
      compilation_->check_register(parameter);
      if (std::ranges::count(parameters, parameter) > 1) {
        b.refuse_operation("the parameter ", b.name(parameter), " is listed twice");
      }
    }
  });

  detail::compat::Signature signature(asmjit::CallConvId::kCDecl);
  detail::compat::describe_words(signature, parameters.size(), true);
  asmjit::FuncNode* node = nullptr;
  detail::check(compilation_->cc().WEIR_ASMJIT(addFuncNode, add_func_node)(
      detail::compat::out(node), signature));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    node->WEIR_ASMJIT(setArg, set_arg)(i, detail::compat::gp(isa(), parameters[i]));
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

void CompilerEmitter::leave(Reg result) {
  builder().operation("leave", [&] {
    compilation_->check_in_function(true);
    if (result.is_valid()) compilation_->check_register(result);
  });
  const asmjit::Operand none;
  const asmjit::Operand word = detail::compat::gp(isa(), result);
  detail::check(
      compilation_->cc().WEIR_ASMJIT(addRet, add_ret)(result.is_valid() ? word : none, none));
}

// The allocator sees a call and a return.
void CompilerEmitter::leave_to(const Callee& callee, const std::vector<Reg>& arguments) {
  CompiledCall call(*compilation_, builder(), "leave_to", {}, callee, arguments,
                    detail::kRegisterArguments);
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
  CompiledCall call(*compilation_, builder(), "call", result, callee, arguments, kMaxWords, at);
  call.emit();
  call.add_stack_map(at);
}

void CompilerEmitter::call_runtime(Reg result, const Callee& callee,
                                   const std::vector<Reg>& arguments, const Safepoint& at) {
  CompiledCall call(*compilation_, builder(), "call_runtime", result, callee, arguments,
                    detail::kRegisterArguments, at);
  call.emit_through_exit_trampoline();
  call.add_stack_map(at);
}

void CompilerEmitter::call_leaf(Reg result, const Callee& callee,
                                const std::vector<Reg>& arguments) {
  CompiledCall(*compilation_, builder(), "call_leaf", result, callee, arguments, kMaxWords).emit();
}

}  // namespace weir
