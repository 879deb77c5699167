#include <csignal>

#include "tools/commands.h"

int main(int argc, char** argv) {
  using namespace weir::tools;
  // A write past the limit of `ulimit -f` then fails, and is reported like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  Command weir("weir", "A precise, moving garbage collector that emits its own barriers",
               WEIR_VERSION);
  add_config_command(weir);
  add_dump_command(weir);
  add_emit_command(weir);
  add_verify_command(weir);
  add_prove_command(weir);
  add_run_command(weir);
  add_bench_command(weir);
  return static_cast<int>(weir.run(argc, argv));
}
