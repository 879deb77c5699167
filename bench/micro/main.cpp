#include "bench/micro/micro.h"

int main(int argc, char** argv) {
  weir::micro::add_stub_suites();
  weir::micro::add_pattern_suite();
  weir::micro::add_emission_suite();
  weir::micro::add_collection_suites();

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
