// Records a heap's pauses, pacing holds included, to find how much time they leave the program.
#pragma once

#include <chrono>
#include <vector>

#include "weir/listener.h"

namespace weir::workloads {

inline constexpr std::chrono::milliseconds kShareWindow{100};

class PauseLog final : public Listener {
 public:
  void on_pause(const PauseInfo& pause) override;

  // The least share, from 0 to 1, that no pause takes of any kShareWindow from `start` to `stop`.
  // A shorter run is one window. The listener must have been removed from its heap.
  double least_mutator_share(Clock::time_point start, Clock::time_point stop) const;

 private:
  struct Span {
    Clock::time_point start, end;
  };

  // In order, cut to the run, and joined where the holds of several threads overlap.
  std::vector<Span> spans_within(Span run) const;

  std::vector<Span> pauses_;
};

}  // namespace weir::workloads
