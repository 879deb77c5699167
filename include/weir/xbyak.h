// Emitting through xbyak, for x86-64. Link weir::xbyak.
#pragma once

#include <xbyak/xbyak.h>

#include <concepts>

#include "weir/emitter.h"

namespace weir {

namespace detail {

template <std::derived_from<Xbyak::Reg32e> T>
struct Foreign<T> {
  static std::uint32_t register_id(const T& reg) {
    return static_cast<std::uint32_t>(reg.getIdx());
  }
};

template <>
struct Foreign<Xbyak::Label> {
  static std::uint64_t label_id(const Xbyak::Label& label) { return Address::of(&label).bits(); }
};

}  // namespace detail

// The generator must outlive the emitter. xbyak's registers and labels convert to Reg and Label.
//
// finish() copies the buffer, so the generator needs no executable memory of its own: construct it
// with Xbyak::DontSetProtectRWE. The copy is right only if your own code is position-independent,
// as Weir's is: no call(pointer), jmp(pointer) or mov(reg, label). Otherwise run the code where it
// is, through Code::adopt.
//
// An error of xbyak in Weir's instructions is thrown as an Error, with XBYAK_NO_EXCEPTION too. One
// in your own then stays in Xbyak::GetError(), for you to check before finish().
class XbyakEmitter : public Emitter {
 public:
  XbyakEmitter(Xbyak::CodeGenerator& generator, const VmConfig& config,
               const EmitterOptions& options);
};

}  // namespace weir
