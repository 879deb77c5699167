// The verdicts, with a part of what each says.
#pragma once

#include <gmock/gmock.h>

#include "weir/testing/prover.h"

namespace weir::testing {

MATCHER_P(IsUnknown, reason, "") {
  return arg.verdict == Proof::Verdict::kUnknown && !arg.ok() && !arg.counterexample &&
         arg.reason.find(reason) != std::string::npos;
}
MATCHER_P(IsRefuted, difference, "") {
  return arg.verdict == Proof::Verdict::kRefuted && !arg.ok() &&
         arg.counterexample->difference.find(difference) != std::string::npos;
}
MATCHER(IsProved, "") { return arg.verdict == Proof::Verdict::kProved && arg.bound.empty(); }

}  // namespace weir::testing
