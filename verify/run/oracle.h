#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "verify/generate/case.h"
#include "verify/run/forms.h"

namespace weir::testing {

// Runs the stub's operation through the interpreter path, on the case that is set up, and gives its
// result.
std::uint64_t interpret(const Setting& setting, const Case& c, Form form = Form::kInterpreter);
// The same, for any inputs and memory.
std::uint64_t interpret(const VmConfig& config, Thread thread, const Stub& stub,
                        const std::array<std::uint64_t, 3>& inputs);

// The interpreter path has no force_slow_paths. So it is shown a thread in which every fast path
// fails.
class FailingFastPaths {
 public:
  FailingFastPaths(const VmSpec& spec, Thread thread);
  // Makes the thread so, or puts its own words back.
  void toggle();

 private:
  Thread thread_;
  std::vector<std::pair<std::int32_t, std::uint64_t>> words_;
};

}  // namespace weir::testing
