// From nested lists to the core forms of program.h. expander.cpp has variables, procedures and
// bodies; special_forms.cpp has one function for each keyword.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "program.h"
#include "reader.h"
#include "runtime.h"

namespace scheme {

class Expander {
 public:
  Expander(Runtime& runtime, Program& program) : runtime_(runtime), program_(program) {}

  // Fills in the program, whose object the caller must then hold. Throws BadInput. May collect.
  void expand(std::span<const Datum> forms);

 private:
  using Kind = Node::Kind;
  using Forms = std::span<const Datum>;
  using Nodes = std::vector<Node*>;

  struct SpecialForm {
    Node* (Expander::*expand)(const Datum& form, Forms operands);
    std::size_t min_operands;
    std::size_t max_operands;
    const char* usage;
  };

  // ---- Expressions and bodies

  Node* expression(const Datum& form);
  Node* expressions(Forms forms);
  Node* statement(const Datum& form);  // also takes definitions
  Node* body(const Datum& form, Forms forms);
  void declare_definitions(Forms forms, std::size_t scope_start, Nodes& steps);
  // `parameters` are symbols; with `has_rest`, the last takes the remaining arguments.
  Node* procedure(const Datum& form, Forms parameters, bool has_rest, Forms forms);
  Value quoted(const Datum& datum);

  // ---- Variables

  Variable& temporary();
  // Refuses a name that was already declared since `scope_start`.
  Variable& declare(const Datum& name, std::size_t scope_start);
  Node* declare_undefined(const Datum& name, std::size_t scope_start);
  Variable* find(const std::string& name) const;
  Node* access(const Datum& name, Kind if_local, Kind if_global, Nodes parts = {});
  Node* assign(const Datum& name, Node* value, Kind if_global = Kind::kSetGlobal);
  bool is_keyword(const Datum& datum, std::string_view keyword) const;
  bool is_form(const Datum& form, std::string_view keyword) const;

  // ---- Making nodes

  Procedure& add_procedure();
  std::uint32_t add_slot(Value value);
  Node* add(Node node);
  Node* constant(Value value);
  Node* builtin(const std::string& name);  // whatever the program has done to that name
  Node* value_of(Variable& variable) { return add({.kind = Kind::kVariable, .use = {&variable}}); }
  Node* bind(Variable& variable, Node* value);
  Node* sequence(Nodes steps);
  Node* branch(Node* test, Node* then, Node* otherwise);
  Node* call(const Datum& form, Nodes parts);

  // ---- Special forms

  static const SpecialForm* special_form(const std::string& keyword);
  Node* expand_quote(const Datum& form, Forms operands);
  Node* expand_lambda(const Datum& form, Forms operands);
  Node* expand_set(const Datum& form, Forms operands);
  Node* expand_begin(const Datum& form, Forms operands);
  Node* expand_if(const Datum& form, Forms operands);
  Node* expand_when(const Datum& form, Forms operands);
  Node* expand_unless(const Datum& form, Forms operands);
  Node* expand_and(const Datum& form, Forms operands);
  Node* expand_or(const Datum& form, Forms operands);
  Node* expand_cond(const Datum& form, Forms clauses);
  Node* expand_case(const Datum& form, Forms operands);
  Node* case_clauses(Variable& key, Forms clauses);
  Node* consequent(const Datum& clause, Variable& tested);
  Node* expand_let(const Datum& form, Forms operands);
  Node* expand_named_let(const Datum& form, Forms operands);
  Node* expand_let_star(const Datum& form, Forms operands);
  Node* expand_letrec(const Datum& form, Forms operands);
  Node* expand_do(const Datum& form, Forms operands);
  Nodes bind_all(Forms bindings);

  Runtime& runtime_;
  Program& program_;
  std::vector<weir::Root> slots_;   // what the program's object will hold
  Procedure* procedure_ = nullptr;  // the one being expanded
  std::vector<Variable*> scope_;    // the innermost comes last
};

}  // namespace scheme
