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

}  // namespace

std::string Translator::known_primitive(const Node& node) const {
  if (node.kind != Node::Kind::kCall) return {};
  const Node& head = *node.parts[0];
  Value callee = kUndefined;
  if (head.kind == Node::Kind::kConstant) callee = runtime_.mutator().load(head.constant);
  if (head.kind == Node::Kind::kGlobal && !head.global->is_assigned) {
    callee = head.global->root.value();
  }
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

void Translator::inline_test(const Node& node, const Label& if_false) {
  const std::string name = known_primitive(node);
  const Registers a = arguments_of(node);
  if (name == "not/1") return m_.branch(a[0], Condition::kNotEqual, kFalse.bits(), if_false);
  if (name == "null?/1") return m_.branch(a[0], Condition::kNotEqual, kNil.bits(), if_false);
  if (name == "pair?/1") return branch_unless_tag(a[0], Tag::kPair, if_false);
  if (kPredicates.contains(name)) return m_.branch(a[0], Condition::kNotEqual, a[1], if_false);

  const Label wrong = primitive_failure(node, a);
  for (const Gp& number : a) branch_unless_tag(number, Tag::kFixnum, wrong);
  m_.branch(a[0], kComparisons.at(name), a[1], if_false);
}

Gp Translator::inline_value(const Node& node) {
  if (is_inlined_test(node)) {
    return choose(node, [&] { return immediate(kTrue); }, [&] { return immediate(kFalse); });
  }
  const std::string name = known_primitive(node);
  const Registers a = arguments_of(node);
  if (name == "cons/2") return cons(a[0], a[1]);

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
    prepare_call(node, value(*node.parts[0]), arguments);
    gc_.call({}, bridge_, {gc_.thread()});
  });
}

Gp Translator::cons(const Gp& car, const Gp& cdr) {
  // If the allocation collects, Weir updates car, cdr and every other live value.
  const Gp pair = m_.new_register();
  gc_.allocate_unpublished(pair, types_.pair, {types_.car, types_.cdr},
                           {.on_failure = failure(Runtime::fail_out_of_memory)});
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
