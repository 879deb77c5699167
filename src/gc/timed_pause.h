// A pause that may collect, and is timed and reported.
#pragma once

#include <mutex>
#include <string_view>

#include "src/gc/observer.h"
#include "src/space/space.h"
#include "src/threads/pause.h"

namespace weir::detail {

// One pause may hold several collections. It is reported once, as the most thorough of them, and
// not at all if it held none.
class TimedPause : public Pause {
 public:
  TimedPause(Safepoints& safepoints, Observer& observer, Space& space, std::string_view cause,
             Clock::time_point start = Clock::now())
      : Pause(safepoints),
        observer_(observer),
        space_(space),
        info_{.cause = cause, .start = start} {
    open();
  }
  // The caller has stopped the world, having asked for that at `start`.
  TimedPause(Safepoints& safepoints, Observer& observer, Space& space, std::string_view cause,
             Clock::time_point start, std::adopt_lock_t adopt)
      : Pause(safepoints, adopt),
        observer_(observer),
        space_(space),
        info_{.cause = cause, .start = start} {
    open();
  }
  TimedPause(const TimedPause&) = delete;
  TimedPause& operator=(const TimedPause&) = delete;

  ~TimedPause() {
    if (!has_collected_) return;
    if (observer_.is_watched()) info_.used_after_bytes = space_.used_bytes();
    info_.capacity_bytes = space_.capacity_bytes();
    info_.duration = Clock::now() - info_.start;
    observer_.report(info_);
  }

  void set_cause(std::string_view cause) { info_.cause = cause; }
  Clock::time_point start() const { return info_.start; }

  // A collection of this kind lasts as long as the result.
  [[nodiscard]] PhaseScope begin(Phase kind) {
    if (!has_collected_ || info_.kind != Phase::kFull) info_.kind = kind;
    has_collected_ = true;
    return {observer_, kind};
  }

 private:
  void open() {
    begin_collecting();
    if (observer_.is_watched()) info_.used_before_bytes = space_.used_bytes();
  }

  Observer& observer_;
  Space& space_;
  PauseInfo info_;
  bool has_collected_ = false;
};

}  // namespace weir::detail
