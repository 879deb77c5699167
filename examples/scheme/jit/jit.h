// Compiles procedures into one CodeSpace, and gives the code of each to an object.
#pragma once

#include <functional>
#include <vector>

#include "../evaluator.h"
#include "linker.h"
#include "weir/code_space.h"

namespace scheme {

class Translator;

class Jit final : public Compiler {
 public:
  // With `stress`, the code checks the facts that it claims, and takes every slow path.
  Jit(Runtime& runtime, Evaluator& evaluator, std::uint64_t max_code_bytes, bool stress)
      : runtime_(runtime),
        evaluator_(evaluator),
        stress_(stress),
        space_(max_code_bytes),
        linker_(runtime) {}

  // A procedure stays interpreted if it is very large, or finds no room even after a collection.
  void compile(Procedure& procedure) override;
  void note_assignment(Global& global) override { linker_.note_assignment(global); }

  std::uint64_t compiled_count() const { return compiled_count_; }
  std::uint64_t patch_count() const { return linker_.patch_count(); }
  std::uint64_t code_bytes() const { return space_.used_bytes(); }

 private:
  struct Translation {
    weir::Code code;
    weir::ConstantPool constants;
    CallSites call_sites;
  };

  bool try_compile(Procedure& procedure);
  Translation translate(const std::function<void(Translator&)>& emit);
  void install(Procedure& procedure, Translation translation);
  bool install_stubs();
  bool install_stub(weir::Address& entry, const std::function<void(Translator&)>& emit);

  Runtime& runtime_;
  Evaluator& evaluator_;
  bool stress_;
  weir::CodeSpace space_;
  Linker linker_;
  std::vector<weir::Root> stubs_;  // their code objects
  std::uint64_t compiled_count_ = 0;
};

}  // namespace scheme
