// Four classic collector workloads. Each is written once, over a `Frame` that holds the references
// that live across an allocation: precise.cpp has one, and conservative.cpp the other.
// boehm/ runs the second on Boehm's collector, and bench/peers/classic has the programs in Java.
#pragma once

#include <cstdint>
#include <variant>

#include "tools/workloads/delay_meter.h"

#ifdef USE_BOEHM
#include "bench/classic/boehm/objects.h"
#else
#include "bench/classic/objects.h"
#endif

namespace weir::classic {

using workloads::kStepDepth;
using workloads::kStepWork;
using workloads::nodes_in;

struct GcBenchSize {
  std::uint64_t depth;        // of the long-lived tree, and of the largest short-lived ones
  std::uint64_t array_words;  // above 1,000
};

struct SplaySize {
  std::uint64_t nodes;
  std::uint64_t payload_depth;
  std::uint64_t replacements;
};

struct HashMapSize {
  std::uint64_t entries;
};

struct MixedSize {
  std::uint64_t slots;
  std::uint64_t replacements;
};

// A program, by the type of its size.
using Job = std::variant<GcBenchSize, SplaySize, HashMapSize, MixedSize>;

// Both give the job's checksum. The second needs HeapOptions::conservative_stacks.
std::uint64_t run_precise(const Objects& objects, const Job& job);
std::uint64_t run_conservative(const Objects& objects, const Job& job);

}  // namespace weir::classic
