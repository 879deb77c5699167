// weir-scheme: a small Scheme whose interpreter and JIT share one Weir heap. See README.md.
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <future>

#include "evaluator.h"
#include "jit/jit.h"
#include "loader.h"
#include "options.h"
#include "prelude.h"
#include "reader.h"

namespace scheme {
namespace {

// A coroutine may use this fraction of --stack.
constexpr std::uint64_t kCoroutineStackDivisor = 16;
// Stacks are outside the heap, so without a limit of their own they could use up the machine.
constexpr std::uint64_t kHeapBytesPerStack = 2 << 10;

std::string statistics(Runtime& runtime, const Jit& jit) {
  using std::to_string;
  const weir::Statistics heap = runtime.heap().statistics();
  return to_string(jit.compiled_count()) + " procedures compiled, " +
         to_string(heap.young_collections) + " young and " + to_string(heap.full_collections) +
         " full collections\n";
}

// Collects, so that only what the program can still reach counts as loaded.
std::string jit_statistics(Runtime& runtime, Loader& loader, const Jit& jit) {
  using std::to_string;
  runtime.heap().collect();
  loader.free_dead();
  return to_string(loader.procedure_count()) + " procedures still loaded (" +
         to_string(loader.peak_procedure_count()) + " at most), " + to_string(jit.code_bytes()) +
         " bytes of code, " + to_string(jit.patch_count()) + " sites patched\n";
}

void run(const Options& options, const std::vector<Datum>& forms) {
  StackPool stacks(options.stack_bytes / kCoroutineStackDivisor,
                   options.heap.max_bytes / kHeapBytesPerStack);
  Runtime runtime(options.heap, options.stack_bytes);
  Loader loader(runtime);
  Evaluator evaluator(runtime, loader, stacks);
  evaluator.run(loader.load_file(read_all("prelude.scm", kPrelude)));

  Jit jit(runtime, evaluator, options.code_bytes, options.stress);
  if (options.mode != Mode::kInterpreter) {
    evaluator.compile_with(jit, options.mode == Mode::kMixed ? 2 : 0);
  }
  evaluator.run(loader.load_file(forms));

  std::string counts = options.statistics ? statistics(runtime, jit) : "";
  if (options.jit_statistics) counts += jit_statistics(runtime, loader, jit);
  const weir::Parked parked(runtime.mutator());
  if (std::fflush(stdout) != 0) throw Failure("cannot write the output");
  std::fputs(counts.c_str(), stderr);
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
void print_error(std::string line) {
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  std::fprintf(stderr, "%s\n", line.c_str());
}

int report(const std::string& message, int status, const std::vector<std::string>& trace = {}) {
  std::fflush(stdout);
  print_error("weir-scheme: " + message);
  for (const std::string& line : trace) print_error("  " + line);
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
  } catch (const Failure& error) {
    return report(error.what(), 1, error.trace);
  } catch (const weir::Error& error) {
    return report(error.what(), error.kind() == weir::Error::Kind::kInvalid ? 2 : 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
