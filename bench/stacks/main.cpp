// weir-stacks: prints what stacks, switches and non-local exits cost, as `key=nanoseconds ...`.
#include <fmt/core.h>

#include <exception>

#include "bench/stacks/races.h"

int main() try {
  weir::bench::race_pauses();
  weir::bench::race_switches();
  weir::bench::race_exits();
} catch (const std::exception& error) {
  fmt::print(stderr, "weir-stacks: {}\n", error.what());
  return 1;
}
