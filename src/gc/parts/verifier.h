// Checks a heap against the invariants that barriers and roots must uphold.
#pragma once

#include <optional>
#include <string>

#include "src/gc/parts/marker.h"
#include "src/gc/parts/remembered_cards.h"
#include "src/roots/weak_tables.h"

namespace weir::detail {

// Runs in a pause, and changes no object. It checks dead objects too: a card scan cannot tell them
// from live ones.
class Verifier {
 public:
  Verifier(Space& space, const ObjectModel& model, const TypeTable& types, RootSet& roots,
           const WeakTables& weak_tables, const Marker& marker, const RememberedCards& remembered)
      : space_(space),
        model_(model),
        types_(types),
        roots_(roots),
        weak_tables_(weak_tables),
        marker_(marker),
        remembered_(remembered) {}

  // The regions are walkable, and the card queues flushed.
  std::optional<std::string> find_fault(Pause& pause);

 private:
  class Run;

  Space& space_;
  const ObjectModel& model_;
  const TypeTable& types_;
  RootSet& roots_;
  const WeakTables& weak_tables_;
  const Marker& marker_;
  const RememberedCards& remembered_;
  std::optional<MarkBitmap> starts_;  // the objects' first words, mapped when it is first needed
};

}  // namespace weir::detail
