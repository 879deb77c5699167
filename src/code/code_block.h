// What a stack walk needs of one block of code, packed into a single allocation.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "src/code/code_owner.h"
#include "weir/code_info.h"
#include "weir/value.h"

namespace weir::detail {

// Whether an exit record holds the register, so that a walk tracks it.
bool is_recorded(Reg reg);
// Whether a frame says where its return address is, and names only registers that a walk tracks.
bool is_walkable(const FrameLayout& frame);
// From the CFA: the lowest word that holds the return address or a saved register.
std::int32_t lowest_saved_offset(const FrameLayout& frame);
// Whether the word at CFA + `offset` holds one of those.
bool is_saved_at(const FrameLayout& frame, std::int64_t offset);

// A pointer to something further on in the same allocation, in half the space.
template <class T>
class Relative {
 public:
  Relative() = default;
  Relative(const Relative&) = delete;
  Relative& operator=(const Relative&) = delete;
  ~Relative() = default;

  void point_to(const T* target) {
    distance_bytes_ = static_cast<std::uint32_t>(Address::of(target) - Address::of(this));
  }
  explicit operator bool() const { return distance_bytes_ != 0; }
  const T* get() const { return (Address::of(this) + distance_bytes_).template as<const T>(); }

 private:
  std::uint32_t distance_bytes_ = 0;
};

// A Location in four bytes. A number that is not negative is an offset from sp. The complement of
// any other has a register in its low bits; the rest are 0, or say how far from it the word is.
class PackedLocation {
 public:
  // Of a word from a register other than sp, in either direction.
  static constexpr std::int32_t kMaxDistanceBytes = 1 << 26;

  // `base` is FrameLayout::locals_register. Without one, a stack offset is not negative.
  PackedLocation(const Location& location, Reg base) : bits_(location.stack_offset) {
    if (location.reg.is_valid()) {
      bits_ = ~static_cast<std::int32_t>(location.reg.id());
    } else if (base.is_valid()) {
      bits_ = ~((location.stack_offset / 8 + kBiasWords) << kRegisterBits |
                static_cast<std::int32_t>(base.id()));
    }
  }

  bool is_from_sp() const { return bits_ >= 0; }
  std::int32_t stack_offset() const { return bits_; }

  bool is_register() const { return !is_from_sp() && ~bits_ >> kRegisterBits == 0; }
  // The register that it is, or is reckoned from.
  Reg reg() const { return Reg(static_cast<std::uint32_t>(~bits_) % (1U << kRegisterBits)); }
  std::int32_t offset_from_reg() const { return 8 * ((~bits_ >> kRegisterBits) - kBiasWords); }

  bool operator==(const PackedLocation&) const = default;

 private:
  static constexpr int kRegisterBits = 5;
  static constexpr std::int32_t kBiasWords = kMaxDistanceBytes / 8 + 1;

  std::int32_t bits_;
};

struct PackedDerived {
  PackedLocation pointer;
  PackedLocation base;
};

struct PackedVectorSpill {
  std::uint32_t id = 0;
  std::int32_t offset = 0;

  bool operator==(const PackedVectorSpill&) const = default;
};

// A FrameLayout that is walkable. All but `cfa_offset` are offsets from the CFA.
struct PackedFrame {
  std::int32_t cfa_offset = 0;
  std::int32_t return_pc_offset = 0;
  std::int32_t lowest_saved_offset = 0;
  std::uint32_t spill_mask = 0;  // of general registers
  std::uint8_t cfa_register = 0;
  std::uint8_t locals_register = 0;  // sp, unless the layout names another
  bool is_mapped : 1 = false;
  bool has_incoming : 1 = false;  // its maps may list words from the CFA upward
  std::uint8_t vector_spill_count = 0;

  bool is_saved_at(std::int64_t offset) const;

