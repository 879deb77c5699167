// Functions for another processor than the rest of the program. g++ inlines nothing into some of
// them, and refuses one that calls an always_inline function. PRAGMA_AT says where a pragma starts.
#if !defined(PRAGMA_AT)
#define PRAGMA_AT 4
#endif
#if defined(__x86_64__)
#define OTHER "arch=haswell"
#define MORE "avx2"
#else
#define OTHER "arch=armv8.2-a"
#define MORE "+crc"
#endif
#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define BEGIN(name) PRAGMA(clang attribute push(__attribute__((target(name))), apply_to = function))
#define END PRAGMA(clang attribute pop)
#else
#define BEGIN(name) PRAGMA(GCC push_options) PRAGMA(GCC target(name))
#define END PRAGMA(GCC pop_options)
#endif

// The standard library has always_inline functions of its own. So it comes first, and the first two
// pragmas only add to the target.
#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#if PRAGMA_AT == 1
BEGIN(MORE)
#endif
#include <weir/vm_config.h>
#if PRAGMA_AT == 2
BEGIN(MORE)
#endif
#include <weir/interpreter.h>
#if PRAGMA_AT == 3
BEGIN(OTHER)
#endif
#include <weir/heap.h>
#if PRAGMA_AT == 4
BEGIN(OTHER)
#endif

void under_the_pragma(weir::Mutator& mutator, const weir::Type& type, const weir::Field& field) {
#include "operations.inc"
}
END

    void
    after_the_pragma(weir::Mutator& mutator, const weir::Type& type, const weir::Field& field) {
#include "operations.inc"
}

#if PRAGMA_AT == 4
[[gnu::target(OTHER)]] void other(weir::Mutator& mutator, const weir::Type& type,
                                  const weir::Field& field) {
#include "operations.inc"
}

[[gnu::target("general-regs-only")]] void no_vectors(weir::Mutator& mutator, const weir::Type& type,
                                                     const weir::Field& field) {
#include "operations.inc"
}
#endif
