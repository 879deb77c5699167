#include "src/gc/low_pause/precleaner.h"

#include <limits>
#include <tuple>
#include <utility>
#include <vector>

namespace weir::detail {

bool Precleaner::step(bool is_marker_dry, std::uint64_t budget) {
  collect_holders();
  const bool has_worked = wake(budget) || (is_marker_dry && sort_holders(budget));
  // The log keeps the marker off its fast path.
  marker_.log_reached(is_waiting() ? &reached_ : nullptr);
  return has_worked;
}

// After each step, so that the marker's own lists stay too short for their growth to delay a pause.
void Precleaner::collect_holders() {
  for (std::vector<WeakHolder> found; !(found = marker_.take_weak_holders()).empty();) {
    for (const WeakHolder& holder : found) list(unsorted_, holder);
  }
}

void Precleaner::list(ScratchList<WeakHolder>& holders, const WeakHolder& holder) {
  if (try_append(holders, holder)) return;
  hold_strongly(holder);
  has_held_ = true;
}

// Pushes the values of the keys that have been marked. False if there were none.
bool Precleaner::wake(std::uint64_t budget) {
  const std::uint64_t before = waiting_count_;
  // A push may overflow, which marks its object and so adds to the log.
  while (!reached_.objects.empty() && before - waiting_count_ <= budget) {
    std::uint32_t* const first = first_waiting_.find(reached_.objects.back());
    if (first != nullptr && *first != 0) {
      const Waiting woken = waiting_[*first - 1];
      *first = woken.next;
      --waiting_count_;
      marker_.push(woken.value);
    } else {
      reached_.objects.pop_back();
    }
  }
  reached_.is_incomplete = false;
  return std::exchange(has_held_, false) || waiting_count_ != before;
}

bool Precleaner::sort_holders(std::uint64_t budget) {
  if (unsorted_.empty()) return false;
  for (std::uint64_t cost = 0; cost <= budget && !unsorted_.empty();) {
    const WeakHolder slice = take_slice();
    cost += cost_of(slice);
    if (!is_settled(slice)) list(unsettled_, slice);
  }
  return true;
}

WeakHolder Precleaner::take_slice() {
  WeakHolder& rest = unsorted_.back();
  const WeakHolder whole = rest;
  if (const Span tail = tail_of(whole); !tail.is_empty() && tail.size_bytes() > kWeakSliceBytes) {
    rest.window.begin = tail.begin + kWeakSliceBytes;
    return {whole.object, {whole.window.begin, rest.window.begin}};
  }
  unsorted_.pop_back();
  return whole;
}

Span Precleaner::tail_of(const WeakHolder& holder) const {
  if (model_.shape(holder.object).element_bytes == 0) return {};
  return model_.elements(holder.object).within(holder.window);
}

// A holder's own cache miss is about as dear as the one or two for its slots.
std::uint64_t Precleaner::cost_of(const WeakHolder& holder) const {
  const TypeRecord& record = model_.record(holder.object);
  const Span tail = tail_of(holder);
  return 1 + record.fields.weak.size() + record.fields.ephemeron.size() +
         (tail.is_empty() ? 0 : tail.size_bytes() / kWordBytes);
}

bool Precleaner::is_settled(const WeakHolder& holder) {
  const TypeRecord& record = model_.record(holder.object);
  bool is_settled = true;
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
  if (!key || marker_.is_live(key)) {
    push_values(ephemeron);
    return true;
  }
  for (const Field& field : values_of(ephemeron)) {
    const Ref value = model_.target(ephemeron.slot(field));
    if (value && !marker_.is_live(value)) wait_for(key, value);
  }
  return false;
}

void Precleaner::wait_for(Ref key, Ref value) {
  if (waiting_.size() == std::numeric_limits<std::uint32_t>::max()) return;
  std::ignore = try_allocating([&] {
    std::uint32_t& first = first_waiting_[key];
    waiting_.push_back({value, first});
    first = static_cast<std::uint32_t>(waiting_.size());
    ++waiting_count_;
  });
}

bool Precleaner::take_unsettled(std::uint64_t budget, FunctionRef<void(const WeakHolder&)> take) {
  if (unsettled_.empty()) return false;
  for (std::uint64_t cost = 0; cost <= budget && !unsettled_.empty(); unsettled_.pop_back()) {
    cost += cost_of(unsettled_.back());
    take(unsettled_.back());
  }
  return true;
}

bool Precleaner::has_live_key(PlacedList ephemeron) const {
  const Ref key = model_.target(key_of(ephemeron));
  return !key || marker_.is_live(key);
}

bool Precleaner::push_values(PlacedList ephemeron) {
  bool has_pushed = false;
  for (const Field& field : values_of(ephemeron)) {
    const Ref value = model_.target(ephemeron.slot(field));
    if (!value || marker_.is_live(value)) continue;
    marker_.push(value);
    has_pushed = true;
  }
  return has_pushed;
}

void Precleaner::hold_strongly(const WeakHolder& holder) {
  const TypeRecord& record = model_.record(holder.object);
  for_each_weak_slot(holder, record, [this](Slot slot) { marker_.push(model_.target(slot)); });
  for_each_ephemeron(holder, record, [this](PlacedList ephemeron) {
    marker_.push(model_.target(key_of(ephemeron)));
    push_values(ephemeron);
  });
}

bool Precleaner::discard_some() {
  std::uint64_t budget = Marker::kStepTasks;
  waiting_count_ = 0;
  return !(unsorted_.discard(budget) && unsettled_.discard(budget) && waiting_.discard(budget) &&
           first_waiting_.discard(budget));
}

void Precleaner::clear() {
  while (discard_some()) continue;
  reached_ = {};
}

}  // namespace weir::detail
