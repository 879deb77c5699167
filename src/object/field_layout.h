// Gives fields their offsets, and sorts the slots among them for the collector.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "src/object/descriptor.h"
#include "weir/ref_codec.h"

namespace weir::detail {

// The fields of a type, or those of an element of its tail.
class FieldLayout {
 public:
  // `type_name` is for messages, and must outlive this.
  FieldLayout(std::string_view type_name, const RefCodec& codec, std::uint64_t first_offset)
      : type_name_(type_name), codec_(codec), end_(first_offset) {}

  // Goes on from a supertype's fields.
  void inherit(std::span<const NamedField> inherited, std::vector<Field> their_ephemeron);
  // Throws an Error that names the field at fault.
  void add(std::vector<FieldSpec> specs);
  void move_by(std::uint64_t offset);

  std::uint64_t end() const { return end_; }
  std::uint64_t alignment() const { return alignment_; }

  std::vector<NamedField> fields;
  std::vector<Field> ephemeron;  // as in SlotList

 private:
  std::string_view type_name_;
  RefCodec codec_;
  std::uint64_t end_;
  std::uint64_t alignment_ = 1;
};

// Gives the map of the strong encoded slots that lie near enough to `base_offset`. The others go to
// `list`, which has its ephemeron already.
std::uint64_t sort_slots(std::span<const NamedField> fields, std::int32_t base_offset,
                         const RefCodec& codec, SlotList& list);

}  // namespace weir::detail
