// The vocabulary: Address, Ref, Value, Slot, Thread. All but Slot are one word, and the C calling
// convention passes them as it passes a pointer.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

namespace weir {

// Any place in memory. Arithmetic wraps.
class Address {
 public:
  constexpr Address() = default;
  constexpr explicit Address(std::uint64_t bits) : bits_(bits) {}
  template <class T>
  static Address of(T* pointer) {
    return Address(reinterpret_cast<std::uintptr_t>(pointer));
  }

  constexpr std::uint64_t bits() const { return bits_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(bits_);
  }

  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr Address operator+(std::integral auto bytes) const {
    return Address(bits_ + static_cast<std::uint64_t>(bytes));
  }
  constexpr Address operator-(std::integral auto bytes) const {
    return Address(bits_ - static_cast<std::uint64_t>(bytes));
  }
  constexpr std::uint64_t operator-(Address other) const { return bits_ - other.bits_; }
  constexpr Address& operator+=(std::integral auto bytes) { return *this = *this + bytes; }
  constexpr auto operator<=>(const Address&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

// The bare address of an object's header, or null. A collection makes it stale unless it is kept
// in a root.
class Ref {
 public:
  constexpr Ref() = default;
  constexpr explicit Ref(Address address) : address_(address) {}

  constexpr Address address() const { return address_; }
  // The plain (not reference) data at `offset` bytes from the header.
  template <class T>
  T& at(std::integral auto offset) const {
    return *(address_ + offset).template as<T>();
  }

  constexpr explicit operator bool() const { return static_cast<bool>(address_); }
  constexpr auto operator<=>(const Ref&) const = default;

 private:
  Address address_;
};

// What a slot holds, in the form that it has in a register. With raw and compressed references
// that is the object's address, or 0. With tagged and NaN-boxed ones it is the whole word, which
// may be a number. RefCodec converts to and from Ref.
class Value {
 public:
  constexpr Value() = default;
  constexpr explicit Value(std::uint64_t bits) : bits_(bits) {}

  constexpr std::uint64_t bits() const { return bits_; }
  constexpr bool operator==(const Value&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

// How a slot holds its content.
enum class SlotKind : std::uint8_t {
  kEncoded,  // in the config's encoding: 4 bytes if that is compressed or tagged32, otherwise 8
  kRaw,      // a Ref, under every encoding; so is the Value that is loaded from it or stored to it
  kValue,    // a Value, 8 bytes under every encoding: roots, registers and stack slots
};

// A place that may hold a reference.
struct Slot {
  Address address;
  SlotKind kind = SlotKind::kEncoded;

  constexpr bool operator==(const Slot&) const = default;
};

// The per-thread block that the config's thread offsets are relative to. Emitted code keeps it in
// the thread register.
class Thread {
 public:
  constexpr Thread() = default;
  constexpr explicit Thread(Address address) : address_(address) {}

  constexpr Address address() const { return address_; }
  constexpr bool operator==(const Thread&) const = default;

 private:
  Address address_;
};

}  // namespace weir
