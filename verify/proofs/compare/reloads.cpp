#include "verify/proofs/compare/reloads.h"

#include "verify/proofs/compare/cells.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

Term Reloads::load(const Area& area, Place place, Term current) {
  if (area.sharing != Sharing::kSlots && area.sharing != Sharing::kFields) return current;
  bool is_reload = false;
  const auto note_cell = [&](std::int64_t offset, int, int, int) {
    const bool is_header = area.sharing == Sharing::kFields && offset < area.header_bytes;
    if (!is_header && !loaded_.insert({place.area, offset}).second) is_reload = true;
  };
  for_each_cell(place.offset, current.width() / 8, area.cell_bytes, note_cell);
  if (!is_reload) return current;

  const Term later = variable(detail::concat("reload ", current_.size()), current.width());
  current_.emplace(later, current);
  saw_current_ = saw_current_ & equal(later, current);
  return later;
}

Term Reloads::as_copied(Term value) const {
  const auto found = current_.find(value);
  return found != current_.end() ? found->second : value;
}

}  // namespace weir::testing::proofs
