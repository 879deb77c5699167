// Defines types, and owns them and their descriptors.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "src/base/mapping.h"
#include "src/object/descriptor.h"
#include "weir/ref_codec.h"
#include "weir/type.h"

namespace weir::detail {

// The types behind weak references, their queues and ephemerons.
struct WeakTypes {
  const Type* weak_ref = nullptr;
  Field referent, payload, queue, next;
  const Type* reference_queue = nullptr;
  Field head, tail;
  const Type* ephemeron = nullptr;
  Field key, value;
};

// Callers serialise definitions. A descriptor never moves, so reading one needs no lock.
class TypeTable {
 public:
  // `try_low`: descriptors are placed where their addresses are 32-bit immediates, if that is free.
  TypeTable(const RefCodec& codec, bool marks_concurrently, bool try_low);

  // Each throws an Error, and defines nothing, if its input is at fault.
  const Type& define_instance(TypeSpec spec, TypeRecord::Role role = TypeRecord::Role::kPlain);
  const Type& define_interface(std::string name, const std::vector<const Type*>& extends);
  const Type& define_data_array(std::string name, std::uint32_t element_bytes);
  const Type& define_ref_array(std::string name, const Type& element);
  const Type& array_of(const Type& element);

  Address base() const { return descriptors_.begin(); }
  const Type& object_type() const { return *object_; }
  const WeakTypes& weak() const { return weak_; }

  std::uint32_t id_limit() const {
    return kFirstTypeId + static_cast<std::uint32_t>(records_.size());
  }
  // Whether a scan of some type's objects may run a callback of the embedder's.
  bool has_trace_callbacks() const { return has_trace_callbacks_; }
  // Null for a filler's id, and any other that is no type's.
  const Type* find(std::uint32_t id) const;
  // Whether `address` is where a descriptor of this table may be.
  bool owns(Address address) const { return address - base() < open_bytes_; }
  // The static slots of one type. A pause reads them without touching the type.
  struct Statics {
    std::span<Value> cells;
    const Type* type;
  };
  const std::vector<Statics>& statics() const { return statics_; }
  std::uint64_t static_slot_count() const { return static_slot_count_; }

  void check() const;

 private:
  Descriptor& descriptor(std::uint32_t id) const;
  TypeRecord& record_of(const Type& type) { return records_[type.id() - kFirstTypeId]; }
  void make_room_for(std::uint32_t id);
  void check_own(const std::string& user, const Type* type) const;

  TypeRecord start(std::string name, Type::Kind kind, const Type* super);
  void add_interfaces(Type& type, const std::vector<const Type*>& interfaces) const;
  void inherit(TypeRecord& record, const Type& super);
  void lay_out(TypeRecord& record, std::vector<FieldSpec> fields,
               std::vector<FieldSpec> tail) const;
  void lay_out_tail(TypeRecord& record, std::uint64_t fields_end,
                    std::vector<FieldSpec> tail) const;
  LayoutHelper choose_layout(const TypeRecord& record) const;
  TypeRecord start_ref_array(std::string name, const Type& element, const Type& super);
  const Type& finish(TypeRecord record);
  void describe_supertypes(TypeRecord& record, Descriptor& out) const;
  void describe_shape(TypeRecord& record, Descriptor& out) const;
  void define_builtins();

  RefCodec codec_;
  bool marks_concurrently_;
  Mapping descriptors_;
  std::atomic<std::uint64_t> open_bytes_{0};
  std::deque<TypeRecord> records_;  // by id, from kFirstTypeId
  std::vector<Statics> statics_;
  std::uint64_t static_slot_count_ = 0;
  bool has_trace_callbacks_ = false;
  const Type* object_ = nullptr;
  WeakTypes weak_;
};

}  // namespace weir::detail
