// The runtime behind a Sandbox's entries. It records each call, and answers as the case says.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "verify/run/routine.h"

namespace weir::testing {

struct RuntimeCall {
  EntryId entry = EntryId::kFail;
  std::array<std::uint64_t, 2> arguments{};

  bool operator==(const RuntimeCall&) const = default;
};

// What the runtime saw during one run.
struct Transcript {
  static constexpr std::size_t kMaxCalls = 2 * Case::kMaxCount + 8;

  std::array<RuntimeCall, kMaxCalls> log;
  std::size_t call_count = 0;
  const char* complaint = nullptr;  // about the last call, which ended the run
  std::optional<Failure> failure;   // likewise
  bool has_moved_objects = false;

  std::span<const RuntimeCall> calls() const { return {log.data(), call_count}; }
};

class MockRuntime {
 public:
  // How far a collection moves the objects in live registers.
  static constexpr std::uint64_t kMoveBytes = 0x1000;

  explicit MockRuntime(Machine& machine);
  MockRuntime(const MockRuntime&) = delete;
  MockRuntime& operator=(const MockRuntime&) = delete;

  // Call it once the case is set up. `transcript` is cleared, and then filled as calls come.
  void serve(const Routine& routine, const Case& c, Transcript& transcript);

 private:
  std::uint64_t on_call(const NativeCall& native);
  std::uint64_t stop(const char* complaint);
  void replace_buffer(EntryId entry);
  const char* collect();
  bool has_stack_map(Address pc) const;
  std::uint64_t& thread_word(std::int32_t offset) const;

  Machine& machine_;
  const Routine* routine_ = nullptr;
  const Case* case_ = nullptr;
  Transcript* transcript_ = nullptr;
  std::uint64_t outer_link_ = 0;
  std::array<std::uint64_t, 2> buffer_bytes_{};  // of each queue's present buffer
};

}  // namespace weir::testing
