// What emitted code and the interpreter path need to know of a type, whoever owns the heap.
#pragma once

#include <cstdint>

#include "weir/detail/message.h"
#include "weir/value.h"

namespace weir {

// One signed word that sizes every object of a type, in HotSpot's encoding.
//
//   positive  an instance's size in bytes; bit 0 sends its allocation to the slow path
//   zero      ask the type
//   negative  an array: tag in bits 31-30 (11 primitive, 10 reference), header size in 23-16,
//             element type in 15-8, log2 of the element size in 5-0
class LayoutHelper {
 public:
  static constexpr int kHeaderBytesShift = 16;

  constexpr LayoutHelper() = default;
  constexpr explicit LayoutHelper(std::int32_t bits) : bits_(bits) {}
  static constexpr LayoutHelper instance(std::uint32_t size_bytes, bool slow = false) {
    return LayoutHelper(static_cast<std::int32_t>(size_bytes | (slow ? 1U : 0U)));
  }
  static constexpr LayoutHelper array(bool of_refs, std::uint8_t header_bytes,
                                      std::uint8_t element_shift, std::uint8_t element_type = 0) {
    const std::uint32_t tag = of_refs ? 0x8000'0000U : 0xc000'0000U;
    return LayoutHelper(
        static_cast<std::int32_t>(tag | std::uint32_t{header_bytes} << kHeaderBytesShift |
                                  std::uint32_t{element_type} << 8 | element_shift));
  }

  constexpr std::int32_t bits() const { return bits_; }
  constexpr bool is_instance() const { return bits_ > 0; }
  constexpr bool is_array() const { return bits_ < 0; }
  constexpr bool is_ref_array() const { return (bits_ >> 30) == -2; }
  constexpr bool needs_slow_path() const { return bits_ == 0 || (bits_ > 0 && (bits_ & 1) != 0); }

  constexpr std::uint32_t instance_bytes() const { return static_cast<std::uint32_t>(bits_ & ~1); }
  constexpr std::uint8_t header_bytes() const {
    return static_cast<std::uint8_t>(bits_ >> kHeaderBytesShift);
  }
  constexpr std::uint8_t element_type() const { return static_cast<std::uint8_t>(bits_ >> 8); }
  constexpr std::uint8_t element_shift() const { return static_cast<std::uint8_t>(bits_ & 63); }
  // Unchecked: `length` must be one that an array can have.
  constexpr std::uint64_t array_bytes(std::uint64_t length, std::uint64_t alignment = 8) const {
    return (header_bytes() + (length << element_shift()) + alignment - 1) & ~(alignment - 1);
  }

  constexpr bool operator==(const LayoutHelper&) const = default;

 private:
  std::int32_t bits_ = 0;
};

// Where the elements lie in an object that has fields and a tail. Its length is where an array's
// is. A layout helper can say the same only for some, and is zero for the others.
struct TailLayout {
  std::uint16_t offset = 0;
  std::uint8_t element_bytes = 0;  // 0 if there is no tail
  bool needs_slow_path = false;    // to be allocated
};

// The constants of a type that fold into code. A heap's Type converts to it.
struct TypeInfo {
  Address descriptor;
  LayoutHelper layout;
  // Where a subtype's descriptor holds this one's address; for an interface or a type deeper than
  // the display, the offset of the secondary-supers cache.
  std::int32_t super_check_offset = 0;
  TailLayout tail = {};
};

// A field of an instance.
struct Field {
  std::int32_t offset = 0;
  std::uint32_t size_bytes = 8;
  SlotKind kind = SlotKind::kEncoded;  // if it is a slot
  bool is_slot = true;                 // false for plain data
  bool is_weak = false;
};

// A field that each element of a tail has.
struct TailField {
  Field first;  // in element 0
  std::uint32_t stride_bytes = 0;

  // The field in one element, which goes wherever a Field does. The index is not checked against
  // the length. Throws an Error if the element lies 2 GiB or more from the header.
  Field operator[](std::uint64_t index) const {
    const std::uint64_t offset = static_cast<std::uint64_t>(first.offset) + index * stride_bytes;
    if (index > INT32_MAX || offset > INT32_MAX)
      detail::refuse("element ", index, " of the tail is too far for a Field's offset");
    Field field = first;
    field.offset = static_cast<std::int32_t>(offset);
    return field;
  }
};

}  // namespace weir
