// A type as emitted code and the collector read it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "weir/layout.h"
#include "weir/type.h"

namespace weir::detail {

// Id 0 is never a type, so that zeroed memory is not taken for an object.
inline constexpr std::uint32_t kWordFillerId = 1;   // one word of dead space
inline constexpr std::uint32_t kArrayFillerId = 2;  // more of it, laid out as an array of bytes
inline constexpr std::uint32_t kFirstTypeId = 3;

// The slots, among a type's fields or those of its tail's first element, that are in no map.
struct SlotList {
  std::vector<Field> strong;
  std::vector<Field> weak;
  std::vector<Field> ephemeron;  // the key, and then the values

  bool has_weak() const { return !weak.empty() || !ephemeron.empty(); }
  bool is_empty() const { return strong.empty() && !has_weak(); }
};

// What only the slow paths need.
struct TypeRecord {
  enum class Role : std::uint8_t { kPlain, kWeakRef, kEphemeron, kQueue, kCode, kStack };

  std::unique_ptr<Type> type;
  SlotList fields;
  SlotList tail;
  std::uint64_t tail_map = 0;  // as Shape::slot_map, from the start of an element; see Shape::Rest
  bool has_unmapped_slots = false;  // in those lists, or by a callback
  std::function<void(Ref, SlotVisitor&)> trace;
  std::function<std::uint64_t(Ref)> size_of;
  Role role = Role::kPlain;
  bool non_moving = false;

  std::uint32_t depth = 0;                      // the number of supertypes on its chain
  bool is_interface_like = false;               // an interface, or an array of those
  std::vector<std::uint64_t> secondary_supers;  // a length, then descriptors
  const Type* array = nullptr;                  // Heap::array_of, once it has been asked for

  // Whether an object owns something outside the heap, which a copy would own too.
  bool is_unique() const { return role == Role::kCode || role == Role::kStack; }
  bool has_weak_slots() const { return fields.has_weak() || tail.has_weak(); }
  bool has_tail_slots() const { return tail_map != 0 || !tail.is_empty(); }
};

// What the collector's inner loops need.
struct Shape {
  enum class Rest : std::uint8_t {
    kNone,
    kElements,   // a reference array, or a tail of nothing but strong encoded slots
    kIrregular,  // the record has a tail map, lists of slots or a trace callback
  };

  static constexpr int kMaxMappedSlots = 64;

  std::uint64_t slot_map = 0;  // bit n: a strong encoded slot, n slots from the header
  // A bit for each word, if the type is plain: it has a fixed size of at most 64 words, and no
  // rest.
  std::uint64_t word_map = 0;
  std::uint32_t fixed_bytes = 0;   // 0 if objects differ in size
  Rest rest = Rest::kNone;         // the slots beyond the map
  std::uint8_t element_bytes = 0;  // of an array or a tail; 0 if there is neither
  std::uint16_t elements_offset = 0;
  const TypeRecord* record = nullptr;

  bool has_slots() const { return slot_map != 0 || rest != Rest::kNone; }
  bool has_trace_callback() const { return rest == Rest::kIrregular && record->trace; }
};

struct alignas(128) Descriptor {
  static constexpr std::uint8_t kShift = 7;
  static constexpr std::uint32_t kDisplayDepth = 8;

  LayoutHelper layout;
  std::int32_t super_check_offset = 0;
  Address element_type;
  Address secondary_supers;
  Address secondary_cache;
  std::array<Address, kDisplayDepth> display{};  // the chain of supertypes, from the root down
  Shape shape;
};
static_assert(sizeof(Descriptor) == 1U << Descriptor::kShift);

}  // namespace weir::detail
