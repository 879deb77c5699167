#include "tests/dump/random_heap.h"

#include <algorithm>

namespace weir::dump::test {
namespace {

constexpr std::int32_t kFirstFieldOffset = kHeaderBytes;

std::uint64_t round_up_to_words(std::uint64_t bytes) { return (bytes + 7) / 8 * 8; }

}  // namespace

RandomHeap::RandomHeap(const Plan& plan)
    : random_(plan.seed),
      heap_({.max_bytes = 16 << 20,
             .collector = plan.collector,
             .refs = plan.refs,
             .workers = 1,
             .manual_marking = plan.collector == Collector::kLowPause,
             .huge_pages = false}),
      objects_(plan.object_count),
      values_(plan.object_count) {
  define_types(plan.type_count);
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

  const auto trace = [](Ref object, SlotVisitor& visitor) {
    if (auto* const slots = object.at<NativeSlots*>(kFirstFieldOffset)) {
      for (Value& slot : *slots) visitor.visit({Address::of(&slot), SlotKind::kValue});
    }
  };
  const auto size_of = [](Ref object) { return object.at<std::uint64_t>(kFirstFieldOffset); };
  bytes_ = &heap_.define_data_array("Words", 8);
  table_ = &heap_.define_type(
      {.name = "Table", .fields = {data("slots"), ref("owner")}, .trace = trace});
  text_ = &heap_.define_type(
      {.name = "Text", .fields = {data("size"), ref("next")}, .size_of = size_of});
}

// The end of the last field, if each compressed slot had 8 bytes.
std::uint64_t RandomHeap::rawheap_bytes_of(const Type& type) const {
  std::uint64_t end = kHeaderBytes;
  std::uint64_t added = 0;
  for (const auto& [name, field] : type.fields()) {
    end = static_cast<std::uint64_t>(field.offset) + field.size_bytes;
    if (field.is_slot) added += 8 - field.size_bytes;
  }
  return round_up_to_words(end + added);
}

void RandomHeap::allocate_object(std::size_t index) {
  const bool is_plain = index < 2 || below(2) == 0;
  const Ref ref = is_plain ? mutator_.allocate(*instance_types_[below(instance_types_.size())])
                           : allocate_special(index);
  values_[index] = mutator_.box(ref);

  Object& object = objects_[index];
  object.type = &heap_.type_of(ref);
  object.size_bytes = heap_.size_of(ref);
  object.rawheap_bytes = object.size_bytes;
  if (object.type->kind() == Type::Kind::kRefArray) {
    object.rawheap_bytes = 16 + 8 * mutator_.array_length(ref);
  } else if (!object.type->is_array()) {
    object.rawheap_bytes += rawheap_bytes_of(*object.type) - object.type->size_bytes();
  }
  if (below(6) == 0) object.name = concat("\"né\"\t\\", index);
  if (below(6) == 0) object.native_bytes = below(1U << 31);
}

Ref RandomHeap::allocate_special(std::size_t index) {
  std::vector<Link>& links = objects_[index].links;
  const std::size_t first = below(index);
  const std::size_t second = below(index);
  switch (below(6)) {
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
    default:
      links = {{"key", first, true}, {"value", second, false, first}};
      return mutator_.make_ephemeron(values_[first], values_[second]);
  }
}

// A reference, which the model notes; or null; or, under tags, an address that is only a number.
Value RandomHeap::draw_value(std::size_t owner, const std::string& label, SlotKind kind,
                             bool is_weak) {
  const RefCodec codec = mutator_.codec().of(kind);
  const std::size_t target = below(20) == 0 ? owner : below(objects_.size());
  if (below(4) == 0) return Value(codec.has_tags() ? ref_of(target).address().bits() : 0);
  objects_[owner].links.push_back({label, target, is_weak});
  return codec.box(ref_of(target));
}

void RandomHeap::fill_object(std::size_t index) {
  Object& object = objects_[index];
  const Ref ref = ref_of(index);
  if (!object.links.empty()) return;

  // Plain data looks like an address in the heap, or in a rawheap file.
  const auto decoy = [&] {
    return below(2) == 0 ? ref_of(below(objects_.size())).address().bits() : 8 + 8 * below(20);
  };
  const bool has_own_data = object.type == table_ || object.type == text_;
  std::uint64_t slot_count = 0;
  for (const auto& [name, field] : object.type->fields()) {
    if (field.is_slot) {
      mutator_.store(ref, field, draw_value(index, name, field.kind, field.is_weak));
      ++slot_count;
    } else if (field.size_bytes == 8 && !has_own_data) {
      ref.at<std::uint64_t>(field.offset) = decoy();
    }
  }

  const std::uint64_t length = object.type->is_array() ? mutator_.array_length(ref) : 0;
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(length, 12); ++i) {
    if (object.type == bytes_) {
      ref.at<std::uint64_t>(kArrayDataOffset + 8 * i) = decoy();
    } else {
      mutator_.store(mutator_.element(ref, i),
                     draw_value(index, concat("[", i, "]"), SlotKind::kEncoded, false));
    }
  }

  if (object.type != table_) return;
  NativeSlots& slots = native_slots_.emplace_back(below(6));
  ref.at<NativeSlots*>(kFirstFieldOffset) = &slots;
  for (std::uint64_t i = 0; i < slots.size(); ++i) {
    const Value value = draw_value(index, concat("[", i, "]"), SlotKind::kValue, false);
    mutator_.store_owned(ref, {Address::of(&slots[i]), SlotKind::kValue}, value);
    if (mutator_.is_ref(value)) {
      object.rawheap_bytes = std::max(object.rawheap_bytes, 8 * (2 + slot_count + i));
    }
  }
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
      lines.push_back(concat(ids[i], is_weak ? " weak:" : " ", link.label, " ", ids[link.target]));
    }
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace weir::dump::test
