// The interpreter, which also decides when a procedure is compiled.
#pragma once

#include <cstdint>
#include <vector>

#include "coroutines.h"
#include "escapes.h"
#include "loader.h"
#include "program.h"
#include "runtime.h"

namespace scheme {

// What the interpreter asks of the JIT.
class Compiler {
 public:
  // Sets the procedure's entry, unless it has to stay interpreted. May collect.
  virtual void compile(Procedure& procedure) = 0;
  // Must follow each assignment to a global that has a target.
  virtual void note_assignment(Global& global) = 0;

 protected:
  ~Compiler() = default;
};

// Every function may collect, and throws a Failure if the program goes wrong.
class Evaluator {
 public:
  Evaluator(Runtime& runtime, Loader& loader, StackPool& stacks);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  // Hands each procedure to `compiler`, once it has been interpreted `warm_up_calls` times.
  void compile_with(Compiler& compiler, std::uint64_t warm_up_calls);

  void run(const Program& program);
  // Makes the runtime's Call. Gives kPending if there is still a Call to make: a tail call, or the
  // same one if its callee has just been compiled.
  Value make_call();
  // Makes the Call and all its tail calls.
  Value complete_call();

  Runtime& runtime() { return runtime_; }
  Loader& loader() { return loader_; }
  Coroutines& coroutines() { return coroutines_; }
  Escapes& escapes() { return escapes_; }

 private:
  // Where an activation starts in `stack_`: the closure comes first, and then the variables. The
  // closure keeps the nodes that are running alive.
  using Frame = std::size_t;

  Value interpret(const Procedure& procedure);
  Value evaluate(const Node& node, Frame frame);
  Value evaluate_tail(const Node& node, Frame frame);  // may give kPending
  Value prepare_call(const Node& node, Frame frame);
  Value make_closure(Procedure& procedure, Frame frame);

  Value held_by(const Use& use, Frame frame) const;  // the value, or the box that it is in
  void bind(const Variable& variable, Value value, Frame frame);
  void assign(const Node& node, Value value, Frame frame);

  Runtime& runtime_;
  Loader& loader_;
  std::vector<Value> stack_;  // all that the current fiber's frames need after a collection
  weir::Registration stack_roots_;
  Coroutines coroutines_;
  Escapes escapes_;
  Compiler* compiler_ = nullptr;
  std::uint64_t warm_up_calls_ = 0;
};

}  // namespace scheme
