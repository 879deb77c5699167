#include "src/roots/finalizers.h"

#include <memory>
#include <utility>

namespace weir::detail {
namespace {

// Takes items off a chain for `use(Item&)`, out of `budget`. True once it is empty.
template <class Item, class Use>
bool use_up(Chain<Item>& chain, std::uint64_t& budget, Use&& use) {
  for (; budget != 0 && !chain.is_empty(); --budget) use(*chain.take_first());
  return chain.is_empty();
}

}  // namespace

void Finalizers::add(Ref object, Mutator::Finalizer run) {
  registered_.prepare();
  queued_.prepare();
  acquit(*new Entry{{}, {object, std::move(run)}});
}

void Finalizers::Line::append(Line other) {
  if (other.oldest == nullptr) return;
  (oldest == nullptr ? oldest : newest->next_queued) = other.oldest;
  newest = other.newest;
}

void Finalizers::enqueue(Entry& entry, Line& line) {
  queued_.add(entry, home_of(space_, entry.due.object));
  line.append({&entry, &entry});
}

std::optional<Finalizers::Due> Finalizers::take_next() {
  const std::unique_ptr<Entry> entry(ready_.oldest);
  if (!entry) return std::nullopt;
  ready_.oldest = entry->next_queued;
  queued_.remove(*entry);
  return std::move(entry->due);
}

void Finalizers::clear() {
  acquit_all();
  registered_.sweep(Extent::kAll, [](Entry& entry) {
    delete &entry;
    return Home::kNone;
  });
  ready_.append(std::exchange(withheld_, {}));
  while (take_next()) continue;
}

// ---- In a pause

bool Finalizers::queue_unreached(Extent extent, const WeakSweep& fates,
                                 FunctionRef<Ref(Ref)> retain) {
  registered_.for_each(
      [&](Entry& entry) {
        if (fates.survivor(entry.due.object)) return;
        registered_.remove(entry);
        unreached_.push_back(entry);
      },
      extent);
  if (extent == Extent::kSuspects) {
    unreached_.take_all(condemned_);
    while (Entry* const entry = suspects_.take_first())
      fates.survivor(entry->due.object) ? acquit(*entry) : unreached_.push_back(*entry);
  }

  const bool has_any = !unreached_.is_empty();
  while (Entry* const entry = unreached_.take_first()) {
    entry->due.object = retain(entry->due.object);
    enqueue(*entry, ready_);
  }
  return has_any;
}

void Finalizers::sweep(Extent extent, const WeakSweep& fates) {
  for (WatchList<Entry>* const list : {&registered_, &queued_}) {
    list->sweep(extent, [&](Entry& entry) {
      entry.due.object = fates.survivor(entry.due.object);
      WEIR_CHECK(static_cast<bool>(entry.due.object), "an object outlives its finalizer");
      return home_of_survivor(space_, fates, entry.due.object);
    });
  }
}

// ---- In a concurrent marking

void Finalizers::begin_scans() {
  registered_.begin_scan();
  queued_.begin_scan();
}

bool Finalizers::scan_queued(std::uint64_t& budget, FunctionRef<void(Ref)> visit) {
  return queued_.scan(budget, [&](const Entry& entry) { visit(entry.due.object); });
}

bool Finalizers::gather_suspects(std::uint64_t& budget, FunctionRef<bool(Ref)> is_suspect) {
  return registered_.scan(budget, [&](Entry& entry) {
    if (!is_suspect(entry.due.object)) return;
    registered_.remove(entry);
    suspects_.push_back(entry);
  });
}

bool Finalizers::judge_suspects(std::uint64_t& budget, FunctionRef<bool(Ref)> is_dead) {
  return use_up(suspects_, budget, [&](Entry& entry) {
    is_dead(entry.due.object) ? condemned_.push_back(entry) : acquit(entry);
  });
}

bool Finalizers::retain_condemned(std::uint64_t& budget, FunctionRef<Ref(Ref)> retain) {
  return use_up(condemned_, budget, [&](Entry& entry) {
    retain(entry.due.object);
    retained_.push_back(entry);
  });
}

bool Finalizers::queue_retained(std::uint64_t& budget) {
  if (!use_up(retained_, budget, [this](Entry& entry) { enqueue(entry, withheld_); })) return false;
  ready_.append(std::exchange(withheld_, {}));
  return true;
}

void Finalizers::condemn_suspects(FunctionRef<bool(Ref)> is_dead) {
  suspects_.for_each([&](Entry& entry) {
    if (!is_dead(entry.due.object)) return;
    entry.unlink();
    condemned_.push_back(entry);
  });
}

void Finalizers::acquit_all() {
  registered_.end_scan();
  queued_.end_scan();
  for (Chain<Entry>* const chain : {&retained_, &condemned_, &suspects_}) {
    while (Entry* const entry = chain->take_first()) acquit(*entry);
  }
}

}  // namespace weir::detail
