// How much memory this process has in use.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>

namespace weir::tools {

// A line of /proc/self/status, or 0 without that. getrusage would count the parent's peak too,
// which a process inherits across exec.
inline std::uint64_t status_kib(std::string_view key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) continue;
  std::uint64_t kib = 0;
  status >> kib;
  return kib;
}

inline std::uint64_t resident_kib() { return status_kib("VmRSS:"); }
inline std::uint64_t peak_resident_kib() { return status_kib("VmHWM:"); }

}  // namespace weir::tools
