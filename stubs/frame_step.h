// What an instruction does to the frame, as an unwinder needs to know it.
#pragma once

#include <cstdint>

#include "weir/operands.h"

namespace weir::detail {

// A place in an encoder's buffer. Only that encoder can turn it into an offset.
enum class Position : std::uint64_t {};

// The CFA is the caller's sp. All steps but kEnter lie just after their instruction, which must be
// at least two bytes long: see unwind_rows.h.
struct FrameStep {
  enum class Kind : std::uint8_t {
    kEnter,        // a call has just come here
    kRebase,       // if the CFA is reckoned from `reg`, it is now from `to`, and `bytes` farther
    kSave,         // the caller's `reg` is now at CFA + bytes
    kRestore,      // the caller's `reg` is back in its register
    kSaveLink,     // a call site has put x30 at CFA + bytes, which matters if no prologue saved it
    kRestoreLink,  // and has loaded it again
    kLeave,        // control has left; what follows has the range's whole frame again
  };

  Kind kind = Kind::kEnter;
  bool is_fp = false;
  Reg reg = {};
  Reg to = {};
  std::int32_t bytes = 0;

  static constexpr FrameStep enter() { return {Kind::kEnter}; }
  static constexpr FrameStep leave() { return {Kind::kLeave}; }
  static constexpr FrameStep rebase(Reg from, Reg to, std::int32_t bytes) {
    return {Kind::kRebase, false, from, to, bytes};
  }
  // `sp` has had `bytes` added to it.
  static constexpr FrameStep adjust(Reg sp, std::int32_t bytes) { return rebase(sp, sp, -bytes); }
  static constexpr FrameStep save(Reg reg, std::int32_t offset, bool is_fp = false) {
    return {Kind::kSave, is_fp, reg, {}, offset};
  }
  static constexpr FrameStep restore(Reg reg, bool is_fp = false) {
    return {Kind::kRestore, is_fp, reg};
  }
};

struct PlacedStep {
  std::uint32_t offset = 0;
  FrameStep step;
};

}  // namespace weir::detail
