#include "src/object/type_table.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <new>
#include <unordered_set>

#include "src/base/check.h"
#include "src/object/field_layout.h"
#include "src/object/object_model.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr std::uint64_t kMaxTypes = 1 << 20;
constexpr std::uint64_t kMaxArrayElementBytes = 64;  // in a layout helper

constexpr std::uint64_t kMaxTableBytes = kMaxTypes << Descriptor::kShift;
constexpr std::uint64_t kFirstTableBytes = 64 * kKiB;

// The table grows in place, so it starts where the system puts nothing unasked. Below 1 GiB its
// descriptors are also 32-bit immediates in emitted type checks. The other area lies above every
// compressed heap and below every card table.
constexpr Span kLowArea{Address(256 * kMiB), Address(kGiB)};
constexpr Span kQuietArea{Address(48 * kGiB), Address(80 * kGiB)};

Mapping map_descriptors(bool try_low) {
  for (const Span area : {try_low ? kLowArea : Span(), kQuietArea}) {
    for (Address at = area.begin; at < area.end; at += kMaxTableBytes) {
      if (!Mapping::may_be_free({at, at + kMaxTableBytes})) continue;
      if (Mapping first = Mapping::at(at, kFirstTableBytes)) return first;
    }
  }
  return Mapping::anywhere(kMaxTableBytes, "type descriptors");
}

void add_unique(std::vector<const Type*>& to, const std::vector<const Type*>& types) {
  const std::unordered_set<const Type*> present(to.begin(), to.end());
  for (const Type* type : types) {
    if (!present.contains(type)) to.push_back(type);
  }
}

}  // namespace

TypeTable::TypeTable(const RefCodec& codec, bool marks_concurrently, bool try_low)
    : codec_(codec),
      marks_concurrently_(marks_concurrently),
      descriptors_(map_descriptors(try_low)) {
  make_room_for(kFirstTypeId);
  new (&descriptor(kWordFillerId)) Descriptor{.layout = LayoutHelper::instance(kWordBytes),
                                              .shape = {.fixed_bytes = kWordBytes}};
  new (&descriptor(kArrayFillerId))
      Descriptor{.layout = LayoutHelper::array(false, kArrayDataOffset, 0),
                 .shape = {.element_bytes = 1, .elements_offset = kArrayDataOffset}};
  define_builtins();
}

void TypeTable::define_builtins() {
  object_ = &define_instance({.name = "Object"});
  const auto define = [this](TypeRecord::Role role, TypeSpec spec) {
    return &define_instance(std::move(spec), role);
  };

  weak_.weak_ref = define(
      TypeRecord::Role::kWeakRef,
      {"WeakRef", {weak_ref("referent"), ref("payload"), raw_ref("queue"), raw_ref("next")}});
  weak_.referent = weak_.weak_ref->field("referent");
  weak_.payload = weak_.weak_ref->field("payload");
  weak_.queue = weak_.weak_ref->field("queue");
  weak_.next = weak_.weak_ref->field("next");

  weak_.reference_queue =
      define(TypeRecord::Role::kQueue, {"ReferenceQueue", {raw_ref("head"), raw_ref("tail")}});
  weak_.head = weak_.reference_queue->field("head");
  weak_.tail = weak_.reference_queue->field("tail");

  weak_.ephemeron = define(TypeRecord::Role::kEphemeron,
                           {"Ephemeron", {ephemeron_key("key"), ephemeron_value("value")}});
  weak_.key = weak_.ephemeron->field("key");
  weak_.value = weak_.ephemeron->field("value");
}

Descriptor& TypeTable::descriptor(std::uint32_t id) const { return base().as<Descriptor>()[id]; }

void TypeTable::make_room_for(std::uint32_t id) {
  if (std::uint64_t{id} << Descriptor::kShift < open_bytes_) return;
  const std::uint64_t wanted_bytes = std::max(kFirstTableBytes, 2 * open_bytes_);
  descriptors_.open(wanted_bytes, "type descriptors");
  descriptors_.use_huge_pages(false);
  open_bytes_ = wanted_bytes;
}

const Type* TypeTable::find(std::uint32_t id) const {
  return id >= kFirstTypeId && id < id_limit() ? records_[id - kFirstTypeId].type.get() : nullptr;
}

void TypeTable::check_own(const std::string& user, const Type* type) const {
  if (type == nullptr) refuse("type ", user, ": one of its interfaces is null");
  if (find(type->id()) != type) {
    refuse("type ", user, ": ", type->name(), " belongs to another heap");
  }
}

