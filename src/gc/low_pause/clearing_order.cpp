#include "src/gc/low_pause/clearing_order.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "src/roots/owned_code.h"

namespace weir::detail {
namespace {

// An object's label. Until the search enters it, that is the number of its first entry.
constexpr std::uint32_t kOpenLabel = 1U << 30;  // plus its index among the open objects
constexpr std::uint32_t kClosedLabel = 2U << 30;
constexpr std::uint32_t kCondemnedLabel = kClosedLabel + 1;

// An open object takes about 40 bytes. A path that is longer than this, and than a few objects for
// each suspect, is not worth splitting into components.
constexpr std::uint64_t kLongPathObjects = 64 << 10;
constexpr std::uint64_t kPathObjectsPerSuspect = 4;

// A task here costs about twice as much as one of marking.
constexpr std::uint64_t kSearchTaskCost = 2;

}  // namespace

bool ClearingOrder::add(const Suspect& suspect) {
  has_only_weak_slots_ &= suspect.kind == Suspect::Kind::kWeakSlot;
  return entries_.size() + 1 < kOpenLabel / (2 * kPathObjectsPerSuspect) && try_allocating([&] {
           std::uint32_t& label = labels_[suspect.target];
           entries_.push_back({suspect, label});
           label = static_cast<std::uint32_t>(entries_.size());
         });
}

// ---- Searching

ClearingOrder::Search ClearingOrder::search(const Pause* pause, std::uint64_t budget) {
  Search result = Search::kGoesOn;
  const auto go_on = [&] {
    for (std::uint64_t cost = 0; cost < budget && pass_ != Pass::kOver; cost += kSearchTaskCost) {
      if (has_failed_) return;
      if (tasks_.empty()) {
        start_next();
        continue;
      }
      const Task task = tasks_.back();
      if (runs_callback(task)) {
        // A finalizer's object may have a weak slot to one that an earlier round has reported dead.
        has_failed_ = marker_.is_off_limits(task.object);
        if (pause == nullptr) result = Search::kNeedsPause;
        if (pause == nullptr || has_failed_) return;
      }
      tasks_.pop_back();
      cost += run(task);
    }
  };
  if (!has_failed_ && !try_allocating(go_on)) has_failed_ = true;
  return has_failed_ || pass_ == Pass::kOver ? Search::kIsOver : result;
}

void ClearingOrder::start_next() {
  const std::size_t index = started_count_++;
  const bool has_finalizable =
      index < finalizable_.size() && (!has_only_weak_slots_ || !in_tables_.empty());
  Ref start;
  if (pass_ == Pass::kListing && has_finalizable) {
    has_failed_ |= !add({.kind = Suspect::Kind::kFinalizer, .target = finalizable_[index]});
    return;
  }
  if (pass_ == Pass::kTables && index < in_tables_.size()) start = in_tables_[index];
  if (pass_ == Pass::kFinalizable && has_finalizable) start = finalizable_[index];
  if (pass_ == Pass::kSuspects && index < entries_.size()) start = entries_[index].suspect.target;
  if (!start) return end_pass();

  // A target that has been marked meanwhile is entered too, since each entry needs a place.
  if (labels_[start] >= kOpenLabel) return;
  is_merging_ = fits_one_batch();
  tasks_.push_back({Task::Kind::kClose});
  enter(start);
}

void ClearingOrder::end_pass() {
  if (pass_ == Pass::kTables) late_count_ = order_.size();
  if (pass_ == Pass::kFinalizable && has_met_weak_slot_)
    late_count_ = std::max(late_count_, kept_end_);
  uncleared_count_ = order_.size();
  started_count_ = 0;
  pass_ = static_cast<Pass>(static_cast<int>(pass_) + 1);
}

bool ClearingOrder::runs_callback(const Task& task) const {
  if (task.kind != Task::Kind::kSlots || marker_.is_live(task.object)) return false;
  const TypeRecord& record = model_.record(task.object);
  return record.trace && record.role != TypeRecord::Role::kCode;
}

// Gives the number of slots that it has read.
std::uint64_t ClearingOrder::run(const Task& task) {
  switch (task.kind) {
    case Task::Kind::kEnter:
      enter(task.object);
      break;
    case Task::Kind::kSlots:
      return reach_slots(task.object, task.index);
    case Task::Kind::kValues:
      reach_values(task.index);
      break;
    case Task::Kind::kLeave:
      if (!is_merging_ && boundaries_.back() == task.index) close(task.index);
      break;
    case Task::Kind::kClose:
      close(task.index);
      break;
  }
  return 0;
}

// It must not throw, since a trace callback may be its caller.
void ClearingOrder::reach(Ref object) {
  if (!object || marker_.is_live(object)) return;
  has_failed_ |= !try_append(tasks_, Task{.kind = Task::Kind::kEnter, .object = object});
}

void ClearingOrder::enter(Ref object) {
  std::uint32_t& label = labels_[object];
  if (label >= kClosedLabel) return;
  if (label >= kOpenLabel) {
    // A cycle: all from that object on is one component.
    const auto is_before = [&](std::size_t i) { return boundaries_[i] <= label - kOpenLabel; };
    const auto indices = std::views::iota(std::size_t{0}, boundaries_.size());
    boundaries_.truncate(static_cast<std::size_t>(std::ranges::partition_point(indices, is_before) -
                                                  indices.begin()));
    return;
  }

  const std::uint32_t first_entry = label;
  const auto index = static_cast<std::uint32_t>(open_.size());
  is_merging_ |= index > kLongPathObjects + kPathObjectsPerSuspect * entries_.size();
  if (is_merging_ && first_entry == 0) {
    label = kClosedLabel;
  } else {
    label = kOpenLabel + index;
    open_.push_back({object, first_entry});
  }
  if (!is_merging_) {
    boundaries_.push_back(index);
    tasks_.push_back({Task::Kind::kLeave, index});
  }
  // Within one batch the order does not matter.
  if (pass_ == Pass::kSuspects && fits_one_batch()) return;
  if (first_entry != 0) tasks_.push_back({Task::Kind::kValues, first_entry});
  if (model_.shape(object).has_slots()) tasks_.push_back({Task::Kind::kSlots, 0, object});
}

// Only an object that has been revived can change, and marking takes care of all that it held.
std::uint64_t ClearingOrder::reach_slots(Ref object, std::uint32_t slice) {
  if (marker_.is_live(object)) return 0;
  const Shape& shape = model_.shape(object);
  Span window = Span::everything();
  if (shape.element_bytes != 0) {
    const Span elements = model_.elements(object);
    const Address begin = elements.begin + slice * kWeakSliceBytes;
    window = {slice == 0 ? object.address() : begin, begin + kWeakSliceBytes};
    if (window.end < elements.end && shape.rest != Shape::Rest::kNone)
      tasks_.push_back({Task::Kind::kSlots, slice + 1, object});
  }

  std::uint64_t count = 0;
  const auto visit = [&](Slot slot) {
    ++count;
    reach(model_.target(slot));
  };
  const auto visit_unmapped = [&](const ObjectSlot& found) {
    const std::size_t tasks_before = tasks_.size();
    visit(found.slot);
    has_met_weak_slot_ |= pass_ == Pass::kFinalizable && found.role == ObjectSlot::Role::kWeak &&
                          tasks_.size() != tasks_before;
  };
  const auto visit_mapped = [&](Address slot) {
    if (window.contains(slot)) visit({slot});
  };
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    walk_slots<kEncoding>(
        object, shape, visit_mapped,
        [&](Span elements) { walk_elements<kEncoding>(elements.within(window), visit_mapped); },
        [&](const TypeRecord& record) {
          if (record.role == TypeRecord::Role::kCode)
            return OwnedCode::for_each_constant(object, visit);
          walk_tail_map<kEncoding>(object, record, window, visit_mapped);
          walk_unmapped_slots(object, record, window, visit_unmapped);
        });
  });
  return count;
}

