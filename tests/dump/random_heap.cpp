#include "tests/dump/random_heap.h"

#include <algorithm>

#include "tests/model/encodings.h"

namespace weir::dump::test {
namespace {

constexpr std::int32_t kFirstFieldOffset = kHeaderBytes;
constexpr std::int32_t kAfterLengthOffset = kArrayLengthOffset + 8;
constexpr std::uint64_t kRegionBytes = 32 << 10;
// Of a longer array or tail, so many elements at each end are filled.
constexpr std::uint64_t kFilledElements = 6;

std::uint64_t round_up_to_words(std::uint64_t bytes) { return (bytes + 7) / 8 * 8; }

std::uint64_t count_slots(std::span<const NamedField> fields) {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(fields, [](const NamedField& named) { return named.field.is_slot; }));
}

// What the fields gain if each slot has 8 bytes.
std::uint64_t widening_bytes(std::span<const NamedField> fields) {
  std::uint64_t added = 0;
  for (const auto& [name, field] : fields) added += field.is_slot ? 8 - field.size_bytes : 0;
  return added;
}

// Reports the slots in native memory that the word at `offset` points to.
auto trace_through(std::int32_t offset) {
  return [offset](Ref object, SlotVisitor& visitor) {
    if (auto* const slots = object.at<std::vector<Value>*>(offset)) {
      for (Value& slot : *slots) visitor.visit({Address::of(&slot), SlotKind::kValue});
    }
  };
}

HeapOptions options_for(const RandomHeap::Plan& plan) {
  HeapOptions options{.max_bytes = 16 << 20,
                      .collector = plan.collector,
                      .refs = plan.refs,
                      .tags = plan.tags,
                      .workers = 1,
                      .manual_marking = plan.collector == Collector::kLowPause,
                      .huge_pages = false};
  options.region_bytes = kRegionBytes;
  options.fixed_mappings = plan.fixed_mappings;
  options.cleared_weak = plan.cleared_weak;
  return options;
}

}  // namespace

RandomHeap::RandomHeap(const Plan& plan)
    : random_(plan.seed),
      heap_(options_for(plan)),
      objects_(plan.object_count),
      values_(plan.object_count) {
  define_types(plan.type_count);
  define_tail_types();
  {
    // Some objects get old and some stay young, and low-pause is left in the middle of a cycle.
    const Registration all =
        heap_.add_roots("all", {Address::of(values_.data()), SlotKind::kValue}, values_.size());
    for (std::size_t i = 0; i < objects_.size(); ++i) {
      if (i == objects_.size() / 3) heap_.collect();
      if (i == objects_.size() / 2) heap_.collect_young();
      if (i == objects_.size() * 2 / 3 && plan.collector == Collector::kLowPause) {
        heap_.start_marking();
        heap_.step_marking(objects_.size() / 4);
      }
      allocate_object(i);
    }
  }
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    indexes_[ref_of(i)] = i;
    fill_object(i);
    if (below(3) == 0) shorten_object(i);
    measure_object(i);
    fill_native_slots(i);
  }
  add_roots();
}

void RandomHeap::define_types(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    TypeSpec spec{.name = concat("Type", i), .static_slots = i == 0 ? 2U : 0U};
    if (i > 0 && below(4) == 0) spec.super = instance_types_[below(i)];
    for (std::uint64_t n = below(7); n > 0; --n) {
      const std::string name = concat("f", i, "_", n);
      const FieldSpec choices[] = {ref(name),      ref(name),  ref(name),     raw_ref(name),
                                   weak_ref(name), data(name), data(name, 4), data(name, 1)};
      spec.fields.push_back(choices[below(std::size(choices))]);
    }
    instance_types_.push_back(&heap_.define_type(std::move(spec)));
  }

  const auto size_of = [](Ref object) { return object.at<std::uint64_t>(kFirstFieldOffset); };
  bytes_ = &heap_.define_data_array("Words", 8);
  table_ = &heap_.define_type({.name = "Table",
                               .fields = {data("slots"), ref("owner")},
                               .trace = trace_through(kFirstFieldOffset)});
  text_ = &heap_.define_type(
      {.name = "Text", .fields = {data("size"), ref("next")}, .size_of = size_of});
}

