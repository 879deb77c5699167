// The procedures that are written in C++. prelude.scm builds the rest on them.
#pragma once

#include <string>

#include "program.h"
#include "runtime.h"

namespace scheme {

class Evaluator;

// A primitive's view of the Call. The arguments are roots, so reading one again after an allocation
// gives its new address. Each accessor throws a Failure that names the primitive.
class Arguments {
 public:
  Arguments(Runtime& runtime, Evaluator& evaluator) : runtime(runtime), evaluator(evaluator) {}

  std::uint64_t count() const { return runtime.call().count; }
  Value operator[](std::uint64_t i) const { return runtime.call().arguments[i]; }
  Value optional(std::uint64_t i) const { return i < count() ? (*this)[i] : kUnspecified; }

  Value checked(std::uint64_t i, Tag tag) const;
  Value pair(std::uint64_t i) const { return checked(i, Tag::kPair); }
  std::int64_t number(std::uint64_t i) const { return number_of(checked(i, Tag::kFixnum)); }
  std::string string(std::uint64_t i) const { return runtime.text_of(checked(i, Tag::kString)); }
  Value procedure(std::uint64_t i) const;
  std::uint64_t index(std::uint64_t i, std::uint64_t end) const;  // from 0 to end - 1

  [[noreturn]] void fail(const std::string& message) const;

  Runtime& runtime;
  Evaluator& evaluator;
};

// Makes each primitive a procedure of `program`, and a global of its environment. May collect.
void define_primitives(Runtime& runtime, Program& program);

}  // namespace scheme
