// The first word of every object.
#pragma once

#include <bit>
#include <cstdint>

#include "weir/detail/atomics.h"
#include "weir/value.h"

namespace weir::detail {

//   63       40 39 38 37 34 33 32 31        0
//  [   hash    |flags| age |state|  type id  ]
//
// The state is 0 outside an evacuation. A forwarded header holds nothing but the state and the
// copy's address, rotated so that the address's two spare low bits fall on the state.
class Header {
 public:
  static constexpr std::uint32_t kMaxAge = 15;
  static constexpr std::uint32_t kHashMask = 0xff'ffff;

  constexpr explicit Header(std::uint64_t bits) : bits_(bits) {}
  template <int kOrder = __ATOMIC_RELAXED>
  static Header of(Ref object) {
    return Header(atomic_read<std::uint64_t, kOrder>(object.address()));
  }
  static constexpr Header forwarding_to(Ref copy) {
    return Header(std::rotl(copy.address().bits(), kStateShift) | kForwarded);
  }

  void write_to(Ref object) const { atomic_write(object.address(), bits_); }
  // Replaces `seen` with this header, or updates `seen` and gives false.
  bool replace(Ref object, Header& seen) const {
    return __atomic_compare_exchange_n(object.address().as<std::uint64_t>(), &seen.bits_, bits_,
                                       false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  }

  constexpr std::uint64_t bits() const { return bits_; }
  constexpr std::uint32_t type_id() const { return static_cast<std::uint32_t>(bits_); }
  constexpr std::uint32_t age() const { return (bits_ >> kAgeShift) & kMaxAge; }
  constexpr std::uint8_t flags() const { return (bits_ >> kFlagsShift) & 3; }
  constexpr std::uint32_t hash() const { return static_cast<std::uint32_t>(bits_ >> kHashShift); }

  // An evacuation has reached the object, and has either copied it or kept it in place.
  constexpr bool is_reached() const { return (bits_ & (kForwarded | kKept)) != 0; }
  constexpr bool is_forwarded() const { return (bits_ & kForwarded) != 0; }
  constexpr bool is_kept() const { return (bits_ & kKept) != 0; }
  // Where a reached object is now.
  constexpr Ref destination(Ref object) const {
    return is_forwarded() ? Ref(Address(std::rotr(bits_ ^ kForwarded, kStateShift))) : object;
  }

  constexpr Header kept() const { return Header(bits_ | kKept); }
  constexpr Header released() const { return Header(bits_ & ~kKept); }
  // The age must be below kMaxAge.
  constexpr Header older() const { return Header(bits_ + (std::uint64_t{1} << kAgeShift)); }
  constexpr Header with_flags(std::uint64_t flags) const {
    return Header((bits_ & ~(std::uint64_t{3} << kFlagsShift)) | flags << kFlagsShift);
  }
  // The hash must still be 0.
  constexpr Header with_hash(std::uint64_t hash) const {
    return Header(bits_ | hash << kHashShift);
  }

 private:
  static constexpr int kStateShift = 32;
  static constexpr int kAgeShift = 34;
  static constexpr int kFlagsShift = 38;
  static constexpr int kHashShift = 40;
  static constexpr std::uint64_t kForwarded = std::uint64_t{1} << kStateShift;
  static constexpr std::uint64_t kKept = std::uint64_t{2} << kStateShift;

  std::uint64_t bits_;
};

}  // namespace weir::detail
