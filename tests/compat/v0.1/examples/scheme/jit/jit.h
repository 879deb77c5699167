// Compiles procedures, and owns their code.
#pragma once

#include <forward_list>
#include <functional>

#include "../evaluator.h"
#include "weir/code.h"

namespace scheme {

class Translator;

class Jit {
 public:
  // With `stress`, the code checks the facts that it claims, and takes every slow path.
  Jit(Runtime& runtime, Evaluator& evaluator, bool stress)
      : runtime_(runtime), evaluator_(evaluator), stress_(stress) {}

  // Sets the procedure's entry, unless it is so large that it is better interpreted. Does not
  // collect.
  void compile(Procedure& procedure);
  std::size_t compiled_count() const { return compiled_count_; }

 private:
  weir::Address install(const std::function<void(Translator&)>& emit);

  Runtime& runtime_;
  Evaluator& evaluator_;
  bool stress_;
  weir::Address bridge_;                // see Translator::emit_bridge
  std::forward_list<weir::Code> code_;  // newest first, which the C++ unwinder unloads fastest
  std::size_t compiled_count_ = 0;
};

}  // namespace scheme