void TypeTable::check() const {
  for (std::uint32_t id = kFirstTypeId; id < id_limit(); ++id) {
    const TypeRecord& record = records_[id - kFirstTypeId];
    WEIR_CHECK(record.type->id() == id && descriptor(id).shape.record == &record,
               "a type, its record and its descriptor have one id");
    WEIR_CHECK(descriptor(id).layout == record.type->layout(), "a type's layout never changes");
  }
}

// ---- Kinds of type

const Type& TypeTable::define_instance(TypeSpec spec, TypeRecord::Role role) {
  const Type* super = spec.super != nullptr ? spec.super : object_;
  TypeRecord record = start(std::move(spec.name), Type::Kind::kInstance, super);
  Type& type = *record.type;
  if (super != nullptr) inherit(record, *super);
  add_interfaces(type, spec.interfaces);
  lay_out(record, std::move(spec.fields), std::move(spec.tail));
  type.statics_.resize(spec.static_slots);
  if (spec.trace) record.trace = std::move(spec.trace);
  if (spec.size_of) record.size_of = std::move(spec.size_of);
  record.non_moving |= spec.non_moving;
  record.role = role;
  if (type.has_tail() && record.size_of)
    refuse("type ", type.name(), ": it has a tail, which gives its size, and size_of too");
  type.info_.tail.needs_slow_path = type.has_tail() && record.non_moving;
  type.info_.layout = choose_layout(record);
  has_trace_callbacks_ |= record.trace && role != TypeRecord::Role::kCode;
  return finish(std::move(record));
}

const Type& TypeTable::define_interface(std::string name, const std::vector<const Type*>& extends) {
  TypeRecord record = start(std::move(name), Type::Kind::kInterface, object_);
  add_interfaces(*record.type, extends);
  record.is_interface_like = true;
  // The slow path refuses to allocate one.
  record.type->size_bytes_ = kHeaderBytes;
  record.type->info_.layout = LayoutHelper::instance(kHeaderBytes, true);
  return finish(std::move(record));
}

const Type& TypeTable::define_data_array(std::string name, std::uint32_t element_bytes) {
  TypeRecord record = start(std::move(name), Type::Kind::kDataArray, object_);
  if (!std::has_single_bit(element_bytes) || element_bytes > 8) {
    refuse("type ", record.type->name(), ": element_bytes is ", element_bytes,
           ", not 1, 2, 4 or 8");
  }
  const auto shift = static_cast<std::uint8_t>(std::countr_zero(element_bytes));
  record.type->size_bytes_ = kArrayDataOffset;
  record.type->info_.layout = LayoutHelper::array(false, kArrayDataOffset, shift);
  return finish(std::move(record));
}

const Type& TypeTable::define_ref_array(std::string name, const Type& element) {
  check_own(name, &element);
  return finish(start_ref_array(std::move(name), element, array_of(element)));
}

const Type& TypeTable::array_of(const Type& element) {
  check_own(element.name() + "[]", &element);
  if (const Type* known = record_of(element).array) return *known;

  // Covariance. Supertypes come before their subtypes in the list, so the recursion stays shallow.
  std::vector<const Type*> covariant;
  for (const Type* super : element.supertypes_) {
    if (super != &element) covariant.push_back(&array_of(*super));
  }
  const Type& super = element.super() != nullptr ? array_of(*element.super()) : *object_;
  TypeRecord record = start_ref_array(element.name() + "[]", element, super);
  add_unique(record.type->supertypes_, covariant);
  record.is_interface_like = record_of(element).is_interface_like;
  return *(record_of(element).array = &finish(std::move(record)));
}

// ---- Steps of a definition

TypeRecord TypeTable::start(std::string name, Type::Kind kind, const Type* super) {
  if (name.empty()) refuse("a type needs a name");
  if (id_limit() >= kMaxTypes) refuse("type ", name, ": the heap has ", kMaxTypes, " types");
  TypeRecord record;
  if (super != nullptr) check_own(name, super);
  record.type.reset(new Type);
  record.type->name_ = std::move(name);
  record.type->kind_ = kind;
  record.type->super_ = super;
  if (super != nullptr) {
    record.type->supertypes_ = super->supertypes_;
    record.depth = record_of(*super).depth + 1;
  }
  return record;
}

