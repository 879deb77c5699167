// Roots among words that may as well be numbers: native stacks, and ranges that the embedder names.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "src/base/function_ref.h"
#include "src/roots/root_group.h"
#include "src/space/object_finder.h"
#include "src/threads/pause.h"

namespace weir::detail {

// A word counts if it points into an object, or one past its end. It cannot be updated, so whoever
// collects leaves that object in place.
//
// A stale word may keep an unreachable object, which does no harm for as long as what that refers
// to is whole. It always is: a collection turns the dead into fillers before it frees what they
// refer to. Only between a remark and its sweep does the caller have to ask the marker.
class AmbiguousRoots {
 public:
  struct Range {
    std::string name;
    Span memory;
  };
  enum class Within : std::uint8_t { kHeap, kFromSpace };

  AmbiguousRoots(Space& space, const ObjectModel& model)
      : space_(space), model_(model), words_(space.range(), space.codec()) {}

  std::list<Range> ranges;
  const AmbiguousWords& words() const { return words_; }

  // Each object comes at least once for each group that points to it. The regions are walkable, and
  // `visit` moves nothing. It needs no memory, but is slower without.
  void for_each(Pause& pause, Within within, FunctionRef<void(const RootGroup&, Ref)> visit);

 private:
  Space& space_;
  const ObjectModel& model_;
  AmbiguousWords words_;
  std::vector<Address> places_;
};

}  // namespace weir::detail
