#include "src/dump/rawheap_types.h"

#include <algorithm>
#include <set>
#include <span>
#include <tuple>

#include "src/dump/rawheap_format.h"
#include "src/dump/snapshot_format.h"
#include "src/dump/text.h"
#include "weir/detail/message.h"

namespace weir::dump {
namespace {

using detail::concat;
using rawheap::kWordBytes;

// The numbers are: INVALID, HCLASS, TAGGED_ARRAY, the types with slots, the leaves, WEIR_LEAF.
// Types beyond those are folded: other readers see a TAGGED_ARRAY of their slots, or a WEIR_LEAF.
constexpr std::uint32_t kFoldedArrayNumber = 2;
constexpr std::uint32_t kFirstOwnNumber = 3;
constexpr std::size_t kMaxNumberedTypes = rawheap::kTypeCount - kFirstOwnNumber - 1;
constexpr std::size_t kMaxTypes = (1 << (32 - rawheap::kTypeBits)) - 1;

// An array has no length word. The low half of its class's address serves, which is large enough
// for the object's size to end the scan.
constexpr std::string_view kFixedDescriptions =
    R"({"name":"HCLASS","parents":[],"offsets":[{"name":"BitField","offset":8,"size":4}],)"
    R"("end_offset":16},{"name":"TAGGED_ARRAY","parents":[],"offsets":[{"name":"Length",)"
    R"("offset":0,"size":4},{"name":"Data","offset":8,"size":8}],"end_offset":8,)"
    R"("visit_type":"Array"})";

std::uint32_t added_bytes(std::span<const Shape::NamedSlot> slots) {
  std::uint32_t added = 0;
  for (const Shape::NamedSlot& slot : slots) added += slot.codec.slot_bytes() == 4 ? 4 : 0;
  return added;
}

std::uint64_t end_of_fields(const Shape& shape) {
  std::uint64_t end = kHeaderBytes;
  for (const auto& [name, field] : shape.type->fields()) {
    end = std::max(end, static_cast<std::uint64_t>(field.offset) + field.size_bytes);
  }
  return end;
}

std::uint32_t widening_bytes_of(const Shape& shape) {
  const std::uint64_t end = end_of_fields(shape);
  const std::uint64_t added = added_bytes(shape.named_slots);
  const auto words = [](std::uint64_t bytes) { return (bytes + kWordBytes - 1) / kWordBytes; };
  return static_cast<std::uint32_t>((words(end + added) - words(end)) * kWordBytes);
}

// The named slots grow into any padding before a tail.
std::uint32_t widened_elements_offset(const Shape& shape) {
  if (!shape.type->has_tail()) return kArrayDataOffset;
  const std::uint64_t end = end_of_fields(shape) + added_bytes(shape.named_slots);
  return std::max<std::uint32_t>(static_cast<std::uint32_t>(end), shape.type->info().tail.offset);
}

bool has_weak_slots(const Shape& shape) {
  const auto is_weak = [](const auto& slot) { return slot.strength != Strength::kStrong; };
  return std::ranges::any_of(shape.named_slots, is_weak) ||
         std::ranges::any_of(shape.element_slots, is_weak);
}

std::string describe_type(const RawheapTypes::Entry& entry) {
  std::string json = concat(R"({"name":)", json_string(entry.key), R"(,"parents":[],"offsets":[)");
  std::uint64_t offset = kWordBytes;
  for (const Shape::NamedSlot& slot : entry.shape->named_slots) {
    json += concat(offset == kWordBytes ? "" : ",", R"({"name":)",
                   json_string(rawheap_text(slot.name)), R"(,"offset":)", offset, R"(,"size":8})");
    offset += kWordBytes;
  }
  json += concat(R"(],"end_offset":)", offset);
  if (entry.shape->has_unnamed_slots()) json += R"(,"visit_type":"Array")";
  if (entry.key != entry.name) json += concat(R"(,"weir_name":)", json_string(entry.name));
  if (entry.number >= rawheap::kTypeCount) json += concat(R"(,"weir_number":)", entry.number);
  return json + "}";
}

}  // namespace

RawheapTypes::RawheapTypes(const LiveGraph& graph)
    : graph_(graph), entries_(graph.view().shapes().size()) {
  for (const Shape& shape : graph.view().shapes()) {
    if (shape.type == nullptr || graph.reachable().counts_by_type[shape.id] == 0) continue;
    entries_[shape.id] = {.shape = &shape,
                          .widening_bytes = widening_bytes_of(shape),
                          .elements_offset = widened_elements_offset(shape),
                          .element_bytes = shape.element_bytes + added_bytes(shape.element_slots),
                          .is_leaf = shape.is_leaf(),
                          .name = rawheap_text(shape.type->name())};
    in_use_.push_back(&entries_[shape.id]);
  }
  if (in_use_.size() > kMaxTypes) {
    detail::refuse("the heap has ", in_use_.size(), " types in use, and a rawheap can tell only ",
                   kMaxTypes, " apart; dump it as a .heapsnapshot");
  }
  assign_numbers();
  assign_keys();
}

void RawheapTypes::assign_numbers() {
  // Numbers go to those who would lose most by folding: other readers take a weak element for a
  // strong one, and a field for an element, but a leaf or an array loses nothing.
  const auto claim = [&](const Entry* entry) {
    const Shape& shape = *entry->shape;
    return std::tuple(has_weak_slots(shape), !shape.named_slots.empty(),
                      graph_.reachable().counts_by_type[shape.id], shape.id);
  };
  std::ranges::sort(in_use_, std::greater(), claim);
  numbered_count_ = std::min(in_use_.size(), kMaxNumberedTypes);
  std::ranges::sort(std::span(in_use_).first(numbered_count_), {},
                    [](const Entry* entry) { return std::pair(entry->is_leaf, entry->shape->id); });

  const auto folded_leaf_number = static_cast<std::uint32_t>(kFirstOwnNumber + numbered_count_);
  for (std::uint32_t position = 0; position < in_use_.size(); ++position) {
    Entry& entry = *in_use_[position];
    const bool is_folded = position >= numbered_count_;
    const std::uint32_t shared = entry.is_leaf ? folded_leaf_number : kFoldedArrayNumber;
    entry.position = position;
    entry.number = is_folded ? position << rawheap::kTypeBits | shared : kFirstOwnNumber + position;
    entry.needs_name_records = is_folded || entry.is_leaf;
  }
}

void RawheapTypes::assign_keys() {
  std::set<std::string> taken = {"",
                                 "INVALID",
                                 "HCLASS",
                                 "TAGGED_ARRAY",
                                 "TAGGED_DICTIONARY",
                                 "GLOBAL_ENV",
                                 "JS_OBJECT",
                                 "JS_NATIVE_POINTER",
                                 "JS_WRAPPED_NAPI_OBJECT",
                                 "WEIR_LEAF"};
  for (Entry* const entry : in_use_) {
    entry->key = entry->name;
    while (!taken.insert(entry->key).second) entry->key += concat("#", entry->shape->id);
  }
}

// Slots in native memory may outnumber the object's words.
std::uint64_t RawheapTypes::with_traced_slots(const LiveObject& object,
                                              std::uint64_t size_bytes) const {
  graph_.for_each_edge(object, [&](const LiveEdge& edge) {
    size_bytes = std::max(size_bytes, (edge.slot + 2) * kWordBytes);
  });
  return size_bytes;
}

std::string RawheapTypes::metadata(bool has_native_size_words) const {
  constexpr int kObject = static_cast<int>(NodeKind::kObject);
  const auto numbered = std::span(in_use_).first(numbered_count_);
  std::string json = concat(R"({"version":"1.0.0","type_enum":{"INVALID":0,"HCLASS":0,)",
                            R"("TAGGED_ARRAY":)", kObject);
  for (const Entry* const entry : numbered)
    json += concat(",", json_string(entry->key), ":", kObject);
  json += concat(R"(,"WEIR_LEAF":)", kObject, R"(},"type_list":[)", kFixedDescriptions);
  for (const Entry* const entry : in_use_) json += "," + describe_type(*entry);

  const auto first_leaf = std::ranges::find_if(numbered, &Entry::is_leaf);
  json += concat(R"(],"type_layout":{"Type_range":{"string_first":)",
                 json_string(first_leaf == numbered.end() ? "WEIR_LEAF" : (*first_leaf)->key),
                 R"(,"string_last":"WEIR_LEAF"}},"weir":{"format":)", rawheap::kWeirFormat,
                 R"(,"native_size_words":)", has_native_size_words ? 1 : 0, R"(,"root_groups":[)");
  const char* separator = "";
  for (const RootGroup& group : graph_.reachable().root_groups) {
    json += concat(std::exchange(separator, ","), R"({"name":)", json_string(group.name),
                   R"(,"count":)", group.count, "}");
  }
  return json + "]}}" + '\0';
}

}  // namespace weir::dump
