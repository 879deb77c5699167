// The memory that a Thread of Weir's own heap points to.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "weir/detail/frame_record.h"
#include "weir/detail/stack_block.h"
#include "weir/value.h"

namespace weir {
class Mutator;
}

namespace weir::detail {

enum class ThreadState : std::uint8_t { kRunning, kParked, kDetached };

// The part that emitted code and inline C++ use. The heap's VmConfig has its offsets.
struct ThreadBlock {
  Address tlab_top;
  Address tlab_end;
  std::atomic<std::uint64_t> poll{0};
  std::uint64_t satb_active = 0;
  std::uint64_t satb_index = 0;
  std::uint64_t* satb_buffer = nullptr;
  std::uint64_t card_queue_index = 0;
  std::uint64_t* card_queue_buffer = nullptr;
  FrameRecord* frame_link = nullptr;

  StackBlock* stack = nullptr;  // the one that is running
  SwitchKey switch_key = SwitchKey::kNone;
  ThreadState state = ThreadState::kDetached;

  std::array<std::atomic<std::uint64_t>, 8> embedder_words{};

  Mutator* mutator = nullptr;  // null for the marking thread
};

}  // namespace weir::detail
