// Puts cases and differences into words.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "testing/case.h"

namespace weir::testing {

// "0x40001000 (the old value)"
std::string number_in_words(const Setting& setting, const Case& c, std::uint64_t bits);
// "the slot's card", "the thread's tlab_top", "0x10, which is not the checker's memory"
std::string address_in_words(const Setting& setting, const Case& c, Address address);
// The most telling of the bytes that are not as the world's arena expects; empty if there is none.
std::optional<std::string> memory_in_words(const Setting& setting, const Case& c,
                                           const std::vector<Address>& differences);
// One line for each part of the case that the recipe reads.
std::string case_in_words(const Setting& setting, const Case& c);

}  // namespace weir::testing
