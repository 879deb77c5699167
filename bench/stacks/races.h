// The three parts of weir-stacks.
#pragma once

#include "bench/race/race.h"

namespace weir::bench {

void race_pauses();
void race_switches();
void race_exits();

}  // namespace weir::bench
