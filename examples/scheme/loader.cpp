#include "loader.h"

#include <algorithm>

#include "expander.h"
#include "primitives.h"

namespace scheme {
namespace {

// Roughly: a deque takes a block of this size even while it is empty.
constexpr std::uint64_t kDequeBytes = 600;

std::uint64_t native_bytes(const Program& program) {
  std::uint64_t total = sizeof(Program) + 2 * kDequeBytes;
  for (const Node& node : program.nodes) total += sizeof(Node) + node.name.size();
  for (const Procedure& procedure : program.procedures) {
    total += sizeof(Procedure) + kDequeBytes + procedure.variables.size() * sizeof(Variable);
  }
  return total;
}

}  // namespace

Loader::Loader(Runtime& runtime) : runtime_(runtime), primitives_{environments_.emplace_back()} {
  define_primitives(runtime, primitives_);
  weak_table_ = runtime.heap().add_weak_table([this](const weir::WeakSweep& s) { sweep(s); });
}

// The whole file is expanded before any of it runs, so the JIT knows which globals it assigns.
const Program& Loader::load_file(std::span<const Datum> forms) {
  environments_.push_back({.library = &environments_.back()});
  const Program& program = load(forms, false);
  files_.emplace_back(runtime_.heap(), program.as_value());
  return program;
}

Value Loader::load_form(const Datum& form) {
  free_dead();
  try {
    const Program& program = load({&form, 1}, true);
    weir::HandleScope scope(runtime_.mutator());
    scope.hold(program.as_value());
    // The objects are tiny beside the tree. Without this, they would seldom bring a collection.
    runtime_.mutator().set_external_bytes(program.object, native_bytes(program));
    return runtime_.make_closure(*program.top_level[0]);
  } catch (const BadInput& error) {
    throw Failure(error.what());  // the program has started, so this is no longer bad usage
  }
}

Program& Loader::load(std::span<const Datum> forms, bool is_from_eval) {
  // The program joins the weak table only once it has an object.
  std::list<Program> fresh;
  Program& program = fresh.emplace_back(Program{environments_.back(), is_from_eval});
  Expander(runtime_, program).expand(forms);
  live_.splice(live_.end(), fresh);

  procedure_count_ += program.procedures.size();
  peak_procedure_count_ = std::max(peak_procedure_count_, procedure_count_);
  return program;
}

// Runs in a pause, so it leaves the freeing for later.
void Loader::sweep(const weir::WeakSweep& sweep) {
  for (auto next = live_.begin(); next != live_.end();) {
    const auto program = next++;
    program->object = sweep.survivor(program->object);
    if (!program->object) dead_.splice(dead_.end(), live_, program);
  }
}

void Loader::free_dead() {
  for (Program& program : dead_) {
    for (Procedure& procedure : program.procedures) {
      for (Global* callee : procedure.callees) callee->call_sites.erase(&procedure);
    }
    procedure_count_ -= program.procedures.size();
  }
  dead_.clear();
}

}  // namespace scheme
