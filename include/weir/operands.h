// Registers, memory operands and labels, as the Emitter takes them. An assembler's adapter makes
// its own registers and labels convert.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "weir/value.h"

namespace weir {

enum class Isa : std::uint8_t { kX64, kA64 };

#if defined(__aarch64__)
inline constexpr Isa kHostIsa = Isa::kA64;
#elif defined(__x86_64__)
inline constexpr Isa kHostIsa = Isa::kX64;
#else
#error "Weir runs only on x86-64 and AArch64"
#endif

namespace detail {
// Specialised by each adapter, with `static register_id(T)` or `static label_id(T)`.
template <class T>
struct Foreign;
}  // namespace detail

// A 64-bit general register: its hardware number (31 is AArch64's sp), or a virtual register's id.
class Reg {
 public:
  constexpr Reg() = default;
  constexpr explicit Reg(std::uint32_t id) : id_(id) {}
  template <class T>
    requires requires(const T& reg) { detail::Foreign<T>::register_id(reg); }
  Reg(const T& reg) : id_(detail::Foreign<T>::register_id(reg)) {}

  constexpr std::uint32_t id() const { return id_; }
  constexpr bool is_valid() const { return id_ != kNone; }
  constexpr bool is_virtual() const { return is_valid() && id_ >= kFirstVirtual; }
  constexpr bool operator==(const Reg&) const = default;

 private:
  static constexpr std::uint32_t kNone = ~0U;
  static constexpr std::uint32_t kFirstVirtual = 256;
  std::uint32_t id_ = kNone;
};

// "rax", "x0", "%3".
std::string name_of(Isa isa, Reg reg);

// A set of hardware registers. Bit n of the mask is register n.
class RegSet {
 public:
  constexpr RegSet() = default;
  constexpr RegSet(std::initializer_list<Reg> regs) {
    for (const Reg reg : regs) add(reg);
  }
  static constexpr RegSet from_mask(std::uint32_t mask) {
    RegSet set;
    set.mask_ = mask;
    return set;
  }

  constexpr std::uint32_t mask() const { return mask_; }
  constexpr int size() const { return std::popcount(mask_); }
  constexpr bool contains(Reg reg) const { return reg.id() < 32 && (mask_ >> reg.id() & 1) != 0; }
  // Ignores a virtual register.
  constexpr void add(Reg reg) { mask_ |= reg.id() < 32 ? 1U << reg.id() : 0; }
  constexpr RegSet operator|(RegSet other) const { return from_mask(mask_ | other.mask_); }
  constexpr bool operator==(const RegSet&) const = default;

 private:
  std::uint32_t mask_ = 0;
};

// The address base + (index << shift) + displacement. `shift` is at most 3.
struct Mem {
  Reg base;
  std::int32_t displacement = 0;
  Reg index = {};
  std::uint8_t shift = 0;
};

// A slot, as emitted code addresses it. The base is usually a Ref; a reference with a known low tag
// works too, with the tag subtracted from the displacement.
struct SlotAt {
  Mem mem;
  SlotKind kind = SlotKind::kEncoded;
};

// A label of the caller's assembler, or from Emitter::new_label. An xbyak label must stay alive
// until the cold paths are flushed.
class Label {
 public:
  constexpr Label() = default;
  constexpr explicit Label(std::uint64_t id) : id_(id) {}
  template <class T>
    requires requires(const T& label) { detail::Foreign<T>::label_id(label); }
  Label(const T& label) : id_(detail::Foreign<T>::label_id(label)) {}

  constexpr std::uint64_t id() const { return id_; }
  constexpr bool is_valid() const { return id_ != kNone; }
  constexpr bool operator==(const Label&) const = default;

 private:
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};
  std::uint64_t id_ = kNone;
};

}  // namespace weir