TypeRecord TypeTable::start_ref_array(std::string name, const Type& element, const Type& super) {
  TypeRecord record = start(std::move(name), Type::Kind::kRefArray, &super);
  record.type->element_ = &element;
  record.type->size_bytes_ = kArrayDataOffset;
  record.type->info_.layout = LayoutHelper::array(true, kArrayDataOffset, codec_.slot_shift());
  return record;
}

void TypeTable::add_interfaces(Type& type, const std::vector<const Type*>& interfaces) const {
  for (const Type* interface : interfaces) {
    check_own(type.name(), interface);
    if (interface->kind() != Type::Kind::kInterface) {
      refuse("type ", type.name(), ": ", interface->name(), " is not an interface");
    }
    add_unique(type.supertypes_, interface->supertypes_);
  }
}

void TypeTable::inherit(TypeRecord& record, const Type& super) {
  Type& type = *record.type;
  const TypeRecord& inherited = record_of(super);
  if (super.kind() != Type::Kind::kInstance || inherited.role != TypeRecord::Role::kPlain) {
    refuse("type ", type.name(), ": ", super.name(),
           " cannot be its supertype, being an interface, an array, a weak type or Code");
  }
  type.fields_ = super.fields_;
  type.tail_fields_ = super.tail_fields_;
  type.info_.tail = super.info_.tail;
  type.size_bytes_ = super.size_bytes_;
  record.fields.ephemeron = inherited.fields.ephemeron;
  record.tail.ephemeron = inherited.tail.ephemeron;
  record.trace = inherited.trace;
  record.size_of = inherited.size_of;
  record.non_moving = inherited.non_moving;
}

void TypeTable::lay_out(TypeRecord& record, std::vector<FieldSpec> fields,
                        std::vector<FieldSpec> tail) const {
  Type& type = *record.type;
  if (type.has_tail()) {
    if (fields.empty() && tail.empty()) return;
    refuse("type ", type.name(), ": it inherits the tail of ", type.super_->name(),
           ", and so can add neither fields nor a tail");
  }
  const bool lists_length = !fields.empty() && fields.front().name == kTailLength;
  if (!tail.empty() && type.fields_.empty() && !lists_length)
    fields.insert(fields.begin(), data(kTailLength));

  FieldLayout layout(type.name(), codec_, kHeaderBytes);
  layout.inherit(type.fields_, std::move(record.fields.ephemeron));
  layout.add(std::move(fields));
  type.fields_ = std::move(layout.fields);
  record.fields.ephemeron = std::move(layout.ephemeron);
  type.size_bytes_ = static_cast<std::uint32_t>(align_up(layout.end(), kWordBytes));
  if (!tail.empty()) lay_out_tail(record, layout.end(), std::move(tail));
}

void TypeTable::lay_out_tail(TypeRecord& record, std::uint64_t fields_end,
                             std::vector<FieldSpec> tail) const {
  Type& type = *record.type;
  const auto& [first_name, first] = type.fields_.front();
  if (first_name != kTailLength || first.is_slot || first.size_bytes != kWordBytes) {
    refuse("type ", type.name(),
           ": it has a tail, so its first field, inherited or not, must be "
           "data(kTailLength), and not \"",
           first_name, "\"");
  }
  FieldLayout element(type.name(), codec_, 0);
  element.add(std::move(tail));
  const std::uint64_t element_bytes = align_up(element.end(), element.alignment());
  const std::uint64_t offset = align_up(fields_end, element.alignment());
  if (element_bytes > UINT8_MAX) {
    refuse("type ", type.name(), ": an element of its tail has ", element_bytes,
           " bytes, and the most is ", UINT8_MAX);
  }
  if (offset > UINT16_MAX) refuse("type ", type.name(), ": its tail would start beyond 64 KiB");
  element.move_by(offset);
  type.tail_fields_ = std::move(element.fields);
  record.tail.ephemeron = std::move(element.ephemeron);
  type.info_.tail = {static_cast<std::uint16_t>(offset), static_cast<std::uint8_t>(element_bytes)};
}

