#include "weir/type.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir {

Field Type::field(std::string_view name) const {
  std::string known;
  for (const NamedField& candidate : fields_) {
    if (candidate.name == name) return candidate.field;
  }
  for (const NamedField& candidate : fields_) known += (known.empty() ? "" : ", ") + candidate.name;
  detail::refuse("type ", name_, " has no field \"", name, "\"; it has ",
                 known.empty() ? "none" : known);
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
