// Types are data: describe one, and Heap::define_type gives the Type.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/layout.h"
#include "weir/value.h"

namespace weir {

class Type;
namespace detail {
class TypeTable;
}

// Every object starts with a header. An array goes on with a 64-bit length, and then its elements.
inline constexpr std::int32_t kHeaderBytes = 8;
inline constexpr std::int32_t kArrayLengthOffset = 8;
inline constexpr std::int32_t kArrayDataOffset = 16;

// The name of the field that holds a tail's length, at kArrayLengthOffset. Only Weir writes it.
inline constexpr const char* kTailLength = "tail_length";

// A field, before it has an offset. Make one with the functions below.
struct FieldSpec {
  std::string name;
  std::uint32_t size_bytes = 0;  // of plain data
  SlotKind kind = SlotKind::kEncoded;
  bool is_slot = true;
  bool is_weak = false;
  enum class Ephemeron : std::uint8_t { kNo, kKey, kValue };
  Ephemeron ephemeron = Ephemeron::kNo;  // which part of one it is
};

// A slot in the heap's encoding.
inline FieldSpec ref(std::string name) { return {.name = std::move(name)}; }
// A slot that holds a bare 64-bit Ref under every encoding.
inline FieldSpec raw_ref(std::string name) {
  return {.name = std::move(name), .kind = SlotKind::kRaw};
}
// A slot that does not keep its object alive, and is cleared when that dies.
inline FieldSpec weak_ref(std::string name) { return {.name = std::move(name), .is_weak = true}; }
// The weak slots of an ephemeron: one key, and any number of values. They keep the values alive for
// as long as the key is reachable otherwise, and then all are cleared. A list of fields has at most
// one ephemeron.
inline FieldSpec ephemeron_key(std::string name) {
  return {.name = std::move(name), .is_weak = true, .ephemeron = FieldSpec::Ephemeron::kKey};
}
inline FieldSpec ephemeron_value(std::string name) {
  return {.name = std::move(name), .is_weak = true, .ephemeron = FieldSpec::Ephemeron::kValue};
}
// Plain data, aligned to the largest power of two, up to 8, that divides its size.
inline FieldSpec data(std::string name, std::uint32_t size_bytes = 8) {
  return {.name = std::move(name), .size_bytes = size_bytes, .is_slot = false};
}

// What a trace callback reports slots to.
class SlotVisitor {
 public:
  virtual void visit(Slot slot) = 0;

 protected:
  ~SlotVisitor() = default;
};

struct TypeSpec {
  std::string name;
  // Laid out in this order, each at its alignment, after the header and the supertype's fields.
  std::vector<FieldSpec> fields = {};
  const Type* super = nullptr;  // by default Heap::object_type()
  std::vector<const Type*> interfaces = {};

  std::uint32_t static_slots = 0;  // roots that the type owns; see Type::static_slot
  bool non_moving = false;         // every instance is allocated as by allocate_non_moving

  // The two callbacks, and `non_moving`, are inherited. A callback may run on any thread, several
  // at once. It may read the plain data of its object and native memory, but no other object, and
  // must not call the heap or throw.

  // Reports further strong slots, inside the object or in native memory that only it owns, each
  // once. Runs only in pauses, perhaps on a zeroed object. Write them with store_owned, and write 0
  // to one before it stops being reported.
  std::function<void(Ref, SlotVisitor&)> trace = {};
  // Makes the layout helper zero. Gives the size that was passed to Mutator::allocate_sized, from
  // the first safepoint after it. Sizes are rounded up to 8, and to the size of the fields.
  // It is asked of dead objects too, so it must read only the object's own plain data.
  std::function<std::uint64_t(Ref)> size_of = {};

  // If not empty, the fields of each element of a tail, which follows the type's own. Such objects
  // are made by allocate_array. They begin with data(kTailLength): a supertype that has fields must
  // begin so too. A subtype inherits the tail, and can add no field.
  std::vector<FieldSpec> tail = {};
};

struct NamedField {
  std::string name;
  Field field;
};

// Lives as long as its heap, and never changes. Any thread may use it, in any state.
class Type {
 public:
  enum class Kind : std::uint8_t { kInstance, kInterface, kRefArray, kDataArray };

  Type(const Type&) = delete;
  Type& operator=(const Type&) = delete;
  ~Type() = default;

  const std::string& name() const { return name_; }
  Kind kind() const { return kind_; }
  bool is_array() const { return kind_ >= Kind::kRefArray; }
  // The type word in the headers of its objects: small, dense, and never 0.
  std::uint32_t id() const { return id_; }

  const TypeInfo& info() const { return info_; }
  operator const TypeInfo&() const { return info_; }
  LayoutHelper layout() const { return info_.layout; }
  // Of an instance, with its header; of an array or with a tail, that of an empty one.
  std::uint32_t size_bytes() const { return size_bytes_; }

  // Throws an Error that lists the fields, if there is none of that name.
  Field field(std::string_view name) const;
  // By ascending offset, inherited ones included.
  std::span<const NamedField> fields() const { return fields_; }
  bool has_tail() const { return !tail_fields_.empty(); }
  // Throws as field() does.
  TailField tail(std::string_view name) const;
  // Those of element 0, by ascending offset.
  std::span<const NamedField> tail_fields() const { return tail_fields_; }
  // A root (SlotKind::kValue) that starts as 0. Throws an Error if there is no such slot.
  Slot static_slot(std::uint32_t index) const;
  std::uint32_t static_slot_count() const { return static_cast<std::uint32_t>(statics_.size()); }

  const Type* super() const { return super_; }           // null for Heap::object_type()
  const Type* element_type() const { return element_; }  // null except for a reference array
  bool is_subtype_of(const Type& other) const;

 private:
  friend class detail::TypeTable;
  Type() = default;

  TypeInfo info_;
  std::string name_;
  Kind kind_ = Kind::kInstance;
  std::uint32_t id_ = 0;
  std::uint32_t size_bytes_ = 0;
  std::vector<NamedField> fields_;
  std::vector<NamedField> tail_fields_;
  const Type* super_ = nullptr;
  const Type* element_ = nullptr;
  std::vector<const Type*> supertypes_;  // all of them, and itself
  mutable std::vector<Value> statics_;
};

}  // namespace weir
