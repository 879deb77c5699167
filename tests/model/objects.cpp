#include "tests/model/objects.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tests/model/encodings.h"

namespace weir::test {
namespace {

// Every instance that the model defines starts with its stamp.
constexpr int kStampOffset = kHeaderBytes;
constexpr int kSecondOffset = kStampOffset + 8;  // a Record's length, a Native's slots
constexpr int kRecordSlotsOffset = kSecondOffset + 8;

std::uint8_t byte_at(std::uint32_t stamp, std::uint32_t index) {
  return static_cast<std::uint8_t>(stamp + index * 7);
}

Slot owned_slot(Ref object, Shape shape, std::uint64_t index) {
  if (shape == Shape::kRecord) return {object.address() + kRecordSlotsOffset + 8 * index};
  return {object.at<Address>(kSecondOffset) + 8 * index, SlotKind::kValue};
}

void trace_record(Ref record, SlotVisitor& visitor) {
  for (std::uint64_t i = 0; i < record.at<std::uint64_t>(kSecondOffset); i++) {
    visitor.visit(owned_slot(record, Shape::kRecord, i));
  }
}

void trace_native(Ref object, SlotVisitor& visitor) {
  if (!object.at<Address>(kSecondOffset)) return;
  for (std::uint32_t i = 0; i < slot_count(Shape::kNative, 0); i++) {
    visitor.visit(owned_slot(object, Shape::kNative, i));
  }
}

// With a tail, the stamp follows the length. It has four bytes, so some tails start within a word.
constexpr int kTailStampOffset = kArrayLengthOffset + 8;
constexpr std::size_t kFieldsBeforeSlots = 2;

FieldSpec field_for(Role role, std::string name) {
  switch (role) {
    case Role::kRaw:
      return raw_ref(std::move(name));
    case Role::kWeak:
      return weak_ref(std::move(name));
    case Role::kEphemeronKey:
      return ephemeron_key(std::move(name));
    case Role::kEphemeronValue:
      return ephemeron_value(std::move(name));
    default:
      return ref(std::move(name));
  }
}

TypeSpec spec_of(const Tail& tail) {
  TypeSpec spec{.name = tail.name, .fields = {data("stamp", 4)}};
  for (const Role role : tail.fields)
    spec.fields.push_back(field_for(role, detail::concat("f", spec.fields.size())));
  for (const Role role : tail.element)
    spec.tail.push_back(field_for(role, detail::concat("e", spec.tail.size())));
  if (tail.data_bytes != 0) spec.tail.push_back(data("data", tail.data_bytes));
  return spec;
}

// Calls `visit(byte, number)` for the plain data in a tail.
void for_each_tail_byte(Ref object, const Type& type, std::uint32_t length, auto visit) {
  const Field last = type.tail_fields().back().field;
  const std::uint32_t stride_bytes = type.info().tail.element_bytes;
  for (std::uint32_t i = 0; !last.is_slot && i < length; i++) {
    for (std::uint32_t at = i * stride_bytes; at < i * stride_bytes + last.size_bytes; at++)
      visit(object.at<std::uint8_t>(std::int64_t{last.offset} + at), at);
  }
}

}  // namespace

Objects::Objects(Mutator& mutator, const Graph& graph)
    : mutator_(mutator),
      heap_(mutator.heap()),
      graph_(graph),
      addresses_(kLimbo),
      constants_(heap_),
      scope_(mutator),
      frame_(mutator) {
  define_types();
  make_roots();
  registrations_.push_back(heap_.add_weak_table([this](const WeakSweep& sweep) {
    for (Ref& object : addresses_) {
      if (!object) continue;
      const Ref before = std::exchange(object, sweep.survivor(object));
      if (object != before) (object ? old_places_ : graves_).push_back(before.address());
    }
  }));
}

void Objects::define_types() {
  const Type& leaf =
      heap_.define_type({.name = "Leaf", .fields = {data("stamp")}, .static_slots = 2});
  const auto subtype = [&](TypeSpec spec) {
    spec.super = &leaf;
    return &heap_.define_type(std::move(spec));
  };
  std::vector<FieldSpec> many;
  many.reserve(slot_count(Shape::kWide, 0));
  for (std::uint32_t i = 0; i < slot_count(Shape::kWide, 0); i++) {
    many.push_back(ref("f" + std::to_string(i)));
  }
  const auto tailed = [&](Shape shape) { return &heap_.define_type(spec_of(tail_of(shape))); };
  types_ = {
      &leaf,
      subtype({"Node", {ref("a"), ref("b"), ref("c"), raw_ref("raw")}}),
      subtype({"Wide", many}),
      subtype({"Holder", {ref("strong"), weak_ref("first"), weak_ref("second")}}),
      subtype(
          {.name = "Record",
           .fields = {data("length")},
           .trace = trace_record,
           .size_of =
               [](Ref record) { return record_bytes(record.at<std::uint32_t>(kSecondOffset)); }}),
      subtype({.name = "Native",
               .fields = {data("slots")},
               .trace = [kept = native_slots_](
                            Ref object, SlotVisitor& visitor) { trace_native(object, visitor); }}),
      &heap_.array_of(heap_.object_type()),
      &heap_.define_data_array("Bytes", 1),
      tailed(Shape::kString),
      tailed(Shape::kTuple),
      tailed(Shape::kClosure),
      tailed(Shape::kWeakList),
      tailed(Shape::kHashTable),
      tailed(Shape::kWeakTable),
      tailed(Shape::kMixed),
      &heap_.weak_ref_type(),
      &heap_.type_of(mutator_.make_queue()),
      &heap_.ephemeron_type(),
      &heap_.type_of(make_code({}, {}))};
  code_.clear();
}

Ref Objects::make_code(Value first, Value weak) {
  ConstantPool pool(heap_);
  const std::shared_ptr<void> token = std::make_shared<int>();
  code_[static_cast<Id>(addresses_.size())] = {
      {pool.add(first), pool.add(Value()), {pool.add_weak(weak).cell(), SlotKind::kValue}}, token};
  const Ref object = fake_code_.make_object(mutator_, pool, token);
  // The model counts only the external bytes that a program declares.
  if (object) mutator_.set_external_bytes(object, 0);
  return object;
}

bool Objects::has_unloaded_the_dead() const {
  return std::ranges::all_of(
      code_, [&](const auto& entry) { return addresses_[entry.first] || !is_loaded(entry.first); });
}

void Objects::make_roots() {
  for (Value& cell : native_roots_) roots_.push_back({Address::of(&cell), SlotKind::kValue});
  // The two registrations overlap in one slot.
  registrations_.push_back(heap_.add_roots("range", roots_[0], 3));
  registrations_.push_back(heap_.add_roots("callback", [this](SlotVisitor& visitor) {
    visitor.visit(roots_[2]);
    visitor.visit(roots_[3]);
  }));
  for (std::uint32_t i = 0; i < 2; i++) {
    roots_.push_back(type(Shape::kLeaf).static_slot(i));
    roots_.push_back(constants_.add(Value()));
    roots_.push_back(scope_.hold(Value()).slot());
    roots_.push_back(frame_[i].slot());
  }
  while (roots_.size() < kRootCount) roots_.push_back(globals_.emplace_back(heap_).slot());
}

void Objects::initialize(Ref object, Shape shape, std::uint32_t length, std::uint32_t stamp) {
  if (shape < Shape::kRefs) object.at<std::uint64_t>(kStampOffset) = stamp;
  if (shape == Shape::kRecord) object.at<std::uint64_t>(kSecondOffset) = length;
  if (shape == Shape::kNative) {
    object.at<Address>(kSecondOffset) = Address::of(&native_slots_->emplace_back());
  }
  for (std::uint32_t i = 0; shape == Shape::kBytes && i < length; i++) {
    object.at<std::uint8_t>(kArrayDataOffset + i) = byte_at(stamp, i);
  }
  if (!has_tail(shape)) return;
  object.at<std::uint32_t>(kTailStampOffset) = stamp;
  for_each_tail_byte(object, type(shape), length,
                     [&](std::uint8_t& byte, std::uint32_t at) { byte = byte_at(stamp, at); });
}

bool Objects::has_data_of(Ref object, const Object& model) const {
  const Type& expected = type(model.shape);
  if (object.at<std::uint32_t>(0) != expected.id()) return false;
  if (model.shape < Shape::kRefs) return object.at<std::uint64_t>(kStampOffset) == model.stamp;
  if (has_length(model.shape) && mutator_.array_length(object) != model.length) return false;
  for (std::uint32_t i = 0; model.shape == Shape::kBytes && i < model.length; i++) {
    if (object.at<std::uint8_t>(kArrayDataOffset + i) != byte_at(model.stamp, i)) return false;
  }
  if (!has_tail(model.shape)) return true;
  bool is_whole = object.at<std::uint32_t>(kTailStampOffset) == model.stamp;
  for_each_tail_byte(object, expected, model.length, [&](std::uint8_t byte, std::uint32_t at) {
    is_whole &= byte == byte_at(model.stamp, at);
  });
  return is_whole;
}

std::optional<Objects::Element> Objects::element(Place place) const {
  const Shape shape = graph_[place.object].shape;
  if (!has_tail(shape)) return {};
  const Tail& tail = tail_of(shape);
  if (place.index < tail.fields.size()) return {};
  const std::size_t number = place.index - tail.fields.size();
  const Field first = type(shape).tail_fields()[number % tail.element.size()].field;
  return Element{{first, type(shape).info().tail.element_bytes}, number / tail.element.size()};
}

Slot Objects::slot(Place place) const {
  constexpr std::array kWeakFields = {"referent", "payload", "queue"};
  const Ref object = addresses_[place.object];
  const Shape shape = graph_[place.object].shape;
  if (has_tail(shape)) {
    if (const auto in_tail = element(place))
      return Mutator::element(object, in_tail->field, in_tail->index);
    return Mutator::field(object, type(shape).fields()[kFieldsBeforeSlots + place.index].field);
  }
  switch (shape) {
    case Shape::kRootSet:
      return roots_[place.index];
    case Shape::kRefs:
      return mutator_.element(object, place.index);
    case Shape::kRecord:
    case Shape::kNative:
      return owned_slot(object, shape, place.index);
    case Shape::kCode:
      return code_.at(place.object).slots[place.index];
    case Shape::kWeak:
      return Mutator::field(object, type(shape).field(kWeakFields[place.index]));
    case Shape::kEphemeron:
      return Mutator::field(object, type(shape).field(place.index == 0 ? "key" : "value"));
    default:
      return Mutator::field(object, type(shape).fields()[1 + place.index].field);
  }
}

// A number looks as much like a reference as it can.
Value Objects::value(Cell cell, SlotKind kind) const {
  const RefCodec codec = mutator_.codec().of(kind);
  if (cell.object != kNoObject) return codec.box(addresses_[cell.object], tag_of(codec, cell.bits));
  if (cell.bits == 0 || !codec.has_tags()) return {};
  if (cell == kCleared) return heap_.options().cleared_weak;
  return lookalike(mutator_.codec(), heap_.config()->heap_base + 8 * cell.bits);
}

Cell Objects::cell(Value value, SlotKind kind,
                   const std::unordered_map<std::uint64_t, Id>& ids) const {
  const RefCodec codec = mutator_.codec().of(kind);
  if (const Ref object = codec.unbox(value)) {
    std::uint32_t tag = 0;
    while (tag < kTagCount && codec.box(object, tag_of(codec, tag)) != value) tag++;
    return {ids.at(object.address().bits()), tag};
  }
  if (value == Value()) return {};
  const std::uint64_t offset = Address(value.bits()) - heap_.config()->heap_base;
  return {kNoObject, static_cast<std::uint32_t>(offset) / 8};
}

std::vector<Cell> Objects::strong_form() const {
  std::unordered_map<std::uint64_t, Id> ids;
  for (Id id = kLimbo; id < addresses_.size(); id++) ids[addresses_[id].address().bits()] = id;
  return graph_.strong_form([&](Place place) { return cell(peek(place), slot(place).kind, ids); });
}

void Census::on_allocate(Ref object, const Type& type, std::uint64_t /*size_bytes*/) {
  is_consistent_ &= types_.emplace(object.address().bits(), &type).second;
}

void Census::on_move(Ref from, Ref to) {
  const Type* const type = type_at(from);
  on_free(from);
  if (type != nullptr) on_allocate(to, *type, 0);
}

void Census::on_free(Ref object) { is_consistent_ &= types_.erase(object.address().bits()) == 1; }

const Type* Census::type_at(Ref object) const {
  const auto found = types_.find(object.address().bits());
  return found == types_.end() ? nullptr : found->second;
}

}  // namespace weir::test