// A field's name tells the model its part: "key" and "value..." of an ephemeron, and "slots" for
// what a trace callback follows.
void RandomHeap::define_tail_types() {
  const TypeSpec specs[] = {
      {.name = "Chars", .fields = {data("hash", 4)}, .tail = {data("char", 1)}},
      {.name = "Symbol", .fields = {ref("next")}, .tail = {data("char", 1)}},
      {.name = "Rope", .fields = {ref("next")}, .tail = {data("word")}},
      {.name = "Tuple", .fields = {data("hash", 4)}, .tail = {ref("item")}},
      {.name = "Closure",
       .fields = {raw_ref("code"), weak_ref("cache"), ref("scope")},
       .tail = {ref("upvalue")}},
      {.name = "WeakList", .tail = {weak_ref("member")}},
      {.name = "Pairs", .fields = {ref("next")}, .tail = {raw_ref("raw"), ref("item")}},
      {.name = "HashTable", .fields = {ref("meta")}, .tail = {ref("k"), ref("v"), data("hash", 4)}},
      {.name = "WeakTable",
       .fields = {ref("meta")},
       .tail = {ephemeron_key("key"), ephemeron_value("value"), data("hash")}},
      {.name = "Mixed",
       .fields = {data("slots"), ephemeron_key("key"), ephemeron_value("value")},
       .trace = trace_through(kAfterLengthOffset),
       .tail = {raw_ref("raw"), data("flag", 1), ephemeron_key("key"), weak_ref("weak"),
                ephemeron_value("value1"), ephemeron_value("value2")}},
  };
  for (const TypeSpec& spec : specs) tail_types_.push_back(&heap_.define_type(spec));
}

// Its size, if each slot had 8 bytes.
std::uint64_t RandomHeap::rawheap_bytes_of(Ref object) const {
  const Type& type = heap_.type_of(object);
  if (type.kind() == Type::Kind::kRefArray) return 16 + 8 * mutator_.array_length(object);
  if (type.is_array()) return heap_.size_of(object);
  std::uint64_t end = kHeaderBytes;
  for (const auto& [name, field] : type.fields())
    end = static_cast<std::uint64_t>(field.offset) + field.size_bytes;
  end += widening_bytes(type.fields());
  if (!type.has_tail()) return round_up_to_words(end) + heap_.size_of(object) - type.size_bytes();
  const TailLayout tail = type.info().tail;
  const std::uint64_t element_bytes = tail.element_bytes + widening_bytes(type.tail_fields());
  return round_up_to_words(std::max<std::uint64_t>(end, tail.offset) +
                           mutator_.array_length(object) * element_bytes);
}

void RandomHeap::allocate_object(std::size_t index) {
  const bool is_plain = index < 2 || below(2) == 0;
  const Ref ref = is_plain ? mutator_.allocate(*instance_types_[below(instance_types_.size())])
                           : allocate_special(index);
  values_[index] = mutator_.box(ref);

  Object& object = objects_[index];
  object.type = &heap_.type_of(ref);
  if (below(6) == 0) object.name = concat("\"né\"\t\\", index);
  if (below(6) == 0) object.native_bytes = below(1U << 31);
}

