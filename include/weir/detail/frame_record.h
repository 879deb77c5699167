// The records that mark where a stack changes between emitted code and C++.
#pragma once

#include <cstdint>

#include "weir/detail/isa_traits.h"
#include "weir/value.h"

namespace weir::detail {

// The vector registers of which a C call preserves 8 bytes: d8 to d15 on AArch64, and none on
// x86-64.
inline constexpr std::uint32_t kFirstKeptVector = 8;
inline constexpr std::uint32_t kKeptVectorCount = kHostTraits.callee_saved_vectors.size();

// What lies above an exit record's registers: the head of the thunk's frame, and its call site's
// words. See SiteArea.
struct ExitTail {
  std::uint64_t caller_fp;
  Address return_pc;
  std::uint64_t result;  // once the call has returned
  std::uint64_t second;
  Thread thread;  // whose record it is
};

// Records live on the stack, and are linked newest first from the thread's word at
// VmSpec::frame_link_offset.
//
// Emitted code makes an exit record for each call of C++ that may collect. The record is followed
// by one word for each general register, by hardware number (16 on x86-64, 31 on AArch64). Those
// that the call preserves are valid, and are reloaded from there when it returns. Before it lie the
// kept vector registers, for a landing pad.
//
// The entry trampoline makes an entry record, which has a null `pc` and no registers.
struct FrameRecord {
  FrameRecord* previous;
  Address pc;  // the return address into emitted code: the key of its stack map
  Address sp;  // the emitted frame's stack pointer, which the map's stack offsets are relative to

  std::uint64_t* registers() { return reinterpret_cast<std::uint64_t*>(this + 1); }
  std::uint64_t* kept_vectors() {
    return (Address::of(this) - 8 * kKeptVectorCount).as<std::uint64_t>();
  }
  ExitTail& tail() {
    return *(Address::of(this + 1) + 8 * kHostTraits.register_count).as<ExitTail>();
  }
};

}  // namespace weir::detail
