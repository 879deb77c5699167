// Functions and calls. A compiled procedure takes the Thread, and finds the rest in the Call.
#include <cstddef>

#include "translator.h"

namespace scheme {
namespace {

using weir::Address;

// What emitted code calls. Each may collect or throw, so it is reached by call_runtime.
Value runtime_make_call(Evaluator* evaluator) {
  return traced(evaluator->runtime().mutator(), [&] { return evaluator->make_call(); });
}

void runtime_gather_rest(Runtime* runtime, std::uint64_t first) {
  traced(runtime->mutator(), [&] { runtime->gather_rest(first); });
}

// Its caller has no frame for a trace.
Value runtime_call_in_extent(Escapes* escapes) { return escapes->call_from_stub(); }

// The roots in the Call whose address is in `call`.
weir::SlotAt root_at(const Gp& call, std::size_t offset) {
  return {{call, static_cast<std::int32_t>(offset)}, weir::SlotKind::kValue};
}

weir::SlotAt callee_at(const Gp& call) { return root_at(call, offsetof(Call, callee)); }

weir::SlotAt argument_at(const Gp& call, std::size_t index) {
  return root_at(call, offsetof(Call, arguments) + index * sizeof(Value));
}

}  // namespace

void Translator::emit_procedure(const Procedure& procedure) {
  procedure_ = &procedure;
  // A frame keeps its code's object alive, and so the nodes whose addresses are in the code.
  pooled(procedure.program->as_value());
  const Gp thread = m_.new_register();
  gc_.begin_function(procedure.name, {thread});
  m_.branch(m_.stack_pointer(), Condition::kBelow,
            m_.load(thread, weir::Mutator::word_offset(kStackLimitWord)),
            failure(Runtime::fail_stack_overflow));
  take_arguments();

  // Every loop passes a poll, so that a pause never waits long for this thread.
  start_ = m_.new_label();
  m_.bind(start_);
  gc_.poll();
  for (std::size_t i = 0; i < procedure.variables.size(); ++i) variables_.push_back(new_value());
  for (std::size_t i = 0; i < incoming_.size(); ++i) bind(procedure.variables[i], incoming_[i]);
  tail(*procedure.body);

  for (const auto& [label, emit] : cold_paths_) {
    m_.bind(label);
    emit();
  }
  gc_.end_function();
}

// The entry of all that has no code: primitives, procedures that are interpreted or not yet
// compiled, and calls that are wrong. C++ makes the call, and a tail call goes on from here.
void Translator::emit_bridge(Evaluator& evaluator) {
  const Label start = m_.new_label();
  const Label pending = m_.new_label();
  gc_.begin_function("bridge", {m_.new_register()});
  const Gp result = new_value();
  m_.bind(start);
  gc_.call_runtime(result, Address::of(runtime_make_call), {address(&evaluator)});
  m_.branch(result, Condition::kEqual, kPending.bits(), pending);
  gc_.leave(result);

  m_.bind(pending);
  const Gp callee = root(slot_of(runtime_.call().callee));
  gc_.leave_to(compiled_entry(callee, start), {gc_.thread()});
  gc_.end_function();
}

// Jumps to the entry of whatever the Call's callee is.
void Translator::emit_dispatcher() {
  gc_.begin_function("dispatcher", {m_.new_register()});
  gc_.leave_to(entry_of(root(slot_of(runtime_.call().callee))), {gc_.thread()});
  gc_.end_function();
}

// Gives the result of the Call, or else the value that an escape lands with.
void Translator::emit_escape_stub(Escapes& escapes) {
  const Label landed = m_.new_label();
  gc_.begin_function("call/ec", {m_.new_register()});
  const Gp result = new_value();
  gc_.call_runtime(result, Address::of(runtime_call_in_extent), {address(&escapes)},
                   {.landing_pad = landed});
  m_.bind(landed);
  gc_.leave(result);
  gc_.end_function();
}

void Translator::take_arguments() {
  const Procedure& procedure = *procedure_;
  const Gp call = address(&runtime_.call());
  m_.branch(m_.load(call, offsetof(Call, count)),
            procedure.has_rest() ? Condition::kBelow : Condition::kNotEqual,
            procedure.min_arguments,
            failure([this] { gc_.call({}, linker_.bridge, {gc_.thread()}); }));
  if (procedure.has_rest()) {
    gc_.call_runtime({}, Address::of(runtime_gather_rest),
                     {address(&runtime_), m_.word(procedure.min_arguments)});
  }
  self_ = load(callee_at(call));
  for (std::size_t i = 0; i < procedure.parameter_count(); ++i) {
    incoming_.push_back(load(argument_at(call, i)));
  }
}

Gp Translator::call(const Node& node) {
  const Gp callee = value(*node.parts[0]);
  prepare_call(node, callee, arguments_of(node));
  // Weir saves the values that are still needed, and records where, in this call's stack map.
  const Gp result = new_value();
  if (Global* global = linked_global(node)) {
    const Label done = m_.new_label();
    branch_if_reassigned(*global, callee, [this, &node, result, done] {
      gc_.call(result, linker_.dispatcher, {gc_.thread()}, waiting_for(&node));
      m_.jump(done);
    });
    gc_.call(result, call_site(*global), {gc_.thread()}, waiting_for(&node));
    m_.bind(done);
  } else {
    gc_.call(result, entry_of(callee), {gc_.thread()}, waiting_for(&node));
  }
  return result;
}

void Translator::tail_call(const Node& node) {
  const Gp callee = value(*node.parts[0]);
  const Registers arguments = arguments_of(node);

  // if (callee == self) { incoming = arguments; goto start; }
  if (!procedure_->has_rest() && arguments.size() == incoming_.size()) {
    const Label another = m_.new_label();
    m_.branch(callee, Condition::kNotEqual, self_, another);
    for (std::size_t i = 0; i < arguments.size(); ++i) m_.move(incoming_[i], arguments[i]);
    m_.jump(start_);
    m_.bind(another);
  }
  prepare_call(node, callee, arguments);
  if (Global* global = linked_global(node)) {
    branch_if_reassigned(*global, callee,
                         [this] { gc_.leave_to(linker_.dispatcher, {gc_.thread()}); });
    gc_.leave_to(call_site(*global), {gc_.thread()});
  } else {
    gc_.leave_to(entry_of(callee), {gc_.thread()});
  }
}

Translator::Registers Translator::arguments_of(const Node& node) {
  Registers arguments;
  for (std::size_t i = 1; i < node.parts.size(); ++i) arguments.push_back(value(*node.parts[i]));
  return arguments;
}

void Translator::prepare_call(const Node& node, const Gp& callee, const Registers& arguments) {
  const Gp call = address(&runtime_.call());
  m_.store(call, offsetof(Call, node), address(&node));
  m_.store(call, offsetof(Call, count), m_.word(arguments.size()));
  gc_.store(callee_at(call), callee, weir::kRoot);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    gc_.store(argument_at(call, i), arguments[i], weir::kRoot);
  }
}

