// What a stack walk needs of one block of code, packed into a single allocation.
#pragma once

#include <cstdint>
#include <memory>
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
// From the CFA: where a frame's locals end, and the return address and saved registers begin.
std::int32_t lowest_saved_offset(const FrameLayout& frame);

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

// A Location in four bytes.
class PackedLocation {
 public:
  // A stack offset is not negative.
  explicit PackedLocation(const Location& location)
      : bits_(location.reg.is_valid() ? ~static_cast<std::int32_t>(location.reg.id())
                                      : location.stack_offset) {}

  bool is_register() const { return bits_ < 0; }
  Reg reg() const { return Reg(static_cast<std::uint32_t>(~bits_)); }
  std::int32_t stack_offset() const { return bits_; }
  bool operator==(const PackedLocation&) const = default;

 private:
  std::int32_t bits_;
};

struct PackedDerived {
  PackedLocation pointer;
  PackedLocation base;
};

// A FrameLayout that is walkable. All but `cfa_offset` are offsets from the CFA.
struct PackedFrame {
  std::int32_t cfa_offset = 0;
  std::int32_t return_pc_offset = 0;
  std::int32_t lowest_saved_offset = 0;
  std::uint32_t spill_mask = 0;  // of general registers
  std::uint8_t cfa_register = 0;
  bool is_mapped = false;
  bool has_incoming = false;  // its maps may list words from the CFA upward

  // One for each bit of the mask, from the lowest. They follow the frame.
  const std::int32_t* spill_offsets() const { return Address::of(this + 1).as<std::int32_t>(); }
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

struct PackedMap {
  std::uint32_t return_offset = 0;
  std::uint32_t ref_count = 0;
  std::uint32_t value_count = 0;
  std::uint32_t derived_count = 0;
  Relative<PackedLocation> locations = {};  // of those three, in that order

  std::span<const PackedLocation> refs() const { return {locations.get(), ref_count}; }
  std::span<const PackedLocation> values() const {
    return {locations.get() + ref_count, value_count};
  }
  std::span<const PackedDerived> derived() const {
    return {Address::of(locations.get() + ref_count + value_count).as<const PackedDerived>(),
            derived_count};
  }
};

// The head of the allocation. Its ranges follow it, then its maps, then what those point to.
struct CodeBlock {
  struct Deleter {
    void operator()(CodeBlock* block) const { ::operator delete(block); }
  };
  using Pointer = std::unique_ptr<CodeBlock, Deleter>;

  // `info` is well formed.
  static Pointer pack(const CodeInfo& info);

  std::span<const PackedRange> ranges() const {
    return {Address::of(this + 1).as<const PackedRange>(), range_count};
  }
  std::span<const PackedMap> maps() const {
    return {Address::of(ranges().data() + range_count).as<const PackedMap>(), map_count};
  }

  const CodeOwner* owner = nullptr;  // null unless the code belongs to an object
  std::uint32_t size_bytes = 0;
  std::uint32_t range_count = 0;
  std::uint32_t map_count = 0;
};

}  // namespace weir::detail
