// Roots among words that may as well be numbers: native stacks, and ranges that the embedder names.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "src/base/function_ref.h"
#include "src/roots/root_group.h"
#include "src/roots/stacks.h"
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

  using Visit = FunctionRef<void(const RootGroup&, Ref)>;

  AmbiguousRoots(Space& space, const ObjectModel& model, Stacks& stacks)
      : space_(space), model_(model), stacks_(stacks), words_(space.range(), space.codec()) {}

  std::list<Range> ranges;
  const AmbiguousWords& words() const { return words_; }

  // In all of these the regions are walkable, and `visit` moves nothing. Each object comes at least
  // once for each group that points to it. They need no memory, but are slower without.

  // What is kept alive. That includes the places of a suspended stack until they are replaced.
  void for_each(Pause& pause, Visit visit);
  // What must stay in place: also the objects that such stacks hold, which may die with them.
  RootWork for_each_pinned(Pause& pause, Within within, Ages ages, Visit visit);
  // Before a marking. See NativeStack::replace_with.
  void replace_places(Pause& pause);

 private:
  class Resolver;

  void for_each_of_ranges_and_threads(Pause& pause, Resolver& resolver, Visit visit);
  void for_each_suspended(FunctionRef<void(NativeStack&)> visit) const;

  Space& space_;
  const ObjectModel& model_;
  Stacks& stacks_;
  AmbiguousWords words_;
  std::vector<Address> places_;
};

}  // namespace weir::detail
