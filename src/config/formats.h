// The readers behind VmConfig::parse. Each takes narrow text and throws an Error that names the
// field, key or line at fault.
#pragma once

#include <string_view>

#include "weir/vm_config.h"

namespace weir::detail {

// The `format` that to_json() writes. Raise it when a field is added, and keep the older readable.
inline constexpr int kJsonFormat = 1;

// The comments must have been blanked.
VmSpec read_json(std::string_view text);

// Whether a JVM printed `text`, with or without its configuration.
bool is_jvm_output(std::string_view text);
VmSpec read_hotspot(std::string_view text);

}  // namespace weir::detail