// A mutator can read an ephemeron's value for as long as the key is there.
void ClearingOrder::reach_values(std::uint32_t number) {
  const auto& [suspect, next] = entry(number);
  if (next != 0) tasks_.push_back({Task::Kind::kValues, next});
  if (suspect.kind != Suspect::Kind::kEphemeron) return;
  for_each_ephemeron(suspect.part(), model_.record(suspect.holder), [this](PlacedList ephemeron) {
    for (const Field& field : values_of(ephemeron)) reach(model_.target(ephemeron.slot(field)));
  });
}

// One step of placing the entries of the open objects from `index` on, as one component.
void ClearingOrder::close(std::uint32_t index) {
  if (open_.size() > index) {
    Open& last = open_.back();
    if (last.first_entry != 0) {
      const Entry& placed = entry(last.first_entry);
      const Suspect::Kind kind = placed.suspect.kind;
      const bool is_kept = pass_ == Pass::kFinalizable &&
                           (kind == Suspect::Kind::kEphemeron || kind == Suspect::Kind::kConstant);
      order_.push_back({last.first_entry, std::exchange(is_component_new_, false), is_kept});
      is_component_kept_ |= is_kept;
      last.first_entry = placed.next;
    }
    if (last.first_entry == 0) {
      labels_[last.object] = kClosedLabel;
      open_.pop_back();
      if (!boundaries_.empty() && boundaries_.back() == open_.size()) boundaries_.pop_back();
    }
  }
  if (open_.size() > index) return tasks_.push_back({Task::Kind::kClose, index});
  is_component_new_ = true;
  if (std::exchange(is_component_kept_, false)) kept_end_ = order_.size();
}

