// Weir for asmjit::Compiler, on x86-64 and AArch64: operands are virtual registers, and Weir works
// out what is live at each safepoint and builds the stack maps.
//
//   weir::CompilerEmitter gc(cc, heap.config());
//   const auto car = gc.holds_value(cc.newIntPtr());
//   const auto cell = gc.holds_ref(cc.newIntPtr());
//   gc.begin_function("list1", {cc.newIntPtr(), car});  // (Thread, car)
//   gc.allocate(cell, pair);                            // may collect, and then updates car
//   gc.store(cell, pair.field("car"), car, weir::kFresh);
//   gc.leave(cell);
//   gc.end_function();
//   weir::Code code = gc.finish();                      // in place of cc.finalize()
#pragma once

#include <asmjit/arm/a64compiler.h>
#include <asmjit/core.h>

#include <memory>
#include <string_view>
#include <vector>

#include "weir/asmjit.h"
#include "weir/emitter.h"

namespace weir {

namespace detail {
class Compilation;
}  // namespace detail

// Every Emitter operation works between begin_function() and end_function(), with 64-bit virtual
// registers. It makes its own temporaries, and clobbers only the flags.
//
// What the collector updates at a safepoint is each register that was declared with a holds_
// function and is live there, and each register that the Safepoint lists. They go to the stack and
// back only where a collection can happen: on the cold path of an allocation or poll, and around a
// call. A Safepoint cannot list stack words. In a StackFrame the listed ones keep their indices,
// and the declared ones follow.
//
// Safepoint::live_data, which may be words or floating(), and thread_copies make the same trip. So
// does thread(), under EmitterOptions::may_change_threads or where there are thread_copies.
class CompilerEmitter : public Emitter {
 public:
  // `compiler` is an x86::Compiler or an a64::Compiler, attached to its CodeHolder. The options'
  // `thread` and `temps` must be empty.
  CompilerEmitter(asmjit::BaseCompiler& compiler, const VmConfig& config,
                  const EmitterOptions& options = {});
  ~CompilerEmitter() override;

  // ---- References. A declaration holds wherever the register is used, and gives `reg` back.

  // At every safepoint that it is live across, `reg` holds a Ref or null. It starts as null.
  template <class Gp>
  Gp holds_ref(const Gp& reg) {
    declare(reg, SlotKind::kRaw, {});
    return reg;
  }
  // Likewise a Value.
  template <class Gp>
  Gp holds_value(const Gp& reg) {
    declare(reg, SlotKind::kValue, {});
    return reg;
  }
  // `reg` points into the object in `base`, which is declared already and is kept alive for it.
  // Nothing may be assigned to `base` while `reg` is live.
  template <class Gp>
  Gp holds_derived(const Gp& reg, Reg base) {
    declare(reg, SlotKind::kRaw, base);
    return reg;
  }

  // ---- Floating point

  // Lets a virtual register that was made for one float or one double be a parameter, an argument,
  // a result or live data: newXmmSs or newXmmSd on x86-64, and newVecS or newVecD on AArch64.
  static Reg floating(const asmjit::Operand& vector) { return Reg(vector.id()); }

  // ---- Functions. They have mapped frames: enter them by call() or by Mutator::call.

  // Adds a function whose parameters are words or floating(), at most 16, the first being the
  // Thread. To call it, bind a label just before this, or use the node's label.
  asmjit::FuncNode& begin_function(std::string_view name, const std::vector<Reg>& parameters);
  // For any other signature: takes over the function that the compiler has just added, and in which
  // `thread` will hold the Thread.
  void adopt_function(std::string_view name, Reg thread);
  // Returns, with `result` if there is one.
  void leave(Reg result = {});
  // A tail call, which cannot pass more arguments on the stack than this function received.
  void leave_to(const Callee& callee, const std::vector<Reg>& arguments);
  // In place of the compiler's own: adds the cold paths and what each safepoint saves. If it
  // throws, the compiler's code is of no further use.
  void end_function();

  // The register that holds the Thread in this function.
  Reg thread();

  // ---- Calls, as in Emitter. The arguments, at most 16, and the result are words or floating();
  // `result` may be {}, and may be one of the arguments. The thread is passed only if it is listed.
  //
  // Only the first three can have a Safepoint::landing_pad. Every register has its value there,
  // listed or not, except `result`: that holds the landing's word, unless it is floating().

  void call(Reg result, const Callee& callee, const std::vector<Reg>& arguments,
            const Safepoint& at = {});
  void call_runtime(Reg result, const Callee& callee, const std::vector<Reg>& arguments,
                    const Safepoint& at = {});
  void switch_stack(Reg result, Reg stack, Reg word, const Safepoint& at = {});
  // The compiler's own invoke() is a leaf call too, with any signature.
  void call_leaf(Reg result, const Callee& callee, const std::vector<Reg>& arguments);

  // finish(), bytes(), info() and offset_of() run the compiler's passes, once. Do not call its
  // finalize(), and emit nothing afterwards.

 private:
  CompilerEmitter(std::unique_ptr<detail::Compilation> compilation, const VmConfig& config,
                  const EmitterOptions& options);
  void declare(Reg reg, SlotKind kind, Reg base);

  std::unique_ptr<detail::Compilation> compilation_;
};

}  // namespace weir
