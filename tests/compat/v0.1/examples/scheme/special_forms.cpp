// Each special form, in terms of the core forms. Expander::expression has counted the operands, and
// ends the scope of whatever a form declares.
#include <map>

#include "expander.h"

namespace scheme {
namespace {

constexpr std::size_t kMany = SIZE_MAX;

// The items of a list that must have from `min` to `max` of them.
std::span<const Datum> items_of(const Datum& list, std::size_t min, std::size_t max,
                                const std::string& usage) {
  if (list.kind != Datum::Kind::kList || list.items.size() < min || list.items.size() > max) {
    fail_syntax(list.site, "expected " + usage);
  }
  return list.items;
}

std::span<const Datum> bindings_of(const Datum& list, bool with_steps = false) {
  const std::string usage = with_steps ? "(name value [step])" : "(name value)";
  for (const Datum& binding : items_of(list, 0, kMany, "a list of " + usage)) {
    items_of(binding, 2, with_steps ? 3 : 2, usage);
  }
  return list.items;
}

}  // namespace

const Expander::SpecialForm* Expander::special_form(const std::string& keyword) {
  static const std::map<std::string, SpecialForm> kForms = {
      {"quote", {&Expander::expand_quote, 1, 1, "datum"}},
      {"lambda", {&Expander::expand_lambda, 2, kMany, "parameters body ..."}},
      {"set!", {&Expander::expand_set, 2, 2, "name value"}},
      {"begin", {&Expander::expand_begin, 1, kMany, "expression ..."}},
      {"if", {&Expander::expand_if, 2, 3, "test then [else]"}},
      {"when", {&Expander::expand_when, 2, kMany, "test expression ..."}},
      {"unless", {&Expander::expand_unless, 2, kMany, "test expression ..."}},
      {"and", {&Expander::expand_and, 0, kMany, "test ..."}},
      {"or", {&Expander::expand_or, 0, kMany, "test ..."}},
      {"cond", {&Expander::expand_cond, 1, kMany, "clause ..."}},
      {"case", {&Expander::expand_case, 2, kMany, "key clause ..."}},
      {"let", {&Expander::expand_let, 2, kMany, "[name] bindings body ..."}},
      {"let*", {&Expander::expand_let_star, 2, kMany, "bindings body ..."}},
      {"letrec", {&Expander::expand_letrec, 2, kMany, "bindings body ..."}},
      {"letrec*", {&Expander::expand_letrec, 2, kMany, "bindings body ..."}},
      {"do", {&Expander::expand_do, 2, kMany, "bindings (test result ...) expression ..."}},
  };
  const auto found = kForms.find(keyword);
  return found == kForms.end() ? nullptr : &found->second;
}

Node* Expander::expand_quote(const Datum&, Forms operands) { return constant(quoted(operands[0])); }

Node* Expander::expand_lambda(const Datum& form, Forms operands) {
  const Datum& parameters = operands[0];
  const bool has_rest = parameters.kind != Datum::Kind::kList;
  const bool is_bare = has_rest && parameters.kind != Datum::Kind::kDottedList;
  return procedure(form, is_bare ? operands.first(1) : parameters.items, has_rest,
                   operands.subspan(1));
}

Node* Expander::expand_set(const Datum&, Forms operands) {
  return assign(operands[0], expression(operands[1]));
}

Node* Expander::expand_begin(const Datum&, Forms operands) { return expressions(operands); }

// ---- Conditionals

Node* Expander::expand_if(const Datum&, Forms operands) {
  Node* test = expression(operands[0]);
  Node* then = expression(operands[1]);
  return branch(test, then, expressions(operands.subspan(2)));
}

Node* Expander::expand_when(const Datum&, Forms operands) {
  Node* test = expression(operands[0]);
  return branch(test, expressions(operands.subspan(1)), constant(kUnspecified));
}

Node* Expander::expand_unless(const Datum& form, Forms operands) {
  Node* node = expand_when(form, operands);
  std::swap(node->parts[1], node->parts[2]);
  return node;
}

Node* Expander::expand_and(const Datum& form, Forms operands) {
  if (operands.empty()) return constant(kTrue);
  Node* first = expression(operands[0]);
  if (operands.size() == 1) return first;
  return branch(first, expand_and(form, operands.subspan(1)), constant(kFalse));
}

Node* Expander::expand_or(const Datum& form, Forms operands) {
  if (operands.empty()) return constant(kFalse);
  Node* first = expression(operands[0]);
  if (operands.size() == 1) return first;
  Variable& tested = temporary();
  Node* rest = expand_or(form, operands.subspan(1));
  return sequence({bind(tested, first), branch(value_of(tested), value_of(tested), rest)});
}

Node* Expander::expand_cond(const Datum& form, Forms clauses) {
  if (clauses.empty()) return constant(kUnspecified);
  const Forms clause = items_of(clauses[0], 1, kMany, "(test expression ...)");
  if (is_keyword(clause[0], "else")) {
    if (clauses.size() > 1) fail_syntax(clauses[0].site, "else must be the last clause");
    return expressions(items_of(clauses[0], 2, kMany, "(else expression ...)").subspan(1));
  }

  Node* test = expression(clause[0]);
  if (clause.size() > 1 && !is_keyword(clause[1], "=>")) {
    Node* then = expressions(clause.subspan(1));
    return branch(test, then, expand_cond(form, clauses.subspan(1)));
  }
  Variable& tested = temporary();
  Node* then = consequent(clauses[0], tested);
  Node* rest = expand_cond(form, clauses.subspan(1));
  return sequence({bind(tested, test), branch(value_of(tested), then, rest)});
}

Node* Expander::expand_case(const Datum&, Forms operands) {
  Variable& key = temporary();
  return sequence({bind(key, expression(operands[0])), case_clauses(key, operands.subspan(1))});
}

Node* Expander::case_clauses(Variable& key, Forms clauses) {
  if (clauses.empty()) return constant(kUnspecified);
  const Datum& data = items_of(clauses[0], 2, kMany, "((datum ...) expression ...)")[0];
  Node* then = consequent(clauses[0], key);
  if (is_keyword(data, "else")) {
    if (clauses.size() > 1) fail_syntax(data.site, "else must be the last clause");
    return then;
  }

  Node* test = constant(kFalse);
  for (const Datum& datum : items_of(data, 0, kMany, "(datum ...)")) {
    Node* matches = call(data, {builtin("eqv?"), value_of(key), constant(quoted(datum))});
    test = branch(matches, constant(kTrue), test);
  }
  return branch(test, then, case_clauses(key, clauses.subspan(1)));
}

// What a clause gives once it is chosen: (test), (test => receiver) or (test expression ...).
Node* Expander::consequent(const Datum& clause, Variable& tested) {
  if (clause.items.size() == 1) return value_of(tested);
  if (!is_keyword(clause.items[1], "=>")) return expressions(Forms(clause.items).subspan(1));
  const Datum& receiver = items_of(clause, 3, 3, "(test => receiver)")[2];
  return call(clause, {expression(receiver), value_of(tested)});
}

// ---- Bindings and loops

// No value sees any of the names.
Expander::Nodes Expander::bind_all(Forms bindings) {
  Nodes steps;
  for (const Datum& binding : bindings) steps.push_back(expression(binding.items[1]));
  const std::size_t scope_start = scope_.size();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    steps[i] = bind(declare(bindings[i].items[0], scope_start), steps[i]);
  }
  return steps;
}

