// The ways in which a program reaches the interpreter path.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "verify/generate/case.h"

namespace weir::testing {

enum class Form : std::uint8_t {
  kInterpreter,  // which a Mutator is
  kGeneral,      // what that falls back on under another layout
  kMutatorByField,
  kMutatorByRef,
  kMutatorFor
};

// Those that need a config with the layout of Weir's heap.
inline constexpr std::array kHeapForms{Form::kGeneral, Form::kMutatorByField, Form::kMutatorByRef,
                                       Form::kMutatorFor};

std::string_view name_of(Form form);

// Runs the stub's operation through one of kHeapForms, and gives its result.
std::uint64_t run_heap_form(Form form, const Setting& setting, const Case& c);

}  // namespace weir::testing
