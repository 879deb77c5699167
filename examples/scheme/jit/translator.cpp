#include "translator.h"

namespace scheme {
namespace {

void runtime_fail(weir::Mutator* mutator, void (*thrower)()) { traced(*mutator, thrower); }

void runtime_fail_undefined(weir::Mutator* mutator, const Node* node) {
  traced(*mutator, [&] { node->fail_undefined(); });
}

void runtime_note_assignment(Linker* linker, Global* global) { linker->note_assignment(*global); }

}  // namespace

// ---- Forms

Gp Translator::value(const Node& node) {
  runtime_.check_stack();
  switch (node.kind) {
    case Node::Kind::kConstant:
      return constant(runtime_.constant(node));
    case Node::Kind::kGlobal:
      return global(node);
    case Node::Kind::kVariable:
      return variable(node);
    case Node::Kind::kBind:
      bind(*node.use.variable, value(*node.parts[0]));
      break;
    case Node::Kind::kDefineGlobal:
    case Node::Kind::kSetGlobal:
    case Node::Kind::kSetVariable:
      assign(node, value(*node.parts[0]));
      break;
    case Node::Kind::kLambda:
      return closure(*node.procedure);
    case Node::Kind::kIf:
      return choose([&](const Label& if_false) { branch_if_false(*node.parts[0], if_false); },
                    [&] { return value(*node.parts[1]); }, [&] { return value(*node.parts[2]); });
    case Node::Kind::kUntil:
      loop(node);
      break;
    case Node::Kind::kSequence:
      return value(all_but_last(node));
    case Node::Kind::kCall:
      return is_inlined(node) ? inline_value(node) : call(node);
  }
  return immediate(kUnspecified);
}

void Translator::tail(const Node& node) {
  runtime_.check_stack();
  if (node.kind == Node::Kind::kIf) {
    const Label otherwise = m_.new_label();
    branch_if_false(*node.parts[0], otherwise);
    tail(*node.parts[1]);
    m_.bind(otherwise);
    tail(*node.parts[2]);
  } else if (node.kind == Node::Kind::kSequence) {
    tail(all_but_last(node));
  } else if (is_inlined(node)) {
    inline_tail(node);
  } else if (node.kind == Node::Kind::kCall) {
    tail_call(node);
  } else {
    gc_.leave(value(node));
  }
}

void Translator::branch_if_false(const Node& test, const Label& target) {
  if (is_inlined_test(test)) return inline_test(test, target);
  m_.branch(value(test), Condition::kEqual, kFalse.bits(), target);
}

const Node& Translator::all_but_last(const Node& sequence) {
  for (std::size_t i = 0; i + 1 < sequence.parts.size(); ++i) value(*sequence.parts[i]);
  return *sequence.parts.back();
}

Gp Translator::choose(const std::function<void(const Label& if_false)>& test,
                      const std::function<Gp()>& then, const std::function<Gp()>& otherwise) {
  const Gp result = new_value();
  const Label is_false = m_.new_label();
  const Label done = m_.new_label();
  test(is_false);
  m_.move(result, then());
  m_.jump(done);
  m_.bind(is_false);
  m_.move(result, otherwise());
  m_.bind(done);
  return result;
}

void Translator::loop(const Node& node) {
  const Label turn = m_.new_label();
  const Label test = m_.new_label();
  m_.jump(test);
  m_.bind(turn);
  value(*node.parts[1]);
  gc_.poll();
  m_.bind(test);
  branch_if_false(*node.parts[0], turn);
}

Gp Translator::closure(Procedure& procedure) {
  const Gp object = m_.new_register();
  const Program& program = *procedure.program;
  const std::uint64_t length = 1 + procedure.captures.size() + (program.is_from_eval ? 1 : 0);
  gc_.allocate_array(object, types_.closure, length,
                     {.on_failure = failure(Runtime::fail_out_of_memory)});
  // No safepoint lies between the allocation and these stores, so they need no barrier.
  gc_.store(gc_.element(object, types_.closure, 0), immediate(procedure.as_value()), weir::kFresh);
  for (std::uint32_t i = 0; i < procedure.captures.size(); ++i) {
    gc_.store(captured(object, i), held_by(procedure.captures[i]), weir::kFresh);
  }
  if (program.is_from_eval) {
    gc_.store(gc_.element(object, types_.closure, length - 1), constant(program.as_value()),
              weir::kFresh);
  }
  return tagged(Tag::kClosure, object);
}

// ---- Variables

Gp Translator::global(const Node& node) {
  const Gp result = root(node.global->root.slot());
  if (node.global->root.value() == kUndefined) check_defined(result, node);
  return result;
}

Gp Translator::variable(const Node& node) {
  const Variable& variable = *node.use.variable;
  Gp result = held_by(node.use);
  if (variable.is_boxed()) {
    result = load(gc_.field(untagged(result), types_.car));
  } else if (variable.is_assigned) {
    result = copy(result);  // the variable may change before the result is used
  }
  if (variable.starts_undefined) check_defined(result, node);
  return result;
}

Gp Translator::held_by(const Use& use) {
  if (!use.capture) return variables_[use.variable->index];
  return load(captured(untagged(self_), *use.capture));
}

void Translator::bind(const Variable& variable, const Gp& value) {
  m_.move(variables_[variable.index], variable.is_boxed() ? cons(value, immediate(kNil)) : value);
}

void Translator::assign(const Node& node, const Gp& value) {
  if (node.global != nullptr) {
    if (node.kind == Node::Kind::kSetGlobal) global(node);
    gc_.store_root(node.global->root.slot(), value);

    // if (global.target) linker.note_assignment(global);
    const Label done = m_.new_label();
    m_.branch(m_.load(address(&node.global->target), 0), Condition::kNotEqual, 0,
              cold_path([this, &node, done] {
                gc_.call_runtime({}, weir::Address::of(runtime_note_assignment),
                                 {address(&linker_), address(node.global)});
                m_.jump(done);
              }));
    m_.bind(done);
  } else if (node.use.variable->is_boxed()) {
    gc_.store(untagged(held_by(node.use)), types_.car, value);
  } else {
    m_.move(held_by(node.use), value);
  }
}

void Translator::check_defined(const Gp& value, const Node& node) {
  m_.branch(value, Condition::kEqual, kUndefined.bits(), failure([this, &node] {
              gc_.call_runtime({}, weir::Address::of(runtime_fail_undefined),
                               {address(&runtime_.mutator()), address(&node)});
            }));
}

// ---- Pieces

Gp Translator::copy(const Gp& value) {
  const Gp result = new_value();
  m_.move(result, value);
  return result;
}

// An object may move, so its address is never part of the code.
Gp Translator::constant(Value value) {
  return kCodec.is_ref(value) ? root(pooled(value)) : immediate(value);
}

weir::Slot Translator::pooled(Value object) {
  const auto [entry, is_new] = pooled_.try_emplace(object.bits());
  if (is_new) entry->second = constants_.add(object);
  return entry->second;
}

Gp Translator::root(weir::Slot slot) {
  const Gp result = new_value();
  gc_.load_root(result, slot);
  return result;
}

Gp Translator::load(const weir::SlotAt& slot) {
  const Gp result = new_value();
  gc_.load(result, slot);
  return result;
}

Gp Translator::untagged(const Gp& value) {
  const Gp object = m_.new_register();
  gc_.unbox(object, value);
  return object;
}

Gp Translator::tagged(Tag tag, const Gp& object) {
  const Gp result = new_value();
  gc_.box(result, object, bits_of(tag));
  return result;
}

void Translator::branch_unless_tag(const Gp& value, Tag tag, const Label& target) {
  m_.branch(m_.bit_and(value, kTagMask), Condition::kNotEqual, bits_of(tag), target);
}

Label Translator::cold_path(std::function<void()> emit) {
  return cold_paths_.emplace_back(m_.new_label(), std::move(emit)).first;
}

Label Translator::failure(std::function<void()> emit_throw) {
  return cold_path([this, emit_throw = std::move(emit_throw)] {
    emit_throw();
    gc_.leave();
  });
}

Label Translator::failure(void (*thrower)(), const Node* call) {
  return failure([this, thrower, call] {
    gc_.call_runtime({}, weir::Address::of(runtime_fail),
                     {address(&runtime_.mutator()), m_.word(weir::Address::of(thrower).bits())},
                     waiting_for(call));
  });
}

}  // namespace scheme
