// The records that mark where a stack changes between emitted code and C++.
#pragma once

#include <cstdint>

#include "weir/value.h"

namespace weir::detail {

// Records live on the stack, and are linked newest first from the thread's word at
// VmSpec::frame_link_offset.
//
// Emitted code makes an exit record for each call of C++ that may collect. The record is followed
// by one word for each general register, by hardware number (16 on x86-64, 31 on AArch64). Those
// that the call preserves are valid, and are reloaded from there when it returns.
//
// The entry trampoline makes an entry record, which has a null `pc` and no registers.
struct FrameRecord {
  FrameRecord* previous;
  Address pc;  // the return address into emitted code: the key of its stack map
  Address sp;  // the emitted frame's stack pointer, which the map's stack offsets are relative to

  std::uint64_t* registers() { return reinterpret_cast<std::uint64_t*>(this + 1); }
};

}  // namespace weir::detail
