// Assertions of Weir's own invariants. Misuse by an embedder is reported by fatal(), in every
// build.
#pragma once

#include "weir/detail/message.h"

namespace weir::detail {

// Set by the CMake option WEIR_CHECKS, which the sanitizer presets turn on.
#if defined(WEIR_CHECKS)
inline constexpr bool kChecksAreOn = true;
#else
inline constexpr bool kChecksAreOn = false;
#endif

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_check(const char* invariant,
                                                              const char* file, int line) {
  fatal("a fault in Weir itself, at ", file, ":", line, ": it should hold that ", invariant);
}

}  // namespace weir::detail

// `invariant` says in words what `condition` tests. With checks off it is compiled, and never run.
#define WEIR_CHECK(condition, invariant)                                                \
  do {                                                                                  \
    if constexpr (::weir::detail::kChecksAreOn) {                                       \
      (condition) ? void() : ::weir::detail::fail_check(invariant, __FILE__, __LINE__); \
    }                                                                                   \
  } while (false)
