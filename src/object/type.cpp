#include "weir/type.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir {
namespace {

Field find_field(const Type& type, std::span<const NamedField> fields, std::string_view name,
                 std::string_view kind) {
  std::string known;
  for (const NamedField& candidate : fields) {
    if (candidate.name == name) return candidate.field;
  }
  for (const NamedField& candidate : fields) known += (known.empty() ? "" : ", ") + candidate.name;
  detail::refuse("type ", type.name(), " has no ", kind, " \"", name, "\"; it has ",
                 known.empty() ? "none" : known);
}

}  // namespace

Field Type::field(std::string_view name) const { return find_field(*this, fields_, name, "field"); }

TailField Type::tail(std::string_view name) const {
  return {find_field(*this, tail_fields_, name, "tail field"), info_.tail.element_bytes};
}

Slot Type::static_slot(std::uint32_t index) const {
  if (index >= statics_.size()) {
    detail::refuse("type ", name_, " has ", statics_.size(), " static slots, and none at ", index);
  }
  return {Address::of(&statics_[index]), SlotKind::kValue};
}

bool Type::is_subtype_of(const Type& other) const {
  return std::ranges::find(supertypes_, &other) != supertypes_.end();
}

}  // namespace weir
