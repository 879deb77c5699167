// A program after expansion: a tree of a few core forms, with every variable resolved. The
// interpreter walks it, and the JIT translates it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "failure.h"
#include "value.h"
#include "weir/heap.h"

namespace scheme {

class Arguments;
struct Procedure;

struct Global {
  weir::Root root;
  bool is_assigned = false;  // if not, its value will never change
};

struct Variable {
  std::string name;
  const Procedure* owner = nullptr;
  std::uint32_t index = 0;  // among its owner's variables
  bool is_assigned = false;
  bool is_captured = false;
  bool starts_undefined = false;  // it is bound by letrec or an inner define

  // Closures copy what they capture. So a variable that also changes lives in a box, which is the
  // car of a pair, and they copy that.
  bool is_boxed() const { return is_assigned && is_captured; }
};

// A variable as one procedure sees it: its own, or the nth that it captured.
struct Use {
  Variable* variable = nullptr;
  std::optional<std::uint32_t> capture = {};
};

struct Node {
  enum class Kind : std::uint8_t {
    kConstant,      // the value in `constant`
    kGlobal,        // the value of `global`
    kDefineGlobal,  // `global` = parts[0]
    kSetGlobal,     // likewise, if it is defined
    kVariable,      // the value of `use`
    kBind,          // a new instance of `use`, which holds parts[0]
    kSetVariable,   // `use` = parts[0]
    kLambda,        // a closure of `procedure`
    kIf,            // parts[0] ? parts[1] : parts[2]
    kUntil,         // while (!parts[0]) parts[1]
    kSequence,      // each part in turn, and the value of the last
    kCall,          // parts[0](parts[1], ...), evaluated from left to right
  };

  Kind kind = Kind::kConstant;
  Site site = {};
  std::vector<Node*> parts = {};
  weir::Slot constant = {};
  std::string name = {};  // of the global or the variable
  Global* global = nullptr;
  Use use = {};
  Procedure* procedure = nullptr;

  [[noreturn]] void fail_undefined() const {
    throw Failure(site, global != nullptr ? "unbound variable: " + name
                                          : name + " is used before its definition");
  }
};

struct Procedure {
  std::string name = "lambda";
  std::uint64_t min_arguments = 0;
  std::uint64_t max_arguments = 0;

  // Either C++...
  Value (*primitive)(Arguments&) = nullptr;
  // ...or Scheme.
  const Node* body = nullptr;
  Procedure* parent = nullptr;
  std::deque<Variable> variables = {};  // the parameters come first
  std::vector<Use> captures = {};       // as the parent sees them
  std::uint64_t node_count = 0;

  std::uint64_t calls_from_cpp = 0;
  weir::Address entry = {};  // once it is compiled: a function from Thread to Value

  bool has_rest() const { return max_arguments > min_arguments; }
  std::uint64_t parameter_count() const { return min_arguments + (has_rest() ? 1 : 0); }
  // What a closure holds. The address is even, so the collector leaves it alone.
  Value as_value() { return Value(weir::Address::of(this).bits()); }
};

// Owns the tree of one file. It starts with copies of its library's globals, so a program that
// redefines `reverse` does not break the prelude.
struct Program {
  Program(weir::Heap& heap, const Program* library) : library(library), constants(heap) {}

  const Program* library;
  std::map<std::string, Global> globals;
  weir::ConstantPool constants;
  std::deque<Node> nodes;
  std::deque<Procedure> procedures;
  std::vector<Procedure*> top_level;  // one for each form, without parameters
};

}  // namespace scheme
