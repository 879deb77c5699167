#include "jit.h"

#include "translator.h"

namespace scheme {
namespace {

// Bounds the time to compile, and the size of a frame.
constexpr std::uint64_t kMaxCompiledNodes = 1000;

class ThrowOnError : public asmjit::ErrorHandler {
  void handleError(asmjit::Error, const char* message, asmjit::BaseEmitter*) override {
    throw Failure(std::string("asmjit: ") + message);
  }
};

}  // namespace

void Jit::compile(Procedure& procedure) {
  if (procedure.node_count + procedure.variables.size() > kMaxCompiledNodes) return;
  if (!bridge_) bridge_ = install([&](Translator& t) { t.emit_bridge(evaluator_); });
  procedure.entry = install([&](Translator& t) { t.emit_procedure(procedure); });
  ++compiled_count_;
}

weir::Address Jit::install(const std::function<void(Translator&)>& emit) {
  ThrowOnError errors;
  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment::host());
  holder.setErrorHandler(&errors);
  Machine machine(holder);
  weir::CompilerEmitter gc(
      machine.compiler(), runtime_.heap().config(),
      {.force_slow_paths = stress_, .trash_temps = stress_, .check_facts = stress_});

  Translator translator(runtime_, machine, gc, bridge_);
  emit(translator);

  // Attaching gives the heap the stack maps, without which it could not walk these frames.
  weir::Code& code = code_.emplace_front(gc.finish());
  code.attach(runtime_.heap());
  return code.start();
}

}  // namespace scheme
