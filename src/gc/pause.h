// A stop of the world that is timed and reported.
#pragma once

#include <mutex>
#include <optional>
#include <string_view>

#include "src/heap/runtime.h"

namespace weir::detail {

// One stop may hold several collections. It is reported once, as the most thorough of them, and not
// at all if it held none.
class Pause {
 public:
  Pause(Runtime& runtime, std::string_view cause)
      : runtime_(runtime), info_{.cause = cause, .start = Clock::now()}, stopped_(runtime.threads) {
    open();
  }
  // The caller has stopped the world, having asked for that at `start`.
  Pause(Runtime& runtime, std::string_view cause, Clock::time_point start)
      : runtime_(runtime),
        info_{.cause = cause, .start = start},
        stopped_(runtime.threads, std::adopt_lock) {
    open();
  }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  ~Pause() {
    if (!has_collected_) return;
    if (runtime_.observer.is_watched()) info_.used_after_bytes = runtime_.space.used_bytes();
    info_.capacity_bytes = runtime_.space.capacity_bytes();
    info_.duration = Clock::now() - info_.start;
    runtime_.observer.report(info_);
  }

  void set_cause(std::string_view cause) { info_.cause = cause; }
  Clock::time_point start() const { return info_.start; }

  // A collection of this kind lasts as long as the result.
  [[nodiscard]] PhaseScope begin(Phase kind) {
    if (!has_collected_ || info_.kind != Phase::kFull) info_.kind = kind;
    has_collected_ = true;
    return {runtime_.observer, kind};
  }

 private:
  void open() {
    runtime_.threads.begin_collecting();
    if (runtime_.observer.is_watched()) info_.used_before_bytes = runtime_.space.used_bytes();
  }

  Runtime& runtime_;
  PauseInfo info_;
  StoppedWorld stopped_;
  bool has_collected_ = false;
};

}  // namespace weir::detail
