// From the core forms to machine code, one function at a time. translator.cpp has the forms,
// calls.cpp has functions and calls, and inline_primitives.cpp has car, cons, + and their kin.
//
// Two rules keep the collector right. Every value that may be an object is in a register that was
// declared with holds_value, so Weir updates it wherever it is live across a safepoint. And every
// other register that points into the heap, such as an untagged Ref, is dead before the next
// safepoint.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../evaluator.h"
#include "../trace.h"
#include "linker.h"
#include "machine.h"
#include "weir/asmjit_compiler.h"

namespace scheme {

class Translator {
 public:
  Translator(Runtime& runtime, Machine& machine, weir::CompilerEmitter& gc, Linker& linker)
      : runtime_(runtime),
        types_(runtime.types()),
        m_(machine),
        gc_(gc),
        linker_(linker),
        constants_(runtime.heap()) {}

  // Each emits a function from Thread to Value that makes the runtime's Call.
  void emit_procedure(const Procedure& procedure);
  void emit_bridge(Evaluator& evaluator);
  void emit_dispatcher();
  void emit_escape_stub(Escapes& escapes);

  // What the emitted function needs, besides its code.
  weir::ConstantPool& constants() { return constants_; }
  const CallSites& call_sites() const { return call_sites_; }

 private:
  using Registers = std::vector<Gp>;

  // ---- Forms

  Gp value(const Node& node);
  void tail(const Node& node);  // returns the value, or jumps to whoever gives it
  void branch_if_false(const Node& test, const Label& target);
  const Node& all_but_last(const Node& sequence);
  Gp choose(const std::function<void(const Label& if_false)>& test, const std::function<Gp()>& then,
            const std::function<Gp()>& otherwise);
  void loop(const Node& node);
  Gp closure(Procedure& procedure);

  // ---- Variables

  Gp global(const Node& node);
  Gp variable(const Node& node);
  Gp held_by(const Use& use);  // the value, or the box that it is in
  void bind(const Variable& variable, const Gp& value);
  void assign(const Node& node, const Gp& value);
  void check_defined(const Gp& value, const Node& node);

  // ---- Calls

  void take_arguments();
  Gp call(const Node& node);
  void tail_call(const Node& node);
  Registers arguments_of(const Node& node);
  void prepare_call(const Node& node, const Gp& callee, const Registers& arguments);
  Global* linked_global(const Node& call) const;
  weir::CallSite call_site(Global& global);
  void branch_if_reassigned(const Global& global, const Gp& callee,
                            std::function<void()> otherwise);
  Gp entry_of(const Gp& callee);
  Gp compiled_entry(const Gp& callee, const Label& if_none);

  // ---- Primitives

  Value known_callee(const Node& node) const;  // or kUndefined
  // "car/1" for a call of that primitive with one argument, if only an eval can change the callee.
  std::string known_primitive(const Node& node) const;
  bool is_inlined(const Node& node) const;
  bool is_inlined_test(const Node& node) const;
  Gp inline_value(const Node& node);
  void inline_test(const Node& node, const Label& if_false);
  void inline_tail(const Node& node);
  Registers inline_arguments(const Node& node, const std::function<void()>& if_replaced);
  Gp operate(const Node& node, const Registers& a, bool is_tail = false);
  void compare(const Node& node, const Registers& a, const Label& if_false);
  Label primitive_failure(const Node& node, const Registers& arguments);
  Gp cons(const Gp& car, const Gp& cdr, const Node* call = nullptr);
  weir::SlotAt vector_slot(const Gp& vector, const Gp& index, const Label& wrong);

  // ---- Pieces

  Gp new_value() { return gc_.holds_value(m_.new_register()); }
  Gp copy(const Gp& value);
  Gp immediate(Value value) { return m_.word(value.bits()); }  // no object, so nothing to update
  Gp address(const void* pointer) { return m_.word(weir::Address::of(pointer).bits()); }
  Gp constant(Value value);
  weir::Slot pooled(Value object);
  Gp root(weir::Slot slot);
  Gp load(const weir::SlotAt& slot);
  weir::SlotAt captured(const Gp& closure, std::uint32_t index) const {
    return gc_.element(closure, types_.closure, 1 + index);
  }
  Gp untagged(const Gp& value);
  Gp tagged(Tag tag, const Gp& object);
  void branch_unless_tag(const Gp& value, Tag tag, const Label& target);
  // A label for code that is emitted after the function's body, and ends by jumping or leaving.
  Label cold_path(std::function<void()> emit);
  // Likewise, for code that makes a call that throws.
  Label failure(std::function<void()> emit_throw);
  Label failure(void (*thrower)(), const Node* call = nullptr);

  Runtime& runtime_;
  const Types& types_;
  Machine& m_;
  weir::CompilerEmitter& gc_;
  Linker& linker_;
  weir::ConstantPool constants_;
  std::map<std::uint64_t, weir::Slot> pooled_;  // by address: nothing moves during a translation
  CallSites call_sites_;

  const Procedure* procedure_ = nullptr;
  Gp self_;             // the closure
  Registers incoming_;  // the arguments, from the Call or from a self tail call
  Registers variables_;
  Label start_;  // where a self tail call goes
  std::vector<std::pair<Label, std::function<void()>>> cold_paths_;
};

}  // namespace scheme
