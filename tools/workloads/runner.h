// Runs a workload as its definition says: a warm-up, a full collection, and the measured run.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "tools/workloads/workload.h"

namespace weir::workloads {

enum class Mode : std::uint8_t { kJit, kInterpreter };

struct RunOptions {
  Workload workload = Workload::kTrees;
  std::uint64_t n = 0;           // 0 for the definition's
  double scale = 1;              // multiplies the sizes of churn's and lru's tables
  std::uint64_t heap_bytes = 0;  // 0 for the definition's, raised for larger sizes and more threads
  std::uint32_t threads = 1;     // each runs its own copy
  Mode mode = Mode::kJit;
  Assembler assembler = Assembler::kAsmjit;
  bool stress = false;        // every stress mode of the heap and the emitter
  bool is_heap_fixed = true;  // or else heap_bytes is only its limit
  bool measures_latency = false;
  HeapOptions heap = {};  // but for its sizes
  std::optional<std::filesystem::path> trace_file = {};
  // Runs just after STOP, on one thread, while the others are parked.
  std::function<void(Mutator&)> at_stop = {};
  // In place of `mode`, for a program that another compiler makes.
  std::function<Program(Heap&, const Schema&)> make_program = {};
};

struct Latency {
  std::chrono::nanoseconds longest_delay{};  // of any thread
  double least_mutator_share = 1;
};

struct RunResult {
  std::uint64_t n = 0;
  std::uint64_t checksum = 0;
  bool is_checked = false;  // against the definition's, which is for one size
  HeapOptions heap;         // with the defaults that the heap chose

  // From START to STOP.
  std::chrono::nanoseconds elapsed{};
  std::chrono::nanoseconds cpu{};  // of the whole process
  Statistics at_start, at_stop;
  std::vector<std::chrono::nanoseconds> steps;  // lru's, of every thread, in ascending order
  std::optional<Latency> latency = {};
};

// Throws an Error for bad options, and std::runtime_error if the heap runs out or a checksum is
// wrong.
RunResult run(const RunOptions& options);

}  // namespace weir::workloads