Node* Expander::expand_let(const Datum& form, Forms operands) {
  if (operands[0].kind == Datum::Kind::kSymbol) return expand_named_let(form, operands);
  Nodes steps = bind_all(bindings_of(operands[0]));
  steps.push_back(body(form, operands.subspan(1)));
  return sequence(std::move(steps));
}

// ((letrec ((name (lambda (parameter ...) body ...))) name) value ...)
Node* Expander::expand_named_let(const Datum& form, Forms operands) {
  const Datum& name = operands[0];
  std::vector<Datum> parameters;
  Nodes parts = {nullptr};
  for (const Datum& binding : bindings_of(operands[1])) {
    const Datum& parameter = binding.items[0];
    parameters.push_back({.kind = parameter.kind, .site = parameter.site, .text = parameter.text});
    parts.push_back(expression(binding.items[1]));
  }
  parts[0] = sequence({declare_undefined(name, scope_.size()),
                       assign(name, procedure(form, parameters, false, operands.subspan(2))),
                       expression(name)});
  return call(form, std::move(parts));
}

Node* Expander::expand_let_star(const Datum& form, Forms operands) {
  Nodes steps;
  for (const Datum& binding : bindings_of(operands[0])) steps.push_back(bind_all({&binding, 1})[0]);
  steps.push_back(body(form, operands.subspan(1)));
  return sequence(std::move(steps));
}

Node* Expander::expand_letrec(const Datum& form, Forms operands) {
  const Forms bindings = bindings_of(operands[0]);
  const std::size_t scope_start = scope_.size();
  Nodes steps;
  for (const Datum& binding : bindings) {
    steps.push_back(declare_undefined(binding.items[0], scope_start));
  }
  for (const Datum& binding : bindings) steps.push_back(expand_set(binding, binding.items));
  steps.push_back(body(form, operands.subspan(1)));
  return sequence(std::move(steps));
}

Node* Expander::expand_do(const Datum&, Forms operands) {
  const Forms bindings = bindings_of(operands[0], true);
  const Forms exit = items_of(operands[1], 1, kMany, "(test result ...)");
  Nodes steps = bind_all(bindings);

  // Each turn computes every step, and then binds the variables anew: closures keep the old ones.
  Nodes turn = {expressions(operands.subspan(2))};
  Nodes rebindings;
  for (const Datum& binding : bindings) {
    Variable& next = temporary();
    turn.push_back(bind(next, expression(binding.items[binding.items.size() == 3 ? 2 : 0])));
    rebindings.push_back(bind(*find(binding.items[0].text), value_of(next)));
  }
  turn.insert(turn.end(), rebindings.begin(), rebindings.end());

  steps.push_back(add({.kind = Kind::kUntil, .parts = {expression(exit[0]), sequence(turn)}}));
  steps.push_back(expressions(exit.subspan(1)));
  return sequence(std::move(steps));
}

}  // namespace scheme
