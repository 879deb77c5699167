// What the checker's reports and the command say of a specimen and its code.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/testing/specimen.h"

namespace weir::testing {

// "store, offset 16, non-null; asmjit x64; thread r15, inputs rdi rsi, temps r10 r11"
std::string describe(const Specimen& specimen);
std::string describe(const Stub& stub);

struct FactName {
  Facts fact;
  std::string_view name;
};
inline constexpr FactName kFactNames[] = {{kNonNull, "non-null"},
                                          {kNull, "null"},
                                          {kNotRef, "not-ref"},
                                          {kFresh, "fresh"},
                                          {kUninitialized, "uninitialized"},
                                          {kRoot, "root"},
                                          {kWeakSlot, "weak-slot"}};

// Each line of `text`, moved right.
std::string indented(std::string_view text);

// Where the cold paths end, and the thunks that they call begin.
std::uint32_t thunks_offset(const Sample& sample);

}  // namespace weir::testing