Ref RandomHeap::allocate_special(std::size_t index) {
  std::vector<Link>& links = objects_[index].links;
  const std::size_t first = below(index);
  const std::size_t second = below(index);
  switch (below(10)) {
    case 0:
      return mutator_.allocate_array(heap_.array_of(heap_.object_type()), below(12));
    case 1:
      return mutator_.allocate_array(*bytes_, below(40) == 0 ? 40'000 : below(12));
    case 2:
      return mutator_.allocate(*table_);
    case 3: {
      const std::uint64_t size_bytes = 24 + 8 * below(10);
      const Ref text = mutator_.allocate_sized(*text_, size_bytes);
      text.at<std::uint64_t>(kFirstFieldOffset) = size_bytes;
      return text;
    }
    case 4:
      links = {{"referent", first, true}, {"payload", second}};
      return mutator_.make_weak(values_[first], {}, values_[second]);
    case 5:
      links = {{"key", first, true}, {"value", second, false, first}};
      return mutator_.make_ephemeron(values_[first], values_[second]);
    default:
      return allocate_with_tail();
  }
}

Ref RandomHeap::allocate_with_tail() {
  const Type& type = *tail_types_[below(tail_types_.size())];
  const std::uint64_t per_region = kRegionBytes / type.info().tail.element_bytes;
  return mutator_.allocate_array(type, below(30) == 0 ? per_region + below(per_region) : below(7));
}

// A reference, which the model notes; or null; or, under tags, an address that is only a number.
Value RandomHeap::draw_value(std::size_t owner, Link link, SlotKind kind) {
  const RefCodec codec = mutator_.codec().of(kind);
  const std::size_t target = below(20) == 0 ? owner : below(objects_.size());
  if (below(4) == 0) {
    if (!codec.has_tags()) return {};
    if (link.is_weak && below(2) == 0) return heap_.options().cleared_weak;
    return weir::test::lookalike(mutator_.codec(), ref_of(target).address());
  }
  link.target = target;
  objects_[owner].links.push_back(std::move(link));
  return codec.box(ref_of(target), weir::test::tag_of(codec, below(weir::test::kTagCount)));
}

// Plain data looks like an address in the heap, or in a rawheap file.
std::uint64_t RandomHeap::draw_decoy() {
  return below(2) == 0 ? ref_of(below(objects_.size())).address().bits() : 8 + 8 * below(20);
}

void RandomHeap::fill_object(std::size_t index) {
  const Type& type = *objects_[index].type;
  const Ref ref = ref_of(index);
  if (!objects_[index].links.empty()) return;

  fill_fields(index, type.fields(), {});
  const std::uint64_t length = length_of(index);
  for (std::uint64_t i = 0; i < length; ++i) {
    if (i == kFilledElements) i = std::max(i, length - kFilledElements);
    if (type.has_tail()) {
      fill_fields(index, type.tail_fields(), i);
    } else if (&type == bytes_) {
      ref.at<std::uint64_t>(kArrayDataOffset + 8 * i) = draw_decoy();
    } else {
      mutator_.store(mutator_.element(ref, i),
                     draw_value(index, {.number = i}, SlotKind::kEncoded));
    }
  }
}

// Those of the object itself, or of one element of its tail.
void RandomHeap::fill_fields(std::size_t index, std::span<const NamedField> fields,
                             std::optional<std::uint64_t> element) {
  const Ref ref = ref_of(index);
  const Type& type = *objects_[index].type;
  std::uint64_t number = element.value_or(0) * count_slots(fields);
  std::size_t key = kNobody;
  for (const auto& [name, first] : fields) {
    const Field field = TailField{first, type.info().tail.element_bytes}[element.value_or(0)];
    if (!field.is_slot) {
      const bool is_read = name == kTailLength || name == "slots" || name == "size";
      if (field.size_bytes == 8 && !is_read) ref.at<std::uint64_t>(field.offset) = draw_decoy();
      continue;
    }
    const bool is_value = name.starts_with("value");
    Link link{
        .label = name, .is_weak = field.is_weak && !is_value, .key = is_value ? key : kNobody};
    if (element) link.number = number++;
    const Value value = draw_value(index, link, field.kind);
    mutator_.store(ref, field, value);
    if (name == "key" && mutator_.is_ref(value)) key = objects_[index].links.back().target;
  }
}

void RandomHeap::shorten_object(std::size_t index) {
  const std::uint64_t before = length_of(index);
  if (before == 0) return;
  mutator_.shorten(ref_of(index),
                   before - 1 - below(below(2) == 0 ? before : std::min(before, kFilledElements)));
  Object& object = objects_[index];
  object.traits.insert(Trait::kShortened);
  std::erase_if(object.links,
                [&](const Link& link) { return link.number >= count_element_slots(index); });
}

void RandomHeap::measure_object(std::size_t index) {
  Object& object = objects_[index];
  object.size_bytes = heap_.size_of(ref_of(index));
  object.rawheap_bytes = rawheap_bytes_of(ref_of(index));
  if (object.type->has_tail() && object.size_bytes > kRegionBytes)
    object.traits.insert(Trait::kLargeTail);
}

// They are numbered after the elements, so the length must be final.
void RandomHeap::fill_native_slots(std::size_t index) {
  Object& object = objects_[index];
  const Ref ref = ref_of(index);
  const std::span<const NamedField> fields = object.type->fields();
  const auto pointer = std::ranges::find(fields, "slots", &NamedField::name);
  if (pointer == fields.end()) return;
  NativeSlots& slots = native_slots_.emplace_back(below(6));
  ref.at<NativeSlots*>(pointer->field.offset) = &slots;
  const std::uint64_t first = count_element_slots(index);
  for (std::uint64_t i = 0; i < slots.size(); ++i) {
    const Value value = draw_value(index, {.number = first + i}, SlotKind::kValue);
    mutator_.store_owned(ref, {Address::of(&slots[i]), SlotKind::kValue}, value);
    if (!mutator_.is_ref(value)) continue;
    object.rawheap_bytes =
        std::max(object.rawheap_bytes, 8 * (2 + count_slots(fields) + first + i));
    if (first != 0) object.traits.insert(Trait::kTracedAfterTail);
  }
}

std::uint64_t RandomHeap::length_of(std::size_t index) const {
  const Type& type = *objects_[index].type;
  return type.is_array() || type.has_tail() ? mutator_.array_length(ref_of(index)) : 0;
}

std::uint64_t RandomHeap::count_element_slots(std::size_t index) const {
  const Type& type = *objects_[index].type;
  return length_of(index) *
         (type.kind() == Type::Kind::kRefArray ? 1 : count_slots(type.tail_fields()));
}

void RandomHeap::add_roots() {
  const auto draw_root = [&](const std::string& group) {
    roots_.emplace_back(group, below(objects_.size()));
    return values_[roots_.back().second];
  };
  for (int i = 0; i < 3; ++i) {
    globals_.emplace_back(heap_, draw_root("globals"));
    handles_.hold(draw_root("handles of main"));
    range_.push_back(draw_root("registers"));
    range_.emplace_back();
  }
  shadow_[0].set(draw_root("shadow stack of main"));
  *instance_types_[0]->static_slot(1).address.as<Value>() = draw_root("statics of Type0");
  range_registration_ =
      heap_.add_roots("registers", {Address::of(range_.data()), SlotKind::kValue}, range_.size());
}

DumpStats RandomHeap::dump(const std::filesystem::path& file, DumpFormat format) {
  return dump_heap(
      mutator_, file,
      {.format = format,
       .object_name = [&](Ref ref) { return objects_[indexes_.at(ref)].name; },
       .native_bytes = [&](Ref ref) { return objects_[indexes_.at(ref)].native_bytes; }});
}

std::vector<bool> RandomHeap::find_live() const {
  std::vector<bool> is_live(objects_.size());
  for (const auto& [group, object] : roots_) is_live[object] = true;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < objects_.size(); ++i) {
      for (const Link& link : objects_[i].links) {
        const bool holds =
            is_live[i] && !link.is_weak && (link.key == kNobody || is_live[link.key]);
        if (holds && !is_live[link.target]) is_live[link.target] = has_grown = true;
      }
    }
  }
  return is_live;
}