  // One for each bit of the mask, from the lowest. They follow the frame.
  const std::int32_t* spill_offsets() const { return Address::of(this + 1).as<std::int32_t>(); }
  // They follow those.
  std::span<const PackedVectorSpill> vector_spills() const {
    return {Address::of(spill_offsets() + std::popcount(spill_mask)).as<const PackedVectorSpill>(),
            vector_spill_count};
  }
  bool operator==(const PackedFrame&) const = default;
};

struct PackedRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  Relative<PackedFrame> frame = {};  // null if it has none that is walkable
  Relative<char> name_begin = {};
  std::uint32_t name_length = 0;

  bool is_mapped() const { return frame && frame.get()->is_mapped; }
  std::string_view name() const { return {name_begin.get(), name_length}; }
};

// What few stack maps have. The locations of the two counts follow it.
struct PackedExtras {
  std::optional<std::array<std::uint32_t, 2>> site_word = {};  // in halves, which need no padding
  std::optional<std::uint32_t> landing_offset = {};
  std::optional<PackedLocation> landing_flag = {};
  std::uint32_t data_count = 0;
  std::uint32_t thread_copy_count = 0;

  const PackedLocation* locations() const {
    return Address::of(this + 1).as<const PackedLocation>();
  }
};

struct PackedMap {
  static constexpr std::uint32_t kMaxDerived = (1U << 24) - 1;
  static constexpr std::uint32_t kNoRegister = (1U << 7) - 1;

  std::uint32_t return_offset = 0;
  std::uint32_t ref_count = 0;
  std::uint32_t value_count = 0;
  std::uint32_t derived_count : 24 = 0;
  std::uint32_t thread_register : 7 = kNoRegister;
  std::uint32_t has_extras : 1 = 0;
  Relative<PackedLocation> locations =
      {};  // of the three counts in that order, and then the extras

  std::span<const PackedLocation> refs() const { return {locations.get(), ref_count}; }
  std::span<const PackedLocation> values() const {
    return {locations.get() + ref_count, value_count};
  }
  std::span<const PackedDerived> derived() const {
    return {Address::of(locations.get() + ref_count + value_count).as<const PackedDerived>(),
            derived_count};
  }

  const PackedExtras& extras() const {
    static constexpr PackedExtras kNone;
    return has_extras ? *Address::of(derived().data() + derived_count).as<const PackedExtras>()
                      : kNone;
  }
  std::span<const PackedLocation> data() const {
    return {extras().locations(), extras().data_count};
  }
  std::span<const PackedLocation> thread_copies() const {
    return {extras().locations() + extras().data_count, extras().thread_copy_count};
  }
};

// The head of the allocation. Its ranges follow it, then its maps, then what those point to.
struct CodeBlock {
  // The last one frees the block.
  struct Deleter {
    void operator()(const CodeBlock* block) const {
      if (block->pointer_count.fetch_sub(1, std::memory_order_acq_rel) == 1)
        ::operator delete(const_cast<CodeBlock*>(block));
    }
  };
  using Pointer = std::unique_ptr<const CodeBlock, Deleter>;

  // `info` is well formed.
  static Pointer pack(const CodeInfo& info);
  Pointer share() const {
    pointer_count.fetch_add(1, std::memory_order_relaxed);
    return Pointer(this);
  }

  std::span<const PackedRange> ranges() const {
    return {Address::of(this + 1).as<const PackedRange>(), range_count};
  }
  std::span<const PackedMap> maps() const {
    return {Address::of(ranges().data() + range_count).as<const PackedMap>(), map_count};
  }

  // Null unless the code belongs to an object. It changes under the registry's lock.
  mutable const CodeOwner* owner = nullptr;
  std::uint32_t size_bytes = 0;
  std::uint32_t range_count = 0;
  std::uint32_t map_count = 0;
  bool has_thunks = false;  // so a call of C++ may return into it before it returns to a frame
  mutable std::atomic<std::uint32_t> pointer_count = 1;
};

}  // namespace weir::detail