// The global that is called, if the call is to go through a site.
Global* Translator::linked_global(const Node& call) const {
  const Node& head = *call.parts[0];
  return head.kind == Node::Kind::kGlobal && Linker::links(*head.global) ? head.global : nullptr;
}

// All of a function's calls of one global share a site, so one patch serves them.
weir::CallSite Translator::call_site(Global& global) {
  const auto [entry, is_new] = call_sites_.try_emplace(&global);
  if (is_new) entry->second = gc_.new_call_site(linker_.link(global));
  return entry->second;
}

// A site follows its global, but (f (begin (set! f g) 1)) calls the old f.
void Translator::branch_if_reassigned(const Global& global, const Gp& callee,
                                      std::function<void()> otherwise) {
  if (!global.is_set && !global.environment->is_open()) return;
  m_.branch(callee, Condition::kNotEqual, root(global.root.slot()),
            cold_path(std::move(otherwise)));
}

// The callee's code, or else the bridge.
Gp Translator::entry_of(const Gp& callee) {
  const Label done = m_.new_label();
  const Gp entry = m_.word(linker_.bridge.bits());
  m_.move(entry, compiled_entry(callee, done));
  m_.bind(done);
  return entry;
}

Gp Translator::compiled_entry(const Gp& callee, const Label& if_none) {
  branch_unless_tag(callee, Tag::kClosure, if_none);
  const Gp procedure = load(gc_.element(untagged(callee), types_.closure, 0));
  const Gp entry = m_.load(procedure, offsetof(Procedure, entry));
  m_.branch(entry, Condition::kEqual, 0, if_none);
  return entry;
}

}  // namespace scheme
