// Which cores the process may use, and how many it may keep busy.
#pragma once

#include <sched.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weir::detail {

// Those that it had when Weir was loaded, and any that the caller or the main thread has gained. A
// thread that has bound itself to one core since does not narrow them.
cpu_set_t process_cores();

// The tightest CPU quota of the process's control group and those above it, rounded up to cores.
// `root` stands before each path that is read.
std::optional<std::uint32_t> quota_cores(const std::string& root = {});

// The cores of the caller and of the main thread, within the quota; at least 1.
std::uint32_t usable_cores();

}  // namespace weir::detail
