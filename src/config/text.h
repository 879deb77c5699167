// Text from files that Weir did not write.
#pragma once

#include <string>
#include <string_view>

namespace weir::detail {

// A short excerpt in single quotes, safe on a terminal: all but printable ASCII becomes \xNN.
std::string excerpt(std::string_view text);

}  // namespace weir::detail
