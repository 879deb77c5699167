// Forced inlining, for the path that emits a store. It lets ops and operands be built where they
// stay, and folds the tests of their kinds. Under a sanitizer it would take minutes to compile.
#pragma once

#include "weir/detail/sanitizers.h"

#if defined(WEIR_ADDRESS_SANITIZER) || defined(WEIR_THREAD_SANITIZER)
#define WEIR_ALWAYS_INLINE inline
#define WEIR_INLINE_CALLEES
#else
#define WEIR_ALWAYS_INLINE [[gnu::always_inline]] inline
#define WEIR_INLINE_CALLEES [[gnu::flatten]]
#endif
