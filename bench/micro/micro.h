// What the suites share.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <string>
#include <utility>

namespace weir::micro {

// Each adds its cases to Google Benchmark.
void add_stub_suites();
void add_pattern_suite();
void add_emission_suite();
void add_collection_suites();

template <class Body>
benchmark::internal::Benchmark* add(const std::string& name, Body body) {
  return benchmark::RegisterBenchmark(name.c_str(), std::move(body));
}

// For cases with UseManualTime: only `timed` counts.
void time_iteration(benchmark::State& state, const auto& timed) {
  const auto start = std::chrono::steady_clock::now();
  timed();
  state.SetIterationTime(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace weir::micro
