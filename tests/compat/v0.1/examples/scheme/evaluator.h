// The interpreter, which also decides when a procedure is compiled.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "program.h"
#include "runtime.h"

namespace scheme {

// Every function may collect, and throws a Failure if the program goes wrong.
class Evaluator {
 public:
  explicit Evaluator(Runtime& runtime);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  // Hands each procedure to `compile`, once it has been interpreted `warm_up_calls` times.
  void compile_with(std::function<void(Procedure&)> compile, std::uint64_t warm_up_calls);

  void run(const Program& program);
  // Makes the runtime's Call. Gives kPending if that ended in a tail call, which is now the Call.
  Value make_call();

 private:
  // Where an activation starts in `stack_`: the closure comes first, and then the variables.
  using Frame = std::size_t;

  Value complete(Value result);
  Value interpret(const Procedure& procedure);
  Value evaluate(const Node& node, Frame frame) { return complete(evaluate_tail(node, frame)); }
  Value evaluate_tail(const Node& node, Frame frame);  // may give kPending
  Value prepare_call(const Node& node, Frame frame);
  Value make_closure(Procedure& procedure, Frame frame);

  Value held_by(const Use& use, Frame frame) const;  // the value, or the box that it is in
  void bind(const Variable& variable, Value value, Frame frame);
  void assign(const Node& node, Value value, Frame frame);

  Runtime& runtime_;
  std::vector<Value> stack_;  // all that the interpreter needs after a collection
  weir::Registration stack_roots_;
  std::function<void(Procedure&)> compile_;
  std::uint64_t warm_up_calls_ = 0;
};

}  // namespace scheme
