// weir-scheme: a small Scheme whose interpreter and JIT share one Weir heap. See README.md.
#include <pthread.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <future>

#include "evaluator.h"
#include "expander.h"
#include "jit/jit.h"
#include "options.h"
#include "prelude.h"
#include "primitives.h"
#include "reader.h"

namespace scheme {
namespace {

// Beyond the program's limit: room for the collector, the JIT and the unwinder.
constexpr std::uint64_t kStackReserveBytes = 2 << 20;

// The whole file is expanded before any of it runs, so the JIT knows which globals never change.
void load(Runtime& runtime, Evaluator& evaluator, Program& program,
          const std::vector<Datum>& forms) {
  Expander expander(runtime, program);
  for (const Datum& form : forms) expander.add_top_level(form);
  evaluator.run(program);
}

void run(const Options& options, const std::vector<Datum>& forms) {
  Runtime runtime(options.heap, options.stack_bytes);
  Evaluator evaluator(runtime);
  Program primitives(runtime.heap(), nullptr);
  define_primitives(runtime, primitives);
  Program prelude(runtime.heap(), &primitives);
  load(runtime, evaluator, prelude, read_all("prelude.scm", kPrelude));

  Jit jit(runtime, evaluator, options.stress);
  if (options.mode != Mode::kInterpreter) {
    evaluator.compile_with([&](Procedure& procedure) { jit.compile(procedure); },
                           options.mode == Mode::kMixed ? 2 : 0);
  }
  Program program(runtime.heap(), &prelude);
  load(runtime, evaluator, program, forms);

  const weir::Parked parked(runtime.mutator());
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output");
  if (options.statistics) {
    const weir::Statistics heap = runtime.heap().statistics();
    std::fprintf(stderr,
                 "%zu procedures compiled, %" PRIu64 " young and %" PRIu64 " full collections\n",
                 jit.compiled_count(), heap.young_collections, heap.full_collections);
  }
}

// Runs `task` on a thread whose stack has a known size, and passes its exception on.
void run_on_stack(std::uint64_t size_bytes, std::packaged_task<void()> task) {
  std::future<void> outcome = task.get_future();
  const auto start = [](void* argument) -> void* {
    (*static_cast<std::packaged_task<void()>*>(argument))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_t thread{};
  const bool started = pthread_attr_setstacksize(&attributes, size_bytes) == 0 &&
                       pthread_create(&thread, &attributes, start, &task) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) throw BadInput("--stack: the system refused a stack of that size");
  pthread_join(thread, nullptr);
  outcome.get();
}

// Prints one line, without the control characters that a program may have put into it.
int report(std::string message, int status) {
  std::ranges::replace_if(message, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  std::fflush(stdout);
  std::fprintf(stderr, "weir-scheme: %s\n", message.c_str());
  return status;
}

}  // namespace
}  // namespace scheme

int main(int argc, char** argv) {
  using namespace scheme;
  try {
    const std::optional<Options> options = parse_options(argc, argv);
    if (!options) return 0;
    const std::vector<Datum> forms = read_file(options->file);
    run_on_stack(options->stack_bytes + kStackReserveBytes,
                 std::packaged_task<void()>([&] { run(*options, forms); }));
    return 0;
  } catch (const BadInput& error) {
    return report(error.what(), 2);
  } catch (const weir::Error& error) {
    return report(error.what(), error.kind() == weir::Error::Kind::kInvalid ? 2 : 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
