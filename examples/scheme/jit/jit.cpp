#include "jit.h"

#include "translator.h"
#include "weir/code_object.h"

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
  if (try_compile(procedure)) return;
  runtime_.heap().collect();  // unloads the code that has died
  try_compile(procedure);
}

// Gives false if there is no room.
bool Jit::try_compile(Procedure& procedure) {
  try {
    if (!install_stubs()) return false;
    install(procedure, translate([&](Translator& t) { t.emit_procedure(procedure); }));
    return true;
  } catch (const weir::Error& error) {
    if (error.kind() != weir::Error::Kind::kExhausted) throw;
    return false;
  }
}

Jit::Translation Jit::translate(const std::function<void(Translator&)>& emit) {
  ThrowOnError errors;
  asmjit::CodeHolder holder;
  holder.init(asmjit::Environment::host());
  holder.setErrorHandler(&errors);
  Machine machine(holder);
  weir::CompilerEmitter gc(machine.compiler(), runtime_.heap().config(),
                           {.force_slow_paths = stress_,
                            .trash_temps = stress_,
                            .check_facts = stress_,
                            .space = &space_});

  Translator translator(runtime_, machine, gc, linker_);
  emit(translator);
  return {gc.finish(), std::move(translator.constants()), translator.call_sites()};
}

// The code's object and the Program's hold each other, so they die together.
void Jit::install(Procedure& procedure, Translation translation) {
  weir::Mutator& mutator = runtime_.mutator();
  const Ref object = weir::make_code_object(mutator, std::move(translation.code),
                                            std::move(translation.constants));
  if (!object) return;  // the heap is full, and the interpreter needs none of it
  mutator.store(mutator.element(procedure.program->object, procedure.code_slot), object);
  procedure.code = &weir::code_of(mutator, object);
  procedure.entry = procedure.code->start();
  linker_.add(procedure, translation.call_sites);
  ++compiled_count_;
}

bool Jit::install_stubs() {
  Escapes& escapes = evaluator_.escapes();
  return install_stub(linker_.bridge, [&](Translator& t) { t.emit_bridge(evaluator_); }) &&
         install_stub(linker_.dispatcher, &Translator::emit_dispatcher) &&
         install_stub(escapes.stub, [&](Translator& t) { t.emit_escape_stub(escapes); });
}

// Sets `entry` unless it is set, and gives false if the heap is full. A stub belongs to an object,
// because a marking may walk its frames in a suspended coroutine after the Jit has gone.
bool Jit::install_stub(weir::Address& entry, const std::function<void(Translator&)>& emit) {
  if (entry) return true;
  weir::Mutator& mutator = runtime_.mutator();
  Translation stub = translate(emit);
  const Ref object =
      weir::make_code_object(mutator, std::move(stub.code), std::move(stub.constants));
  if (!object) return false;
  stubs_.emplace_back(runtime_.heap(), object);
  entry = weir::code_of(mutator, object).start();
  return true;
}

}  // namespace scheme
