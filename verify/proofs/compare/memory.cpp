#include "verify/proofs/compare/memory.h"

#include <algorithm>

#include "verify/proofs/compare/cells.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

// No area is so large that the sum wraps.
Term is_inside(const Area& area, Term address, Term size_bytes) {
  const Term offset = address - area.begin;
  return below(offset, area.size_bytes) & ~below(area.size_bytes, offset + size_bytes) &
         below(size_bytes, std::uint64_t{1} << 63);
}

// How likely an address is to lie in an area, by its form alone. 0 is the most likely.
int distance_in_form(const Area& area, Term address) {
  if (split(address).base == split(area.origin).base) return 0;
  const std::vector<Term>& own = variables_of(area.begin);
  return std::ranges::find_first_of(own, variables_of(address)) != own.end() ? 1 : 2;
}

}  // namespace

std::size_t Areas::add(Area area) {
  // Cells are named after their area, so two of one name would seem to hold the same.
  const auto is_namesake = [&](const Area& it) {
    return it.name == area.name && it.epoch == area.epoch;
  };
  if (std::ranges::any_of(areas_, is_namesake)) detail::fatal("two areas are ", area.name);
  if (!area.origin.is_valid()) area.origin = area.begin;
  areas_.push_back(std::move(area));
  known_bytes_.push_back(0);
  return areas_.size() - 1;
}

// Once an area is known to reach some way, no access below that needs the solver.
bool Areas::holds(std::size_t area, Term address, Term size_bytes) {
  const auto offset = (address - areas_[area].begin).value();
  const bool is_known = offset && size_bytes.value() && (*offset | size_bytes.number()) >> 32 == 0;
  const std::uint64_t end = is_known ? *offset + size_bytes.number() : 0;
  if (is_known && end != 0 && end <= known_bytes_[area]) return true;
  if (!path_.implies(is_inside(areas_[area], address, size_bytes))) return false;
  known_bytes_[area] = std::max(known_bytes_[area], end);
  return true;
}

std::optional<std::size_t> Areas::find(Term address, Term size_bytes, Epoch epoch) {
  const auto exists = [&](const Area& area) { return area.epoch.value_or(epoch) == epoch; };
  for (const int distance : {0, 1, 2}) {
    for (std::size_t i = 0; i < areas_.size(); ++i) {
      const Area& area = areas_[i];
      if (!exists(area) || distance_in_form(area, address) != distance) continue;
      if (holds(i, address, size_bytes)) return i;
    }
  }

  // It depends on the state. Those in which it misses every area come first.
  Term misses_all = truth(true);
  for (const Area& area : areas_) {
    if (exists(area)) misses_all = misses_all & ~is_inside(area, address, size_bytes);
  }
  // Whether it can also hit one is a hard question, which a counterexample here spares the search.
  if (!path_.implies(~misses_all)) {
    const bool misses = path_.choose();
    if (!path_.assume(misses ? misses_all : ~misses_all) || misses) return {};
  }
  for (std::size_t i = 0; i < areas_.size(); ++i) {
    if (exists(areas_[i]) && path_.decide(is_inside(areas_[i], address, size_bytes))) return i;
  }
  throw Undecided{"an access cannot be placed"};
}

Place Areas::place_in(std::size_t area, Term address) {
  return {area, static_cast<std::int64_t>(path_.pin(address - areas_[area].origin))};
}

Term Areas::address_of(Place place) const {
  return areas_[place.area].origin + static_cast<std::uint64_t>(place.offset);
}

std::string Areas::name_of(Place cell) const {
  const Area& area = areas_[cell.area];
  const auto size_bytes = area.size_bytes.value();
  if (cell.offset == 0 && size_bytes && *size_bytes <= std::uint64_t(area.cell_bytes))
    return area.name;
  if (cell.offset < 0) return detail::concat("the word ", -cell.offset, " bytes below ", area.name);
  const char* const unit = area.cell_bytes == 1 ? "byte " : "the word at offset ";
  return detail::concat(unit, cell.offset, " of ", area.name);
}

Term Areas::initial(Place cell, Epoch epoch) {
  const Area& area = areas_[cell.area];
  if (area.survives_calls) epoch = 0;
  Term& content = initial_[{epoch, cell}];
  if (!content.is_valid())
    content =
        variable(detail::concat(area.name, "+", cell.offset, "@", epoch), 8 * area.cell_bytes);
  return content;
}

Term Memory::cell(Place place) const {
  const auto found = written_.find(place);
  return found != written_.end() ? found->second : areas_->initial(place, epoch_);
}

Term Memory::load(Place place, int bytes) const {
  return load_from_cells(place.offset, bytes, (*areas_)[place.area].cell_bytes,
                         [&](std::int64_t offset) { return cell({place.area, offset}); });
}

bool Memory::store(Place place, Term value) {
  bool has_changed = false;
  const auto get = [&](std::int64_t offset) { return cell({place.area, offset}); };
  const auto set = [&](std::int64_t offset, Term bits) {
    Term& content = written_[{place.area, offset}];
    has_changed |= std::exchange(content, bits) != bits;
  };
  store_to_cells(place.offset, value, (*areas_)[place.area].cell_bytes, get, set);
  return has_changed;
}

void Memory::begin_next_epoch() {
  ++epoch_;
  std::erase_if(written_, [&](const auto& it) { return !(*areas_)[it.first.area].survives_calls; });
}

}  // namespace weir::testing::proofs
