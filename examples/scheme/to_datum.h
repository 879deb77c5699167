// From a value to the nested lists that the expander takes.
#pragma once

#include "primitives.h"
#include "reader.h"

namespace scheme {

// Copies `value`, and gives every part the site of the call. Fails in the primitive's name if the
// value is circular, too large or too deep, or has a procedure in it. Does not collect.
Datum to_datum(const Arguments& a, Value value);

}  // namespace scheme