LayoutHelper TypeTable::choose_layout(const TypeRecord& record) const {
  const Type& type = *record.type;
  if (record.size_of) return {};
  // An inline clone would copy a weak slot without telling a marking in progress, and would give
  // code or a stack a second owner.
  const auto is_weak = [](const NamedField& named) { return named.field.is_weak; };
  const bool has_weak =
      std::ranges::any_of(type.fields_, is_weak) || std::ranges::any_of(type.tail_fields_, is_weak);
  const bool is_slow = record.non_moving || (has_weak && marks_concurrently_) || record.is_unique();
  if (!type.has_tail()) return LayoutHelper::instance(type.size_bytes_, is_slow);

  const TailLayout tail = type.info_.tail;
  const bool is_like_array = std::has_single_bit(tail.element_bytes) &&
                             tail.element_bytes <= kMaxArrayElementBytes &&
                             tail.offset <= UINT8_MAX;
  if (is_slow || !is_like_array) return {};
  const Field& first = type.tail_fields_.front().field;
  const bool of_refs = type.tail_fields_.size() == 1 && first.is_slot && !first.is_weak &&
                       codec_.of(first.kind) == codec_;
  return LayoutHelper::array(of_refs, static_cast<std::uint8_t>(tail.offset),
                             static_cast<std::uint8_t>(std::countr_zero(tail.element_bytes)));
}

const Type& TypeTable::finish(TypeRecord unfinished) {
  const std::uint32_t id = id_limit();
  make_room_for(id);
  TypeRecord& record = records_.emplace_back(std::move(unfinished));
  Type& type = *record.type;
  Descriptor& out = *new (&descriptor(id)) Descriptor{.layout = type.layout()};
  type.id_ = id;
  type.info_.descriptor = Address::of(&out);
  if (type.element_ != nullptr) out.element_type = type.element_->info().descriptor;
  if (type.has_tail()) out.element_type = object_->info().descriptor;
  try {
    type.supertypes_.push_back(&type);
    describe_supertypes(record, out);
    describe_shape(record, out);
    if (!type.statics_.empty()) statics_.push_back({type.statics_, &type});
    static_slot_count_ += type.statics_.size();
  } catch (const std::bad_alloc&) {
    records_.pop_back();
    throw;
  }
  return type;
}

// A type is found at its depth in the display of each subtype, or else among its secondary supers.
void TypeTable::describe_supertypes(TypeRecord& record, Descriptor& out) const {
  constexpr std::int32_t kCacheOffset = offsetof(Descriptor, secondary_cache);
  Type& type = *record.type;
  if (type.super_ != nullptr) out.display = descriptor(type.super_->id()).display;
  out.super_check_offset = kCacheOffset;
  if (!record.is_interface_like && record.depth < Descriptor::kDisplayDepth) {
    out.display[record.depth] = type.info_.descriptor;
    out.super_check_offset =
        static_cast<std::int32_t>(offsetof(Descriptor, display) + record.depth * sizeof(Address));
  }
  type.info_.super_check_offset = out.super_check_offset;

  record.secondary_supers = {0};
  for (const Type* super : type.supertypes_) {
    if (super == &type || super->info().super_check_offset != kCacheOffset) continue;
    record.secondary_supers.push_back(super->info().descriptor.bits());
    ++record.secondary_supers[0];
  }
  out.secondary_supers = Address::of(record.secondary_supers.data());
}

void TypeTable::describe_shape(TypeRecord& record, Descriptor& out) const {
  Shape& shape = out.shape;
  shape.record = &record;
  const Type& type = *record.type;
  const TailLayout tail = type.info().tail;
  if (out.layout.is_instance()) shape.fixed_bytes = out.layout.instance_bytes();
  shape.elements_offset = type.is_array() ? kArrayDataOffset : tail.offset;
  shape.element_bytes = type.is_array()
                            ? static_cast<std::uint8_t>(1U << out.layout.element_shift())
                            : tail.element_bytes;

  shape.slot_map = sort_slots(type.fields(), 0, codec_, record.fields);
  record.tail_map = sort_slots(type.tail_fields(), tail.offset, codec_, record.tail);
  record.has_unmapped_slots = !record.fields.is_empty() || !record.tail.is_empty() || record.trace;
  if (record.has_unmapped_slots || record.tail_map != 0) shape.rest = Shape::Rest::kIrregular;
  const bool is_all_refs =
      record.tail_map != 0 &&
      std::popcount(record.tail_map) << codec_.slot_shift() == tail.element_bytes;
  if (type.kind() == Type::Kind::kRefArray || (is_all_refs && !record.has_unmapped_slots))
    shape.rest = Shape::Rest::kElements;

  const std::uint64_t words = shape.fixed_bytes / sizeof(std::uint64_t);
  if (shape.rest == Shape::Rest::kNone && words != 0 && words <= 64) {
    shape.word_map = ~std::uint64_t{0} >> (64 - words);
  }
}

}  // namespace weir::detail
