// WEIR_INLINE marks the functions that make up a load, a store or an allocation.
#pragma once

// g++ sizes such a function before it folds the facts and the constants, and so would call it. A
// program may define this as `inline`; docs/barriers.md says when.
#if !defined(WEIR_INLINE)
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define WEIR_INLINE [[gnu::always_inline]] inline
#else
#define WEIR_INLINE inline
#endif
#endif