// ---- Clearing

std::size_t ClearingOrder::batch_begin() const {
  if (!is_ordered()) return uncleared_count_;
  std::size_t begin = std::max<std::size_t>(late_count_, excess(uncleared_count_, kBatchSuspects));
  while (begin < uncleared_count_ && !order_[begin].begins_component) --begin;
  return begin;
}

void ClearingOrder::for_each_ephemeron_in_batch(FunctionRef<void(const Suspect&)> visit) const {
  if (has_only_weak_slots_) return;
  for (std::size_t i = batch_begin(); i < uncleared_count_; ++i) {
    const Suspect& suspect = entry(order_[i].entry).suspect;
    if (suspect.kind == Suspect::Kind::kEphemeron) visit(suspect);
  }
}

bool ClearingOrder::clear_batch(FunctionRef<void(const Suspect&)> clear) {
  const std::size_t end = std::exchange(uncleared_count_, batch_begin());
  for (std::size_t i = uncleared_count_; i < end; ++i) {
    const Placed placed = order_[i];
    const Suspect& suspect = entry(placed.entry).suspect;
    if (suspect.kind != Suspect::Kind::kFinalizer) {
      if (!placed.is_kept) clear(suspect);
    } else if (!marker_.is_live(suspect.target)) {
      *labels_.find(suspect.target) = kCondemnedLabel;
    }
  }
  return uncleared_count_ != end;
}

void ClearingOrder::for_each_left(FunctionRef<void(const Suspect&)> visit) const {
  if (!is_ordered()) {
    for (std::size_t i = 0; i < entries_.size(); ++i) visit(entries_[i].suspect);
    return;
  }
  for (std::size_t i = 0; i < std::max(uncleared_count_, kept_end_); ++i) {
    if (i < uncleared_count_ || order_[i].is_kept) visit(entry(order_[i].entry).suspect);
  }
}

bool ClearingOrder::take_kept(std::uint64_t& budget, FunctionRef<void(const Suspect&)> take) {
  for (; budget != 0 && kept_end_ != 0; --budget) {
    const Placed placed = order_[--kept_end_];
    const Suspect& suspect = entry(placed.entry).suspect;
    if (placed.is_kept && suspect.kind == Suspect::Kind::kEphemeron) take(suspect);
  }
  return kept_end_ == 0;
}

bool ClearingOrder::is_condemned(Ref object) const {
  const std::uint32_t* const label = labels_.find(object);
  return label != nullptr && *label == kCondemnedLabel;
}

bool ClearingOrder::discard(std::uint64_t& budget) {
  const bool is_empty = order_.discard(budget) && entries_.discard(budget) &&
                        finalizable_.discard(budget) && in_tables_.discard(budget) &&
                        tasks_.discard(budget) && open_.discard(budget) &&
                        boundaries_.discard(budget) && labels_.discard(budget);
  pass_ = Pass::kListing;
  has_failed_ = is_component_kept_ = has_met_weak_slot_ = false;
  has_only_weak_slots_ = is_component_new_ = true;
  started_count_ = kept_end_ = late_count_ = uncleared_count_ = 0;
  return is_empty;
}

}  // namespace weir::detail
