#include "evaluator.h"

#include <algorithm>

#include "primitives.h"
#include "printer.h"
#include "trace.h"

namespace scheme {
namespace {

// Frames with many variables could use up the machine's memory before the native stack.
constexpr std::size_t kMaxStackValues = 1 << 26;

[[noreturn]] void fail_call(Runtime& runtime) {
  const Call& call = runtime.call();
  if (tag_of(call.callee) != Tag::kClosure) {
    call.node->fail("not a procedure: " + excerpt(runtime, call.callee));
  }
  const Procedure& callee = runtime.procedure_of(call.callee);
  const bool too_few = call.count < callee.min_arguments;
  const std::uint64_t limit = too_few ? callee.min_arguments : callee.max_arguments;
  const char* bound = !callee.has_rest() ? "" : too_few ? "at least " : "at most ";
  call.node->fail(callee.name + ": expected " + bound + std::to_string(limit) +
                  (limit == 1 ? " argument" : " arguments") + ", got " +
                  std::to_string(call.count));
}

Value defined(Value value, const Node& node) {
  if (value == kUndefined) node.fail_undefined();
  return value;
}

}  // namespace

Evaluator::Evaluator(Runtime& runtime, Loader& loader, StackPool& stacks)
    : runtime_(runtime),
      loader_(loader),
      coroutines_(*this, stack_, stacks),
      escapes_(*this, stack_) {
  stack_roots_ = runtime.heap().add_roots("interpreter stack", [this](weir::SlotVisitor& roots) {
    for (Value& value : stack_) roots.visit(slot_of(value));
  });
}

void Evaluator::compile_with(Compiler& compiler, std::uint64_t warm_up_calls) {
  compiler_ = &compiler;
  warm_up_calls_ = warm_up_calls;
}

void Evaluator::run(const Program& program) {
  for (Procedure* form : program.top_level) {
    try {
      runtime_.call().count = 0;
      runtime_.call().callee = runtime_.make_closure(*form);
      complete_call();
    } catch (Failure& failure) {
      finish_trace(failure, *form);
      throw;
    }
  }
}

// Tail calls come back to this loop, so they take no stack.
Value Evaluator::complete_call() {
  Value result = kPending;
  while (result == kPending) result = make_call();
  return result;
}

Value Evaluator::make_call() {
  const Call& call = runtime_.call();
  if (tag_of(call.callee) != Tag::kClosure) fail_call(runtime_);
  Procedure& callee = runtime_.procedure_of(call.callee);
  if (call.count < callee.min_arguments || call.count > callee.max_arguments) fail_call(runtime_);

  if (callee.primitive != nullptr) {
    Arguments arguments(runtime_, *this);
    return callee.primitive(arguments);
  }
  if (compiler_ != nullptr && callee.calls_from_cpp++ == warm_up_calls_) {
    compiler_->compile(callee);
    return kPending;  // a call from here would cost stack for each new procedure in a tail loop
  }
  if (!callee.entry) return interpret(callee);
  // Mutator::call marks where the C++ frames end, for the collector's walk of the stack.
  weir::Mutator& mutator = runtime_.mutator();
  return mutator.call<Value>(callee.entry, mutator.thread());
}

Value Evaluator::interpret(const Procedure& procedure) {
  const Call& call = runtime_.call();
  runtime_.mutator().poll();
  if (procedure.has_rest()) runtime_.gather_rest(procedure.min_arguments);

  const Frame frame = stack_.size();
  if (frame > kMaxStackValues) throw Failure("stack overflow; too many variables are live");
  stack_.resize(frame + 1 + procedure.variables.size());
  stack_[frame] = call.callee;
  for (std::uint64_t i = 0; i < call.count; ++i) {
    bind(procedure.variables[i], call.arguments[i], frame);
  }
  const Value result = evaluate_tail(*procedure.body, frame);
  stack_.resize(frame);
  return result;
}

inline Value Evaluator::evaluate(const Node& node, Frame frame) {
  const Value result = evaluate_tail(node, frame);
  if (result != kPending) return result;
  const Node* const call = runtime_.call().node;
  try {
    return complete_call();
  } catch (Failure& failure) {
    failure.frames.push_back(call);
    throw;
  }
}

Value Evaluator::evaluate_tail(const Node& node, Frame frame) {
  runtime_.check_stack();
  const std::vector<Node*>& parts = node.parts;
  switch (node.kind) {
    case Node::Kind::kConstant:
      return runtime_.constant(node);
    case Node::Kind::kGlobal:
      return defined(node.global->root.value(), node);
    case Node::Kind::kVariable: {
      const Value held = held_by(node.use, frame);
      return defined(node.use.variable->is_boxed() ? runtime_.car(held) : held, node);
    }
    case Node::Kind::kBind:
      bind(*node.use.variable, evaluate(*parts[0], frame), frame);
      break;
    case Node::Kind::kDefineGlobal:
    case Node::Kind::kSetGlobal:
    case Node::Kind::kSetVariable:
      assign(node, evaluate(*parts[0], frame), frame);
      break;
    case Node::Kind::kLambda:
      return make_closure(*node.procedure, frame);
    case Node::Kind::kIf:
      return evaluate_tail(*parts[evaluate(*parts[0], frame) != kFalse ? 1 : 2], frame);
    case Node::Kind::kUntil:
      while (evaluate(*parts[0], frame) == kFalse) {
        evaluate(*parts[1], frame);
        runtime_.mutator().poll();
      }
      break;
    case Node::Kind::kSequence:
      for (std::size_t i = 0; i + 1 < parts.size(); ++i) evaluate(*parts[i], frame);
      return evaluate_tail(*parts.back(), frame);
    case Node::Kind::kCall:
      return prepare_call(node, frame);
  }
  return kUnspecified;
}

Value Evaluator::prepare_call(const Node& node, Frame frame) {
  // Each part may collect, so the earlier ones wait on the stack.
  const std::size_t first = stack_.size();
  for (const Node* part : node.parts) stack_.push_back(evaluate(*part, frame));

  Call& call = runtime_.call();
  call.node = &node;
  call.callee = stack_[first];
  call.count = node.parts.size() - 1;
  std::copy_n(&stack_[first] + 1, call.count, call.arguments.begin());
  stack_.resize(first);
  return kPending;
}

Value Evaluator::make_closure(Procedure& procedure, Frame frame) {
  const Value closure = runtime_.make_closure(procedure);
  for (std::size_t i = 0; i < procedure.captures.size(); ++i) {
    const Value held = held_by(procedure.captures[i], frame);
    runtime_.mutator().store(runtime_.captured(closure, i), held, weir::kFresh);
  }
  return closure;
}

Value Evaluator::held_by(const Use& use, Frame frame) const {
  if (!use.capture) return stack_[frame + 1 + use.variable->index];
  return runtime_.mutator().load(runtime_.captured(stack_[frame], *use.capture));
}

void Evaluator::bind(const Variable& variable, Value value, Frame frame) {
  stack_[frame + 1 + variable.index] = variable.is_boxed() ? runtime_.cons(value, kNil) : value;
}

void Evaluator::assign(const Node& node, Value value, Frame frame) {
  if (node.global != nullptr) {
    if (node.kind == Node::Kind::kSetGlobal) defined(node.global->root.value(), node);
    node.global->root.set(value);
    if (node.global->target) compiler_->note_assignment(*node.global);
  } else if (node.use.variable->is_boxed()) {
    runtime_.set_car(held_by(node.use, frame), value);
  } else {
    stack_[frame + 1 + node.use.variable->index] = value;
  }
}

}  // namespace scheme
