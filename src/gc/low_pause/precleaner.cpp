#include "src/gc/low_pause/precleaner.h"

#include <algorithm>

namespace weir::detail {

bool Precleaner::wake() {
  const std::uint64_t before = waiting_count_;
  // A push may overflow, which marks its object and so adds to the log.
  while (!reached_.objects.empty()) {
    const Ref key = reached_.objects.back();
    reached_.objects.pop_back();
    while (const auto woken = table_of(key).extract(key.address().bits())) {
      --waiting_count_;
      marker_.push(woken.mapped());
    }
  }
  reached_.is_incomplete = false;
  // The log keeps the marker off its fast path.
  marker_.log_reached(is_waiting() ? &reached_ : nullptr);
  return waiting_count_ != before;
}

bool Precleaner::sort_holders(std::uint64_t budget) {
  if (unsorted_.empty()) unsorted_ = marker_.take_weak_holders();
  if (unsorted_.empty()) return false;
  for (std::uint64_t slot_count = 0; slot_count <= budget && !unsorted_.empty();
       unsorted_.pop_back()) {
    const WeakHolder holder = unsorted_.back();
    if (is_settled(holder, ++slot_count) || try_append(unsettled_, holder)) continue;
    // With no memory to list it, its weak slots are left to a later collection.
    walk_listed_slots(holder.object, model_.record(holder.object), holder.window,
                      [this](const ObjectSlot& found) { marker_.push(model_.target(found.slot)); });
  }
  return true;
}

bool Precleaner::is_settled(const WeakHolder& holder, std::uint64_t& slot_count) {
  const TypeRecord& record = model_.record(holder.object);
  bool is_settled = true;
  walk_listed_slots(holder.object, record, holder.window, [&](const ObjectSlot&) { ++slot_count; });
  for_each_weak_slot(holder, record, [&](Slot slot) {
    const Ref target = model_.target(slot);
    is_settled = is_settled && (!target || marker_.is_live(target));
  });
  for_each_ephemeron(holder, record,
                     [&](PlacedList ephemeron) { is_settled &= resolve(ephemeron); });
  return is_settled;
}

// A value waits as a reference and not as a slot, since its holder may be shortened meanwhile.
bool Precleaner::resolve(PlacedList ephemeron) {
  const Ref key = model_.target(key_of(ephemeron));
  const bool is_key_live = !key || marker_.is_live(key);
  for (const Field& field : values_of(ephemeron)) {
    const Ref value = model_.target(ephemeron.slot(field));
    if (!value || marker_.is_live(value)) continue;
    if (is_key_live) {
      marker_.push(value);
    } else if (try_allocating([&] { table_of(key).emplace(key.address().bits(), value); })) {
      ++waiting_count_;
      marker_.log_reached(&reached_);
    }
  }
  return is_key_live;
}

void Precleaner::hand_back() {
  marker_.log_reached(nullptr);
  marker_.return_weak_holders(std::exchange(unsettled_, {}));
}

bool Precleaner::discard_some() {
  const auto table =
      std::ranges::find_if(waiting_, [](const Table& one) { return one.bucket_count() > 1; });
  if (table == waiting_.end()) return false;
  waiting_count_ -= table->size();
  *table = Table();
  return true;
}

void Precleaner::clear() {
  while (discard_some()) continue;
  unsorted_ = std::vector<WeakHolder>();
  unsettled_ = std::vector<WeakHolder>();
  reached_ = {};
}

}  // namespace weir::detail
