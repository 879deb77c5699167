#include "src/object/field_layout.h"

#include <algorithm>
#include <bit>
#include <string>
#include <unordered_set>

#include "src/base/span.h"
#include "weir/detail/message.h"

namespace weir::detail {

void FieldLayout::inherit(std::span<const NamedField> inherited,
                          std::vector<Field> their_ephemeron) {
  fields.assign(inherited.begin(), inherited.end());
  ephemeron = std::move(their_ephemeron);
  if (fields.empty()) return;
  const Field& last = fields.back().field;
  end_ = static_cast<std::uint64_t>(last.offset) + last.size_bytes;
}

void FieldLayout::add(std::vector<FieldSpec> specs) {
  std::unordered_set<std::string> names;
  for (const NamedField& field : fields) names.insert(field.name);
  bool has_key = !ephemeron.empty();
  for (FieldSpec& spec : specs) {
    const auto fault = [&](std::string_view what) {
      refuse("type ", type_name_, ": field \"", spec.name, "\" ", what);
    };
    const std::uint32_t size = spec.is_slot ? codec_.of(spec.kind).slot_bytes() : spec.size_bytes;
    const bool is_key = spec.ephemeron == FieldSpec::Ephemeron::kKey;
    const bool is_in_ephemeron = spec.ephemeron != FieldSpec::Ephemeron::kNo;
    if (spec.name.empty()) fault("needs a name");
    if (!names.insert(spec.name).second) fault("is defined twice");
    if (size == 0) fault("has no size");
    if (spec.is_weak && !spec.is_slot) fault("is weak, but holds plain data");
    if (is_in_ephemeron && !spec.is_weak) fault("is part of an ephemeron, but is not weak");
    if (is_key && std::exchange(has_key, true)) fault("is a second ephemeron key");

    const std::uint64_t alignment = 1U << std::min(std::countr_zero(size), 3);
    const std::uint64_t offset = align_up(end_, alignment);
    alignment_ = std::max(alignment_, alignment);
    end_ = offset + size;
    if (end_ > kGiB) fault("ends beyond 1 GiB, the largest instance");
    const Field field{static_cast<std::int32_t>(offset), size, spec.kind, spec.is_slot,
                      spec.is_weak};
    fields.push_back({std::move(spec.name), field});
    if (is_in_ephemeron) ephemeron.insert(is_key ? ephemeron.begin() : ephemeron.end(), field);
  }
  if (!has_key && !ephemeron.empty())
    refuse("type ", type_name_, ": an ephemeron_value needs an ephemeron_key in the same list");
}

void FieldLayout::move_by(std::uint64_t offset) {
  for (NamedField& named : fields) named.field.offset += static_cast<std::int32_t>(offset);
  for (Field& field : ephemeron) field.offset += static_cast<std::int32_t>(offset);
}

std::uint64_t sort_slots(std::span<const NamedField> fields, std::int32_t base_offset,
                         const RefCodec& codec, SlotList& list) {
  std::uint64_t map = 0;
  for (const auto& [name, field] : fields) {
    if (!field.is_slot) continue;
    const std::int32_t index = (field.offset - base_offset) >> codec.slot_shift();
    if (field.is_weak) {
      if (std::ranges::count(list.ephemeron, field.offset, &Field::offset) == 0)
        list.weak.push_back(field);
    } else if (codec.of(field.kind) == codec && index < Shape::kMaxMappedSlots) {
      map |= std::uint64_t{1} << index;
    } else {
      list.strong.push_back(field);
    }
  }
  return map;
}

}  // namespace weir::detail
