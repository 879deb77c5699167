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
#include "weir/code.h"
#include "weir/heap.h"

namespace scheme {

class Arguments;
struct Environment;
struct Procedure;
struct Program;

struct Global {
  weir::Root root;
  const Environment* environment = nullptr;
  bool is_assigned = false;  // by a define or a set! that has been expanded so far
  bool is_set = false;       // by a set!

  // See jit/linker.h.
  std::map<Procedure*, weir::CallSite> call_sites = {};
  weir::Address target = {};  // where they go; if null, an assignment need not tell the Linker
  std::uint32_t reassignments = 0;
};

// The globals of one file. It starts with copies of its library's, so a program that redefines
// `reverse` does not break the prelude.
struct Environment {
  const Environment* library = nullptr;
  std::map<std::string, Global> globals = {};

  // Whether any call may bring new code, which may assign any global.
  bool is_open() const { return globals.contains("eval"); }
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
    kConstant,      // `immediate`, or else the object in that `slot` of `program`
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
  const Procedure* owner = nullptr;  // whose body it is in
  std::vector<Node*> parts = {};
  Value immediate = {};
  const Program* program = nullptr;
  std::uint32_t slot = 0;
  std::string name = {};  // of the global or the variable
  Global* global = nullptr;
  Use use = {};
  Procedure* procedure = nullptr;

  [[noreturn]] void fail(const std::string& message) const { throw Failure(site, message, this); }
  [[noreturn]] void fail_undefined() const {
    fail(global != nullptr ? "unbound variable: " + name : name + " is used before its definition");
  }
};

struct Procedure {
  std::string name = "lambda";
  std::uint64_t min_arguments = 0;
  std::uint64_t max_arguments = 0;

  // Either C++...
  Value (*primitive)(Arguments&) = nullptr;
  bool is_coroutine = false;  // its closures are coroutines, and a call of one fails
  // ...or Scheme.
  Program* program = nullptr;
  const Node* body = nullptr;
  Site site = {};  // of a top-level form
  Procedure* parent = nullptr;
  std::deque<Variable> variables = {};  // the parameters come first
  std::vector<Use> captures = {};       // as the parent sees them
  std::uint64_t node_count = 0;

  std::uint64_t calls_from_cpp = 0;
  weir::Address entry = {};  // once it is compiled: a function from Thread to Value
  weir::Code* code = nullptr;
  std::uint32_t code_slot = 0;        // the slot of `program` that holds the code's object
  std::vector<Global*> callees = {};  // those that it has a call site for
  std::vector<Global*> waiting = {};  // those whose call sites want its entry

  bool has_rest() const { return max_arguments > min_arguments; }
  std::uint64_t parameter_count() const { return min_arguments + (has_rest() ? 1 : 0); }
  // What a closure holds. The address is even, so the collector leaves it alone.
  Value as_value() { return Value(weir::Address::of(this).bits()); }
};

// Owns the tree of one file, or of one eval. It lasts as long as `object`; see loader.h.
struct Program {
  Environment& environment;
  bool is_from_eval = false;  // if so, each of its closures ends with `object`

  // A vector of the constants and the code objects. It is held weakly, and is null once dead.
  Ref object = {};
  std::deque<Node> nodes = {};
  std::deque<Procedure> procedures = {};
  std::vector<Procedure*> top_level = {};  // one for each form, without parameters

  Value as_value() const { return tagged(Tag::kVector, object); }
};

}  // namespace scheme
