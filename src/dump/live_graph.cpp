#include "src/dump/live_graph.h"

#include "src/dump/snapshot_format.h"
#include "weir/detail/message.h"

namespace weir::dump {

LiveGraph::LiveGraph(Heap& heap, const DumpOptions& options)
    : options_(options),
      view_(heap),
      reachable_(find_reachable(view_, options.progress)),
      has_plain_ids_(options.stable_ids == nullptr && !options.hash_in_ids),
      has_native_sizes_(options.native_bytes || heap.statistics().external_bytes != 0) {
  if (nth_id(reachable_.object_count) > kMaxId) {
    detail::refuse("the heap has ", reachable_.object_count,
                   " reachable objects, but no dump format has ids for more than 2^31");
  }
}

void LiveGraph::for_each_root(const std::function<void(Ref)>& visit) const {
  std::uint64_t count = 0;
  view_.inspector().for_each_root([&](std::string_view /*group*/, Ref object) {
    if (++count > reachable_.root_count || !contains(object)) refuse_changing_answers();
    visit(object);
  });
  if (count != reachable_.root_count) refuse_changing_answers();
}

bool LiveGraph::is_weak_now(const LiveObject& owner, std::uint64_t slot, Strength strength) const {
  if (strength == Strength::kWeak) return true;
  const Ref key = view_.key_of(owner.ref, owner.shape, slot);
  return key && !contains(key);
}

std::uint64_t LiveGraph::special_id_of(const LiveObject& object) const {
  std::uint64_t id = nth_id(object.index);
  if (options_.stable_ids != nullptr) {
    StableIds::Table& table = options_.stable_ids->table();
    id = table.ids.get(object.ref);
    if (id == 0) {
      id = nth_id(table.given_count);
      if (id > kMaxId) detail::refuse("all 2^31 stable ids have been used; make a new StableIds");
      table.ids.set(object.ref, id);
      ++table.given_count;
    }
  }
  if (!options_.hash_in_ids) return id;
  return id | std::uint64_t{view_.inspector().assigned_hash(object.ref)} << kIdHashShift;
}

void refuse_changing_answers() {
  detail::refuse("object_name or a trace callback gave two answers within one dump");
}

}  // namespace weir::dump
