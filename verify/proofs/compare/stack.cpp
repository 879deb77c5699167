#include "verify/proofs/compare/stack.h"

#include <algorithm>
#include <utility>

#include "verify/proofs/compare/cells.h"
#include "verify/proofs/terms/solver.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr std::int64_t kFreeStackBytes = 64 << 10;
constexpr std::int64_t kCallerFrameBytes = 128;

}  // namespace

Stack::Stack(Term entry_sp, std::uint32_t kept_below)
    : entry_sp_(split(entry_sp)), kept_offset_(-std::int64_t{kept_below}) {}

std::optional<std::int64_t> Stack::offset_of(Term address) const {
  const Displaced place = split(address);
  if (place.base == entry_sp_.base)
    return static_cast<std::int64_t>(place.offset - entry_sp_.offset);
  if (std::ranges::count(variables_of(address), base()) != 0) throw UnknownStackAddress();
  return {};
}

bool Stack::is_mapped(std::int64_t offset, int bytes) {
  return offset >= -kFreeStackBytes && offset <= kCallerFrameBytes - bytes;
}

Term Stack::kept_cell(std::int64_t offset) {
  return variable(detail::concat("the caller's stack at ", offset));
}

Term Stack::cell(std::int64_t offset) {
  Term& content = cells_[offset];
  if (content.is_valid()) return content;
  return content = offset >= kept_offset_
                       ? kept_cell(offset)
                       : variable(detail::concat("free stack ", ++unknown_count_));
}

Term Stack::load(std::int64_t offset, int bytes) {
  return load_from_cells(offset, bytes, 8, [this](std::int64_t at) { return cell(at); });
}

bool Stack::store(std::int64_t offset, Term value) {
  bool has_changed = false;
  const auto get = [this](std::int64_t at) { return cell(at); };
  const auto set = [&](std::int64_t at, Term bits) {
    has_changed |= std::exchange(cells_[at], bits) != bits;
  };
  store_to_cells(offset, value, 8, get, set);
  return has_changed;
}

bool Stack::forget_below(std::int64_t offset) {
  if (cells_.empty() || cells_.begin()->first >= offset) return false;
  cells_.erase(cells_.begin(), cells_.lower_bound(offset));
  return true;
}

}  // namespace weir::testing::proofs
