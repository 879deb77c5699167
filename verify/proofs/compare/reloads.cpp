#include "verify/proofs/compare/reloads.h"

#include "verify/proofs/compare/cells.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {

Term Reloads::load(const Area& area, Place place, Term current, std::uint64_t pc) {
  if (area.sharing != Sharing::kSlots && area.sharing != Sharing::kFields) return current;
  // A torn load is a fault of its own, which OrderRules names.
  if (area.sharing == Sharing::kSlots && current.width() < 8 * area.cell_bytes) return current;
  bool is_reload = false;
  const auto note_cell = [&](std::int64_t offset, int, int, int) {
    const bool is_header = area.sharing == Sharing::kFields && offset < area.header_bytes;
    if (!is_header && !loaded_.insert({place.area, offset}).second) is_reload = true;
  };
  // A narrow slot may share a word with the header.
  const int cell_bytes = area.sharing == Sharing::kFields ? 4 : area.cell_bytes;
  for_each_cell(place.offset, current.width() / 8, cell_bytes, note_cell);
  if (!is_reload) return current;

  // A loop that makes no progress must come back to a state that it has been in.
  Term& later = latest_[{pc, place}];
  if (later.is_valid() && as_copied(later) == current) return later;
  later = variable(detail::concat("reload ", current_.size()), current.width());
  current_.emplace(later, current);
  saw_current_ = saw_current_ & equal(later, current);
  return later;
}

Term Reloads::as_copied(Term value) const {
  const auto found = current_.find(value);
  return found != current_.end() ? found->second : value;
}

}  // namespace weir::testing::proofs
