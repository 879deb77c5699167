// Faults in memory ahead of its use.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <vector>

#include "src/base/locks.h"
#include "src/space/reservation.h"

namespace weir::detail {

// The first touch of a huge page takes from 0.1 ms to several in a virtual machine, which is more
// than filling it with objects does. This holds one run of regions that are about to be used. It
// changes no byte of them, so any thread may take a step, whatever the others are doing.
class Populator {
 public:
  // Before the first run: each step is to fault in its part of these too.
  void include(std::vector<Reservation::Table> tables) { tables_ = std::move(tables); }

  // False unless the run adjoins what is left of the last one, or nothing is.
  bool try_add(Span run);
  bool has_work();
  // Takes one huge page. False if none is left.
  bool step();
  // Before memory is given back: drops the run, and waits for the steps under way.
  void cancel();
  // In a forked child.
  void forget();

 private:
  std::vector<Reservation::Table> tables_;
  Mutex mutex_;
  std::condition_variable idle_;
  Span run_;
  bool is_downwards_ = false;
  std::uint32_t steps_under_way_ = 0;
};

}  // namespace weir::detail
