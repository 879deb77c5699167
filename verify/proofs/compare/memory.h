// Memory as named areas, and what one side of a proof has written to them.
//
// The preconditions keep each writable area apart from all others. So once an access is proved to
// lie inside one, the solver need never ask what else it may alias. Read-only areas may overlap.
// Their contents are still independent unknowns, which only adds states.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "verify/proofs/compare/path.h"

namespace weir::testing::proofs {

// Says how a number is put in words.
enum class Content : std::uint8_t { kNumber, kCard, kMarking, kQueueIndex };

// What other threads may see of an area while the code runs.
enum class Sharing : std::uint8_t {
  kNone,
  kSlots,
  kFields,  // of an object that is cloned. Any word after its header may be a slot
  kCards,
  kCache,
  kOncePublished,
};

// The number of calls that the runtime has answered. Each gives memory a new, unknown content.
using Epoch = std::uint32_t;

// For a loop: the interpreter path is followed only while it stays in an area's first `bytes`.
struct AreaBound {
  std::string words;
  std::uint64_t bytes = 0;
  bool limits_size = false;  // and only if the whole area is no longer than that
};

struct Area {
  std::string name;
  Term begin;
  Term size_bytes;
  bool is_writable = false;
  int cell_bytes = 8;
  Content content = Content::kNumber;
  Sharing sharing = Sharing::kNone;
  Term origin = {};               // of the offsets, if that is not `begin`
  std::int64_t header_bytes = 0;  // with Sharing::kFields

  bool survives_calls = false;
  bool locates_frame = false;       // the code may set it for the length of a call that collects
  std::optional<Epoch> epoch = {};  // the only one in which it exists
  std::optional<AreaBound> bound = {};

  bool is_shared() const { return sharing != Sharing::kNone && sharing != Sharing::kOncePublished; }
};

struct Place {
  std::size_t area = 0;
  std::int64_t offset = 0;  // from the area's origin

  auto operator<=>(const Place&) const = default;
};

class Areas {
 public:
  explicit Areas(Path& path) : path_(path) {}

  std::size_t add(Area area);
  Area& operator[](std::size_t index) { return areas_[index]; }
  const std::vector<Area>& all() const { return areas_; }

  // The area that holds a whole access. Empty on a path where none does.
  std::optional<std::size_t> find(Term address, Term size_bytes, Epoch epoch);
  Place place_in(std::size_t area, Term address);
  Term address_of(Place place) const;
  std::string name_of(Place cell) const;

  // What a cell holds as an epoch begins.
  Term initial(Place cell, Epoch epoch);
  // Gives a cell a term in place of its own unknown, before it is first read.
  void set_initial(Place cell, Term content) { initial_[{0, cell}] = content; }
  // All that have been asked for.
  const std::map<std::pair<Epoch, Place>, Term>& initial_cells() const { return initial_; }

 private:
  bool holds(std::size_t area, Term address, Term size_bytes);

  Path& path_;
  std::vector<Area> areas_;
  std::vector<std::uint64_t> known_bytes_;  // that each area has at least
  std::map<std::pair<Epoch, Place>, Term> initial_;
};

class Memory {
 public:
  explicit Memory(Areas& areas, Epoch epoch = 0) : areas_(&areas), epoch_(epoch) {}

  Epoch epoch() const { return epoch_; }
  Term cell(Place place) const;
  Term load(Place place, int bytes) const;
  // Whether that changed a cell's term.
  bool store(Place place, Term value);
  // The cells that were written in this epoch, or that survive from an earlier one.
  const std::map<Place, Term>& written() const { return written_; }

  void begin_next_epoch();

 private:
  Areas* areas_;
  Epoch epoch_;
  std::map<Place, Term> written_;
};

}  // namespace weir::testing::proofs
