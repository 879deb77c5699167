// An Emitter that makes no bytes: it hands the ops of each recipe to its caller.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "stubs/op.h"
#include "weir/emitter.h"

namespace weir::ir {

// Control enters at the first hot op, and leaves after the last.
struct RecordedOps {
  std::vector<detail::Op> hot;
  std::vector<detail::Op> cold;
};

class Recorder final : public Emitter {
 public:
  // Every register is virtual. These have the same roles in each recording.
  static constexpr Reg kThread{256};
  static constexpr Reg kResult{257};
  static constexpr std::array kInputs{Reg(258), Reg(259), Reg(260)};

  Recorder(Isa isa, const VmConfig& config, EmitterOptions options);

  // The ops of all that `recipes` asks of this Emitter. If that refuses, the Error has `name`.
  RecordedOps record(const char* name, const std::function<void()>& recipes);

 private:
  RecordedOps recorded_;
};

}  // namespace weir::ir
