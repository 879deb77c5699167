// What a proof is about, and the state that refutes one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verify/run/mock_runtime.h"
#include "verify/run/routine.h"
#include "weir/testing/prover.h"

namespace weir::testing::proofs {

// Code for either ISA, with all that it promises. It is entered at its first byte.
struct Subject {
  Stub stub;
  Isa isa = kHostIsa;
  Linkage linkage = Linkage::kInline;  // inline code ends when it reaches sample.hot_bytes
  Sample sample;
  bool is_weirs = false;  // then its stack maps, frame records and anchors are checked too
  std::string description;

  Reg thread;
  std::vector<Reg> inputs;
  Reg result;
  RegSet clobbers;
  RegSet live;
  bool force_slow_paths = false;
  bool check_facts = false;
};

// Both throw an Error for a request that makes no sense. An inline specimen has an epilogue of
// traps, so that its exit is not also its first cold path, and a failed allocation is marked.
Subject subject_of(const VmConfig& config, const Specimen& specimen, const Rewrite& rewrite = {});
Subject subject_of(const VmConfig& config, const Stub& stub, Isa isa,
                   std::span<const std::uint8_t> bytes, const std::optional<Convention>& registers);

// A counterexample, in numbers. Its areas lie apart, and where a process can map them unless the
// difference or the config's own addresses rule that out.
struct Witness {
  struct Word {
    Address address;
    std::uint32_t size_bytes = 0;  // 1 to 8
    std::uint64_t bits = 0;
    std::string name;  // "the slot's card"
  };
  // What the runtime does in one call.
  struct Answer {
    EntryId entry = EntryId::kFail;
    std::uint64_t result = 0;
    std::vector<Word> memory;  // it writes these
  };

  Thread thread;
  std::array<std::uint64_t, 32> general{};  // by hardware number; the stack pointer's is not set
  std::uint32_t sp_modulo_64 = 0;           // before any return address is pushed
  std::vector<Span> areas;                  // all that either side may touch, but for the stack
  std::vector<Word> memory;                 // the bytes that matter; any other may hold anything
  std::vector<Answer> answers;              // to the interpreter path's calls, in their order
};

// The largest bounds in ProofOptions: as far as a path can be followed into a loop.
inline constexpr std::uint32_t kMaxSlots = 64;
inline constexpr std::uint32_t kMaxBodyBytes = 4096;
inline constexpr std::uint32_t kMaxSupertypes = 64;

struct Outcome {
  Proof proof;  // a counterexample has its difference, state and listing, and is not replayed
  std::optional<Witness> witness;
};
Outcome prove(const VmConfig& config, const Subject& subject, const ProofOptions& options);

}  // namespace weir::testing::proofs
