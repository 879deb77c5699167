#include "src/gc/low_pause/concurrent_references.h"

#include <chrono>
#include <limits>
#include <mutex>
#include <optional>
#include <thread>

namespace weir::detail {
namespace {

constexpr std::uint64_t kWholeBudget = std::numeric_limits<std::uint64_t>::max();
// Long enough for a thread that waits for the heap's lock to wake, and take it.
constexpr std::chrono::microseconds kStandBack(20);

// Asks a weak table what it holds, by a sweep in which nothing dies or moves.
class TableSurvey final : public WeakSweep {
 public:
  TableSurvey(const Marker& marker, ClearingOrder& order) : marker_(marker), order_(order) {}

  Ref survivor(Ref object) const override {
    if (!marker_.is_live(object)) order_.add_in_table(object);
    return object;
  }
  bool is_young_only() const override { return false; }
  bool is_young(Ref survivor) const override { return marker_.is_young(survivor); }

 private:
  const Marker& marker_;
  ClearingOrder& order_;
};

}  // namespace

void ConcurrentReferences::begin(Pause& /*pause*/) {
  precleaner_.clear();
  stage_ = Stage::kRooting;
  is_hurried_ = has_begun_clearing_ = false;
  freed_external_bytes_ = 0;
  tables_.finalizers.begin_scans();
  tables_.stacks.begin_scan();
}

// Gives what `work` gives. A pause holds the lock already, and nobody gains if it stands back.
bool ConcurrentReferences::work_on_tables(FunctionRef<bool()> work) {
  if (!heap_.lock.is_held() && heap_.lock.take_contention())
    std::this_thread::sleep_for(kStandBack);
  const std::scoped_lock guard(heap_.lock);
  return work();
}

bool ConcurrentReferences::step(Pause* pause, bool is_marker_dry, std::uint64_t budget) {
  if (stage_ == Stage::kPruning) return !prune(budget);
  if (precleaner_.step(is_marker_dry, budget) || !is_marker_dry) return true;

  switch (stage_) {
    case Stage::kRooting:
      return push_roots(budget);
    case Stage::kGathering:
      return gather(budget);
    case Stage::kOrdering: {
      if (hold_newcomers(budget)) return true;
      using enum ClearingOrder::Search;
      const ClearingOrder::Search search = is_hurried_ ? kIsOver : order_.search(pause, budget);
      if (search == kIsOver) stage_ = Stage::kClearing;
      return search == kGoesOn;
    }
    case Stage::kClearing:
      return hold_newcomers(budget);
    case Stage::kJudging:
      return judge(budget);
    case Stage::kRetaining:
      return retain(budget);
    case Stage::kTracing:
    case Stage::kPruning:
      break;
  }
  return false;
}

bool ConcurrentReferences::advance(Pause& pause) {
  if (stage_ == Stage::kPruning) return true;
  const bool has_finalizers = tables_.finalizers.has_suspects();
  if (stage_ == Stage::kTracing) {
    tables_.finalizers.begin_scans();
    tables_.weak_cells.begin_scan();
    stage_ = Stage::kGathering;
  } else if (is_hurried_ ||
             (stage_ == Stage::kGathering && order_.fits_one_batch() && !has_finalizers)) {
    make_final(pause);
  } else if (stage_ == Stage::kGathering) {
    ask_weak_tables();
    stage_ = Stage::kOrdering;
  } else if (!clear_batch(pause)) {
    if (has_finalizers && !order_.has_late()) {
      stage_ = Stage::kJudging;
    } else {
      make_final(pause);
    }
  }
  return false;
}

// ---- The stages. Those that take a budget give true if there may be more to do.

// A mutator that takes such an object off its list logs it.
bool ConcurrentReferences::push_roots(std::uint64_t budget) {
  bool has_pushed = false;
  const auto push = [&](Ref object) {
    marker_.push(object);
    has_pushed = true;
  };
  const bool is_done = work_on_tables([&] {
    return tables_.finalizers.scan_queued(budget, push) && tables_.stacks.scan_roots(budget, push);
  });
  if (is_done) stage_ = Stage::kTracing;
  return has_pushed || !is_done;
}

// What there is no memory to list is left to a later collection.
bool ConcurrentReferences::gather(std::uint64_t budget) {
  const auto gather_holder = [this](const WeakHolder& holder) { gather_from(holder); };
  if (!is_hurried_ && precleaner_.take_unsettled(budget, gather_holder)) return true;

  bool has_pushed = false;
  const auto is_suspect = [this](Ref object) {
    if (marker_.is_live(object)) return false;
    if (!is_hurried_) order_.add_finalizable(object);
    return true;
  };
  const auto add_cell = [&](Ref object, std::optional<std::uint32_t> number) {
    if (number && order_.add({Suspect::Kind::kConstant, *number, object})) return;
    marker_.push(object);
    has_pushed = true;
  };
  const bool is_done = work_on_tables([&] {
    return tables_.finalizers.gather_suspects(budget, is_suspect) &&
           tables_.weak_cells.gather_suspects(budget, marker_, add_cell);
  });
  return has_pushed || !is_done;
}

void ConcurrentReferences::gather_from(const WeakHolder& holder) {
  const ObjectModel& model = heap_.model;
  const TypeRecord& record = model.record(holder.object);
  // False if the slot's object is marked, or now will be.
  const auto suspect = [&](Suspect::Kind kind, Slot slot) {
    const Ref target = model.target(slot);
    if (!target || marker_.is_live(target)) return false;
    if (order_.add({kind, 0, target, holder.object, slot.address})) return true;
    marker_.push(target);
    return false;
  };
  for_each_weak_slot(holder, record, [&](Slot slot) { suspect(Suspect::Kind::kWeakSlot, slot); });
  for_each_ephemeron(holder, record, [&](PlacedList ephemeron) {
    if (!suspect(Suspect::Kind::kEphemeron, key_of(ephemeron))) precleaner_.push_values(ephemeron);
  });
}

// The weak slots of an object that has been revived have no place in the order. Nothing that they
// lead to has been cleared, since the search went through them. They are strong for this cycle.
bool ConcurrentReferences::hold_newcomers(std::uint64_t budget) {
  return precleaner_.take_unsettled(
      budget, [this](const WeakHolder& holder) { precleaner_.hold_strongly(holder); });
}

bool ConcurrentReferences::judge(std::uint64_t budget) {
  const auto is_dead = [this](Ref object) {
    return !marker_.is_live(object) || order_.is_condemned(object);
  };
  if (work_on_tables([&] { return tables_.finalizers.judge_suspects(budget, is_dead); }))
    stage_ = Stage::kRetaining;
  return true;
}

bool ConcurrentReferences::retain(std::uint64_t budget) {
  const auto hold = [this](const Suspect& kept) { precleaner_.hold_strongly(kept.part()); };
  const auto push = [this](Ref object) { return marker_.retain(object); };
  if (order_.take_kept(budget, hold) && discard_suspects(budget) &&
      work_on_tables([&] { return tables_.finalizers.retain_condemned(budget, push); }))
    stage_ = Stage::kTracing;
  return true;
}

void ConcurrentReferences::ask_weak_tables() {
  const PhaseScope phase(heap_.observer, Phase::kWeak);
  const TableSurvey survey(marker_, order_);
  for (const auto& hook : tables_.hooks) hook(survey);
}

// False if no batch was left.
bool ConcurrentReferences::clear_batch(Pause& pause) {
  const PhaseScope phase(heap_.observer, Phase::kWeak);
  // A key may have been marked, or replaced, since it was gathered. Its values are marked first.
  bool has_pushed = false;
  order_.for_each_ephemeron_in_batch([&](const Suspect& suspect) {
    for_each_ephemeron(suspect.part(), heap_.model.record(suspect.holder), [&](PlacedList entry) {
      if (precleaner_.has_live_key(entry)) has_pushed |= precleaner_.push_values(entry);
    });
  });
  if (has_pushed) return true;

  has_begun_clearing_ = true;
  if (heap_.types.has_trace_callbacks()) marker_.shun_unmarked();
  return order_.clear_batch([&](const Suspect& suspect) {
    suspect.kind == Suspect::Kind::kConstant
        ? tables_.weak_cells.clear_if_dead(suspect.cell_number, marker_)
        : marker_.clear_unreached(pause, suspect.part());
  });
}

void ConcurrentReferences::make_final(Pause& pause) {
  const auto hand_back = [this](const WeakHolder& holder) {
    if (!marker_.return_weak_holder(holder)) precleaner_.hold_strongly(holder);
  };
  marker_.log_reached(nullptr);
  precleaner_.take_unsettled(kWholeBudget, hand_back);
  order_.for_each_left([&](const Suspect& suspect) {
    if (suspect.holder) hand_back(suspect.part());
  });
  tables_.finalizers.condemn_suspects([this](Ref object) { return order_.is_condemned(object); });
  marker_.finish(pause);

  const PhaseScope phase(heap_.observer, Phase::kWeak);
  order_.for_each_left([this](const Suspect& suspect) {
    if (suspect.kind == Suspect::Kind::kConstant)
      tables_.weak_cells.clear_if_dead(suspect.cell_number, marker_);
  });
  tables_.sweep(pause, Extent::kSuspects, marker_);
  tables_.begin_pruning();
  stage_ = Stage::kPruning;
}

// ---- Ending. These two give true once they are done.

bool ConcurrentReferences::prune(std::uint64_t budget) {
  return work_on_tables([&] {
    const std::uint64_t before = tables_.external_bytes();
    const bool is_done = tables_.prune(budget, marker_);
    freed_external_bytes_ += before - tables_.external_bytes();
    return is_done;
  });
}

bool ConcurrentReferences::discard_suspects(std::uint64_t& budget) {
  return order_.discard(budget) &&
         work_on_tables([&] { return tables_.weak_cells.forget_suspects(budget); });
}

bool ConcurrentReferences::discard_some() {
  std::uint64_t budget = Marker::kStepTasks;
  return precleaner_.discard_some() || !discard_suspects(budget);
}

// A weak slot that has been cleared stays so: its object is dead for the next collection too.
void ConcurrentReferences::abandon(Pause& /*pause*/) {
  if (are_marks_final()) prune(kWholeBudget);
  tables_.finalizers.acquit_all();
  tables_.stacks.end_scan();
  precleaner_.clear();
  std::uint64_t budget = kWholeBudget;
  discard_suspects(budget);
}

}  // namespace weir::detail
