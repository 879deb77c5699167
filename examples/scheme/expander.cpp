#include "expander.h"

#include <algorithm>
#include <utility>

namespace scheme {
namespace {

// How `procedure` gets at `variable`. Each procedure on the way to its owner captures it.
Use reach(Procedure& procedure, Variable& variable) {
  if (variable.owner == &procedure) return {&variable};
  variable.is_captured = true;
  std::vector<Use>& captures = procedure.captures;
  const auto index = std::ranges::find(captures, &variable, &Use::variable) - captures.begin();
  if (index == std::ssize(captures)) captures.push_back(reach(*procedure.parent, variable));
  return {&variable, static_cast<std::uint32_t>(index)};
}

Value library_value(const Environment* library, const std::string& name) {
  for (; library != nullptr; library = library->library) {
    const auto found = library->globals.find(name);
    if (found != library->globals.end()) return found->second.root.value();
  }
  return kUndefined;
}

bool is_list(const Datum& datum) {
  return datum.kind == Datum::Kind::kList || datum.kind == Datum::Kind::kDottedList;
}

// The name in (define name value) or (define (name parameter ...) body ...).
const Datum& defined_name(const Datum& form) {
  const std::vector<Datum>& items = form.items;
  if (items.size() >= 3 && is_list(items[1]) && !items[1].items.empty()) return items[1].items[0];
  if (items.size() != 3) fail_syntax(form.site, "expected (define name value)");
  return items[1];
}

const std::string& variable_name(const Datum& name) {
  if (name.kind != Datum::Kind::kSymbol) fail_syntax(name.site, "expected a variable's name");
  return name.text;
}

}  // namespace

void Expander::expand(Forms forms) {
  for (const Datum& form : forms) {
    procedure_ = &add_procedure();
    procedure_->name = "top level";
    procedure_->site = form.site;
    procedure_->body = statement(form);
    program_.top_level.push_back(procedure_);
  }
  const Value vector = runtime_.make_vector(slots_.size(), kFalse);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    runtime_.mutator().store(runtime_.element(vector, i), slots_[i].value());
  }
  program_.object = object_of(vector);
}

Node* Expander::expression(const Datum& form) {
  runtime_.check_stack();
  if (form.kind == Datum::Kind::kSymbol) return access(form, Kind::kVariable, Kind::kGlobal);
  if (!is_list(form)) return constant(quoted(form));
  if (form.kind == Datum::Kind::kDottedList) fail_syntax(form.site, "a dot in an expression");
  if (form.items.empty()) fail_syntax(form.site, "() is not an expression; write '()");
  if (is_form(form, "define")) fail_syntax(form.site, "define belongs at top level or in a body");

  const std::string& head = form.items[0].text;
  const Forms operands = Forms(form.items).subspan(1);
  if (const SpecialForm* special = special_form(head); special != nullptr && is_form(form, head)) {
    if (operands.size() < special->min_operands || operands.size() > special->max_operands) {
      fail_syntax(form.site, "expected (" + head + " " + special->usage + ")");
    }
    const std::size_t scope_start = scope_.size();
    Node* result = (this->*special->expand)(form, operands);
    scope_.resize(scope_start);
    return result;
  }

  Nodes parts;
  for (const Datum& item : form.items) parts.push_back(expression(item));
  return call(form, std::move(parts));
}

Node* Expander::expressions(Forms forms) {
  Nodes steps;
  for (const Datum& form : forms) steps.push_back(expression(form));
  return sequence(std::move(steps));
}

Node* Expander::statement(const Datum& form) {
  runtime_.check_stack();
  if (is_form(form, "begin")) {
    Nodes steps;
    for (const Datum& item : Forms(form.items).subspan(1)) steps.push_back(statement(item));
    return sequence(std::move(steps));
  }
  if (!is_form(form, "define")) return expression(form);

  const Datum& name = defined_name(form);
  const Datum& target = form.items[1];
  Node* value =
      is_list(target) && !target.items.empty()
          ? procedure(form, Forms(target.items).subspan(1), target.kind == Datum::Kind::kDottedList,
                      Forms(form.items).subspan(2))
          : expression(form.items[2]);
  return assign(name, value, Kind::kDefineGlobal);
}

// A body's definitions are in scope throughout it, as if by letrec*.
Node* Expander::body(const Datum& form, Forms forms) {
  if (forms.empty() || is_form(forms.back(), "define")) {
    fail_syntax(form.site, "a body must end with an expression");
  }
  Nodes steps;
  declare_definitions(forms, scope_.size(), steps);
  for (const Datum& item : forms) steps.push_back(statement(item));
  return sequence(std::move(steps));
}

void Expander::declare_definitions(Forms forms, std::size_t scope_start, Nodes& steps) {
  runtime_.check_stack();
  for (const Datum& form : forms) {
    if (is_form(form, "define")) {
      steps.push_back(declare_undefined(defined_name(form), scope_start));
    } else if (is_form(form, "begin")) {
      declare_definitions(form.items, scope_start, steps);
    }
  }
}

Node* Expander::procedure(const Datum& form, Forms parameters, bool has_rest, Forms forms) {
  if (parameters.size() >= kMaxArguments) fail_syntax(form.site, "too many parameters");
  Procedure& inner = add_procedure();
  inner.min_arguments = parameters.size() - (has_rest ? 1 : 0);
  inner.max_arguments = has_rest ? kMaxArguments : parameters.size();
  inner.parent = std::exchange(procedure_, &inner);

  const std::size_t scope_start = scope_.size();
  for (const Datum& parameter : parameters) declare(parameter, scope_start);
  inner.body = body(form, forms);
  scope_.resize(scope_start);
  procedure_ = inner.parent;
  return add({.kind = Kind::kLambda, .procedure = &inner});
}

