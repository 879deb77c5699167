// The primitives that become a few instructions instead of a call. Each check here fails exactly
// when the C++ primitive would, so the failure path leaves the message to that one.
#include <map>
#include <set>

#include "translator.h"

namespace scheme {
namespace {

// When each comparison is false.
const std::map<std::string, Condition> kComparisons = {{"=/2", Condition::kNotEqual},
                                                       {"</2", Condition::kGreaterOrEqual},
                                                       {">/2", Condition::kLessOrEqual},
                                                       {"<=/2", Condition::kGreater},
                                                       {">=/2", Condition::kLess}};
const std::set<std::string> kPredicates = {"eq?/2", "eqv?/2", "not/1", "null?/1", "pair?/1"};
const std::set<std::string> kOperations = {
    "+/2",   "-/2",        "*/2",        "cons/2",       "car/1",
    "cdr/1", "set-car!/2", "set-cdr!/2", "vector-ref/2", "vector-set!/3"};

bool is_replaceable(const Node& call) {
  const Global* global = call.parts[0]->global;
  return global != nullptr && global->environment->is_open();
}

}  // namespace

Value Translator::known_callee(const Node& node) const {
  if (node.kind != Node::Kind::kCall) return kUndefined;
  const Node& head = *node.parts[0];
  if (head.kind == Node::Kind::kConstant) return runtime_.constant(head);
  if (head.kind != Node::Kind::kGlobal || head.global->is_assigned) return kUndefined;
  return head.global->root.value();
}

std::string Translator::known_primitive(const Node& node) const {
  const Value callee = known_callee(node);
  if (tag_of(callee) != Tag::kClosure) return {};
  const Procedure& procedure = runtime_.procedure_of(callee);
  if (procedure.primitive == nullptr) return {};
  return procedure.name + "/" + std::to_string(node.parts.size() - 1);
}

bool Translator::is_inlined_test(const Node& node) const {
  const std::string name = known_primitive(node);
  return kPredicates.contains(name) || kComparisons.contains(name);
}

bool Translator::is_inlined(const Node& node) const {
  return is_inlined_test(node) || kOperations.contains(known_primitive(node));
}

Gp Translator::inline_value(const Node& node) {
  if (!is_replaceable(node)) return operate(node, arguments_of(node));
  const Gp result = new_value();
  const Label done = m_.new_label();
  const Registers arguments = inline_arguments(node, [this, &node, result, done] {
    gc_.call(result, linker_.dispatcher, {gc_.thread()}, waiting_for(&node));
    m_.jump(done);
  });
  m_.move(result, operate(node, arguments));
  m_.bind(done);
  return result;
}

void Translator::inline_test(const Node& node, const Label& if_false) {
  const Label if_true = m_.new_label();
  const Registers arguments = inline_arguments(node, [this, &node, if_true, if_false] {
    const Gp result = new_value();
    gc_.call(result, linker_.dispatcher, {gc_.thread()}, waiting_for(&node));
    m_.branch(result, Condition::kEqual, kFalse.bits(), if_false);
    m_.jump(if_true);
  });
  compare(node, arguments, if_false);
  m_.bind(if_true);
}

void Translator::inline_tail(const Node& node) {
  const Registers arguments =
      inline_arguments(node, [this] { gc_.leave_to(linker_.dispatcher, {gc_.thread()}); });
  gc_.leave(operate(node, arguments, true));
}

// Evaluates the arguments. If an eval has replaced the primitive, the code fills in the Call
// instead, and goes on with what `if_replaced` emits.
Translator::Registers Translator::inline_arguments(const Node& node,
                                                   const std::function<void()>& if_replaced) {
  if (!is_replaceable(node)) return arguments_of(node);
  const Gp callee = value(*node.parts[0]);
  Registers arguments = arguments_of(node);
  const Label replaced = cold_path([this, &node, callee, arguments, if_replaced] {
    prepare_call(node, callee, arguments);
    if_replaced();
  });
  m_.branch(callee, Condition::kNotEqual, constant(known_callee(node)), replaced);
  return arguments;
}

void Translator::compare(const Node& node, const Registers& a, const Label& if_false) {
  const std::string name = known_primitive(node);
  if (name == "not/1") return m_.branch(a[0], Condition::kNotEqual, kFalse.bits(), if_false);
  if (name == "null?/1") return m_.branch(a[0], Condition::kNotEqual, kNil.bits(), if_false);
  if (name == "pair?/1") return branch_unless_tag(a[0], Tag::kPair, if_false);
  if (kPredicates.contains(name)) return m_.branch(a[0], Condition::kNotEqual, a[1], if_false);

  const Label wrong = primitive_failure(node, a);
  for (const Gp& number : a) branch_unless_tag(number, Tag::kFixnum, wrong);
  m_.branch(a[0], kComparisons.at(name), a[1], if_false);
}

Gp Translator::operate(const Node& node, const Registers& a, bool is_tail) {
  if (is_inlined_test(node)) {
    return choose([&](const Label& if_false) { compare(node, a, if_false); },
                  [&] { return immediate(kTrue); }, [&] { return immediate(kFalse); });
  }
  const std::string name = known_primitive(node);
  if (name == "cons/2") return cons(a[0], a[1], is_tail ? nullptr : &node);

  const Label wrong = primitive_failure(node, a);
  const auto half = [&](const weir::Field& field) {
    branch_unless_tag(a[0], Tag::kPair, wrong);
    return gc_.field(untagged(a[0]), field);
  };
  // Nothing is known about the object or the value, so this store has the whole barrier.
  const auto set = [&](const weir::SlotAt& slot) {
    gc_.store(slot, a.back());
    return immediate(kUnspecified);
  };
  if (name == "car/1") return load(half(types_.car));
  if (name == "cdr/1") return load(half(types_.cdr));
  if (name == "set-car!/2") return set(half(types_.car));
  if (name == "set-cdr!/2") return set(half(types_.cdr));
  if (name == "vector-ref/2") return load(vector_slot(a[0], a[1], wrong));
  if (name == "vector-set!/3") return set(vector_slot(a[0], a[1], wrong));

  // A fixnum is its number times eight, so the machine's overflow is ours.
  for (const Gp& number : a) branch_unless_tag(number, Tag::kFixnum, wrong);
  if (name == "+/2") return m_.add(a[0], a[1], wrong);
  if (name == "-/2") return m_.subtract(a[0], a[1], wrong);
  return m_.multiply(a[0], m_.shift_right(a[1], kTagBits), wrong);
}

Label Translator::primitive_failure(const Node& node, const Registers& arguments) {
  return failure([this, &node, arguments] {
    prepare_call(node, constant(known_callee(node)), arguments);
    gc_.call({}, linker_.bridge, {gc_.thread()}, waiting_for(&node));
  });
}

Gp Translator::cons(const Gp& car, const Gp& cdr, const Node* call) {
  // If the allocation collects, Weir updates car, cdr and every other live value.
  const Gp pair = m_.new_register();
  gc_.allocate_unpublished(pair, types_.pair, {types_.car, types_.cdr},
                           {.on_failure = failure(Runtime::fail_out_of_memory, call)});
  gc_.store(pair, types_.car, car, weir::kFresh);
  gc_.store(pair, types_.cdr, cdr, weir::kFresh);
  gc_.publish();
  return tagged(Tag::kPair, pair);
}

weir::SlotAt Translator::vector_slot(const Gp& vector, const Gp& index, const Label& wrong) {
  branch_unless_tag(vector, Tag::kVector, wrong);
  branch_unless_tag(index, Tag::kFixnum, wrong);
  const Gp object = untagged(vector);
  const Gp position = m_.shift_right(index, kTagBits);
  const Gp length = m_.new_register();
  gc_.array_length(length, object);
  m_.branch(position, Condition::kAboveOrEqual, length, wrong);  // a negative index too
  return gc_.element(object, types_.vector, position);
}

}  // namespace scheme
