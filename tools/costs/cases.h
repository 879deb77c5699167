// Each stub with inputs that keep it on one path, and the emitted loop that repeats it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "jit/host/host_emitter.h"
#include "tools/costs/rig.h"

namespace weir::costs {

// The copies of the operation in one lap of a loop, emitted or compiled.
inline constexpr int kUnroll = 8;

struct Case {
  std::string name;  // "store/card_dirty", "copy/256"
  Stub stub;
  std::array<std::uint64_t, 3> inputs = {};
  Path path = Path::kCardDirty;
};

// The store with no barrier, the store on each of its paths, and then every other recipe.
std::vector<Case> cases_of(Rig& rig);

// The inline form of a case, in a loop. `rig` must outlive it.
class EmittedLoop {
 public:
  // Throws an Error if the config lacks an entry that the stub needs.
  EmittedLoop(Rig& rig, const Case& timed, detail::Assembler assembler = {});

  // Runs the operation kUnroll times a lap, and gives its last result. Needs Rig::prepare first.
  std::uint64_t run(std::uint64_t laps) const { return entry_(thread_, laps); }

 private:
  Thread thread_;
  Code code_;
  std::uint64_t (*entry_)(Thread, std::uint64_t laps);
};

}  // namespace weir::costs
