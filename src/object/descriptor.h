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

// What only the slow paths need.
struct TypeRecord {
  enum class Role : std::uint8_t { kPlain, kWeakRef, kEphemeron, kQueue, kCode, kStack };

  std::unique_ptr<Type> type;
  std::vector<Field> other_slots;  // the strong ones that Shape::slot_map lacks
  std::vector<Field> weak_slots;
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
};

// What the collector's inner loops need.
struct Shape {
  enum class Rest : std::uint8_t {
    kNone,
    kElements,   // a reference array
    kIrregular,  // the record has other slots, weak slots or a trace callback
  };

  static constexpr int kMaxMappedSlots = 64;

  std::uint64_t slot_map = 0;  // bit n: a strong encoded slot, n slots from the header
  // A bit for each word, if the type is plain: it has a fixed size of at most 64 words, and no
  // rest.
  std::uint64_t word_map = 0;
  std::uint32_t fixed_bytes = 0;  // 0 if objects differ in size
  Rest rest = Rest::kNone;        // the slots beyond the map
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
