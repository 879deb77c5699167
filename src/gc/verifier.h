// Checks a heap against the invariants that barriers and roots must uphold.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "src/gc/marking.h"

namespace weir::detail {

// Runs in a pause, and changes no object. It checks dead objects too: a card scan cannot tell them
// from live ones.
class Verifier {
 public:
  Verifier(Runtime& runtime, const Marking& marking, const RememberedSets& remembered)
      : runtime_(runtime), marking_(marking), remembered_(remembered) {}

  // `is_marking`: the remembered sets are not complete yet.
  std::optional<std::string> find_fault(bool is_marking);
  // Aborts with the fault, if the `verify` option is on and there is one.
  void check(std::string_view when, bool is_marking);

 private:
  class Run;

  Runtime& runtime_;
  const Marking& marking_;
  const RememberedSets& remembered_;
  Mapping starts_;  // a bitmap of the objects' first words, mapped when it is first needed
};

}  // namespace weir::detail
