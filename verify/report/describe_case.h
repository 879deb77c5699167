// Describes cases and differences, for a report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verify/generate/case.h"

namespace weir::testing {

// "0x40001000 (the old value)"
std::string describe_number(const Setting& setting, const Case& c, std::uint64_t bits);
// "the slot's card", "the thread's tlab_top", "0x10, which is not the checker's memory"
std::string describe_address(const Setting& setting, const Case& c, Address address);
// The most telling of the bytes that are not as the sandbox's arena expects; empty if there is
// none.
std::optional<std::string> describe_memory(const Setting& setting, const Case& c,
                                           const std::vector<Address>& differences);
// One line for each part of the case that the recipe reads.
std::string describe_case(const Setting& setting, const Case& c);

}  // namespace weir::testing
