#include "src/runtime/inspector.h"

#include "src/object/slot_walk.h"
#include "src/runtime/runtime.h"

namespace weir::detail {

Inspector::Inspector(Heap& heap) : runtime_(heap.runtime()), pause_(runtime_.pause()) {
  runtime_.collector->settle_deaths(pause_);
}

void Inspector::for_each_root(const std::function<void(std::string_view, Ref)>& visit) const {
  RootGroup named;
  std::string name;
  const auto report = [&](const RootGroup& group, Ref object) {
    if (group != named) name = (named = group).name();
    visit(name, object);
  };
  runtime_.roots.for_each(pause_,
                          [&](const RootGroup& group, Slot, Ref object) { report(group, object); });
  runtime_.threads.make_walkable(pause_);
  runtime_.roots.ambiguous.for_each(pause_, [&](const RootGroup& group, Ref object) {
    if (!runtime_.collector->is_dead(pause_, object)) report(group, object);
  });
}

void Inspector::for_each_traced(Ref object,
                                const std::function<void(std::uint64_t, Ref)>& visit) const {
  std::uint64_t index = 0;
  walk_traced_slots(object, runtime_.model.record(object), [&](const ObjectSlot& found) {
    if (const Ref target = runtime_.model.target(found.slot)) visit(index, target);
    ++index;
  });
}

std::uint32_t Inspector::type_id_limit() const { return runtime_.types.id_limit(); }
const Type* Inspector::type(std::uint32_t id) const { return runtime_.types.find(id); }

bool Inspector::is_traced(const Type& type) const {
  return static_cast<bool>(runtime_.model.shape(Header(type.id())).record->trace);
}

std::pair<std::span<const Field>, std::span<const Field>> Inspector::ephemerons_of(
    const Type& type) const {
  const TypeRecord& record = *runtime_.model.shape(Header(type.id())).record;
  return {record.fields.ephemeron, record.tail.ephemeron};
}

std::uint32_t Inspector::assigned_hash(Ref object) const { return Header::of(object).hash(); }

std::uint64_t Inspector::external_bytes(Ref object) const {
  if (runtime_.weak_tables.external_bytes() == 0) return 0;
  if (const OwnedCode* const code = OwnedCode::find(runtime_.model, object))
    return code->external_bytes;
  return runtime_.weak_tables.external_sizes.get(object);
}

ObjectMap::ObjectMap(Heap& heap)
    : table_(std::make_unique<ObjectTable>(heap.runtime().space)),
      registration_(heap.add_weak_table([this](const WeakSweep& sweep) {
        table_->sweep(sweep.is_young_only() ? Extent::kYoung : Extent::kAll, sweep);
      })) {}

ObjectMap::~ObjectMap() = default;

std::uint64_t ObjectMap::get(Ref object) const { return table_->get(object); }

void ObjectMap::set(Ref object, std::uint64_t value) { table_->set(object, value); }

std::uint64_t ObjectMap::size() const { return table_->size(); }

Registration add_exhaustion_hook(Heap& heap, std::function<void(const Exhaustion&)> hook) {
  return heap.runtime().enlist(heap.runtime().exhaustion_hooks, std::move(hook));
}

}  // namespace weir::detail