std::set<RandomHeap::Trait> RandomHeap::live_traits() const {
  const std::vector<bool> is_live = find_live();
  std::set<Trait> traits;
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    if (!is_live[i] || !objects_[i].type->has_tail()) continue;
    traits.insert(objects_[i].traits.begin(), objects_[i].traits.end());
    for (const Link& link : objects_[i].links) {
      if (!link.number || link.label.empty() || !is_live[link.target]) continue;
      if (link.key == kNobody) {
        traits.insert(link.is_weak ? Trait::kWeakInTail : Trait::kStrongInTail);
      } else {
        traits.insert(is_live[link.key] ? Trait::kEntryWithLiveKey : Trait::kEntryWithDeadKey);
      }
    }
  }
  return traits;
}

// A weak edge has a name and no index. In a tail that is its field's, or in a rawheap its number.
std::string RandomHeap::label_of(const Link& link, bool is_weak, DumpFormat format) {
  if (!is_weak) return link.number ? concat("[", *link.number, "]") : link.label;
  return link.number && format != DumpFormat::kHeapSnapshot ? concat("weak:", *link.number)
                                                            : "weak:" + link.label;
}

Lines RandomHeap::expected_lines(DumpFormat format) const {
  const std::vector<bool> is_live = find_live();
  std::vector<std::uint64_t> ids(objects_.size());
  std::uint64_t next_id = 1;
  for (const auto& [ref, index] : indexes_) {
    if (is_live[index]) ids[index] = next_id += 2;
  }

  Lines lines;
  for (const auto& [group, object] : roots_) lines.push_back(concat(group, ": ", ids[object]));
  for (std::size_t i = 0; i < objects_.size(); ++i) {
    if (!is_live[i]) continue;
    const Object& object = objects_[i];
    const std::string& type = object.type->name();
    const bool is_exact = format == DumpFormat::kHeapSnapshot;
    lines.push_back(node_line(ids[i], type, object.name.empty() ? type : object.name,
                              is_exact ? object.size_bytes : object.rawheap_bytes,
                              object.native_bytes));
    for (const Link& link : object.links) {
      const bool is_weak = link.is_weak || (link.key != kNobody && !is_live[link.key]);
      if (!is_live[link.target] || (is_weak && format == DumpFormat::kRawHeap2)) continue;
      lines.push_back(concat(ids[i], " ", label_of(link, is_weak, format), " ", ids[link.target]));
    }
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace weir::dump::test