// Builds a datum in the heap. Making each item may move the list or vector that is half built.
Value Expander::quoted(const Datum& datum) {
  runtime_.check_stack();
  if (datum.kind == Datum::Kind::kImmediate) return datum.immediate;
  if (datum.kind == Datum::Kind::kSymbol) return runtime_.intern(datum.text);
  if (datum.kind == Datum::Kind::kString) return runtime_.make_string(datum.text);

  weir::HandleScope scope(runtime_.mutator());
  const weir::Handle result = scope.hold(kNil);
  std::size_t count = datum.items.size();
  if (datum.kind == Datum::Kind::kVector) result.set(runtime_.make_vector(count, kFalse));
  if (datum.kind == Datum::Kind::kDottedList) result.set(quoted(datum.items[--count]));
  while (count-- > 0) {
    const Value item = quoted(datum.items[count]);
    if (datum.kind == Datum::Kind::kVector) {
      runtime_.mutator().store(runtime_.element(result.value(), count), item);
    } else {
      result.set(runtime_.cons(item, result.value()));
    }
  }
  return result.value();
}

Variable& Expander::temporary() {
  const auto index = static_cast<std::uint32_t>(procedure_->variables.size());
  return procedure_->variables.emplace_back(Variable{.owner = procedure_, .index = index});
}

Variable& Expander::declare(const Datum& name, std::size_t scope_start) {
  Variable& variable = temporary();
  variable.name = variable_name(name);
  for (const Variable* other : std::span(scope_).subspan(scope_start)) {
    if (other->name == name.text) fail_syntax(name.site, name.text + " is bound twice");
  }
  scope_.push_back(&variable);
  return variable;
}

Node* Expander::declare_undefined(const Datum& name, std::size_t scope_start) {
  Variable& variable = declare(name, scope_start);
  variable.starts_undefined = true;
  return bind(variable, constant(kUndefined));
}

Variable* Expander::find(const std::string& name) const {
  const auto found = std::ranges::find(scope_.rbegin(), scope_.rend(), name, &Variable::name);
  return found == scope_.rend() ? nullptr : *found;
}

Node* Expander::access(const Datum& name, Kind if_local, Kind if_global, Nodes parts) {
  Node* node = add({.kind = if_local,
                    .site = name.site,
                    .parts = std::move(parts),
                    .name = variable_name(name)});
  if (Variable* variable = find(name.text)) {
    node->use = reach(*procedure_, *variable);
    return node;
  }
  if (special_form(name.text) != nullptr || name.text == "define") {
    fail_syntax(name.site, name.text + " is a keyword, not a variable");
  }
  Environment& environment = program_.environment;
  if (!environment.globals.contains(name.text)) {
    const Value inherited = library_value(environment.library, name.text);
    environment.globals.emplace(name.text,
                                Global{weir::Root(runtime_.heap(), inherited), &environment});
  }
  node->kind = if_global;
  node->global = &environment.globals.at(name.text);
  return node;
}

Node* Expander::assign(const Datum& name, Node* value, Kind if_global) {
  Node* node = access(name, Kind::kSetVariable, if_global, {value});
  (node->global != nullptr ? node->global->is_assigned : node->use.variable->is_assigned) = true;
  if (node->kind == Kind::kSetGlobal) node->global->is_set = true;
  if (value->kind == Kind::kLambda) value->procedure->name = name.text;
  return node;
}

// A local variable hides a keyword.
bool Expander::is_keyword(const Datum& datum, std::string_view keyword) const {
  return datum.is_symbol(keyword) && find(datum.text) == nullptr;
}

bool Expander::is_form(const Datum& form, std::string_view keyword) const {
  return form.kind == Datum::Kind::kList && !form.items.empty() &&
         is_keyword(form.items[0], keyword);
}

Procedure& Expander::add_procedure() {
  return program_.procedures.emplace_back(
      Procedure{.program = &program_, .code_slot = add_slot(kFalse)});
}

std::uint32_t Expander::add_slot(Value value) {
  slots_.emplace_back(runtime_.heap(), value);
  return static_cast<std::uint32_t>(slots_.size() - 1);
}

Node* Expander::add(Node node) {
  ++procedure_->node_count;
  node.owner = procedure_;
  return &program_.nodes.emplace_back(std::move(node));
}

Node* Expander::constant(Value value) {
  if (!kCodec.is_ref(value)) return add({.immediate = value});
  return add({.program = &program_, .slot = add_slot(value)});
}

Node* Expander::builtin(const std::string& name) {
  return constant(library_value(program_.environment.library, name));
}

Node* Expander::bind(Variable& variable, Node* value) {
  return add({.kind = Kind::kBind, .parts = {value}, .use = {&variable}});
}

Node* Expander::sequence(Nodes steps) {
  if (steps.empty()) return constant(kUnspecified);
  return steps.size() == 1 ? steps[0] : add({.kind = Kind::kSequence, .parts = std::move(steps)});
}

Node* Expander::branch(Node* test, Node* then, Node* otherwise) {
  return add({.kind = Kind::kIf, .parts = {test, then, otherwise}});
}

Node* Expander::call(const Datum& form, Nodes parts) {
  if (parts.size() - 1 > kMaxArguments) fail_syntax(form.site, "too many arguments");
  return add({.kind = Kind::kCall, .site = form.site, .parts = std::move(parts)});
}

}  // namespace scheme
