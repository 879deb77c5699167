// What a caller knows about a store. Each fact removes code, and a false one corrupts the heap;
// EmitterOptions::check_facts tests those that can be tested.
#pragma once

#include <cstdint>

namespace weir {

class Facts {
 public:
  constexpr Facts() = default;
  constexpr explicit Facts(std::uint32_t bits) : bits_(bits) {}

  constexpr std::uint32_t bits() const { return bits_; }
  // Whether at least one of `facts` is claimed.
  constexpr bool any(Facts facts) const { return (bits_ & facts.bits_) != 0; }
  constexpr Facts operator|(Facts other) const { return Facts(bits_ | other.bits_); }
  constexpr bool operator==(const Facts&) const = default;

 private:
  std::uint32_t bits_ = 0;
};

// The value is a reference to an object: no null or tag test.
inline constexpr Facts kNonNull{1U << 0};
// The value is 0, and its register is not read: no post-barrier.
inline constexpr Facts kNull{1U << 1};
// The value is not a reference (a number, or 0): no post-barrier.
inline constexpr Facts kNotRef{1U << 2};
// No safepoint has passed since this thread allocated the slot's object, and no other thread can
// see it: no barrier.
inline constexpr Facts kFresh{1U << 3};
// The slot has held no reference since its object was allocated: no pre-barrier.
inline constexpr Facts kUninitialized{1U << 4};
// The slot is a root outside the heap, registered or stack-mapped: no barrier.
inline constexpr Facts kRoot{1U << 5};
// The slot is weak, so overwriting it must not keep the old value alive: no pre-barrier.
inline constexpr Facts kWeakSlot{1U << 6};

}  // namespace weir
