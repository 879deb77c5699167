// From values to text. Nothing here collects.
#pragma once

#include <string>

#include "runtime.h"

namespace scheme {

// `write` puts strings in quotes, and `display` does not.
enum class Style : std::uint8_t { kDisplay, kWrite };

// Throws a Failure if the value is circular, too large, or nested too deeply for the stack.
std::string to_text(const Runtime& runtime, Value value, Style style);
// For a message: the start of what `write` gives.
std::string excerpt(const Runtime& runtime, Value value);

}  // namespace scheme
