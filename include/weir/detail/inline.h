// How the functions that make up a load, a store or an allocation come to be inlined. Left alone,
// g++ sizes each before it folds the facts and the constants, and so calls it.
#pragma once

#include <cstdint>

// WEIR_DETAIL_FORCED is an error in a caller that was compiled for another target. So only
// BasicInterpreter and MutatorFor have it, and the rest reach them through the Dispatcher.
//
// WEIR_DETAIL_FLAT takes in all that it calls, and is itself inlined at the compiler's choice.
// clang takes in only the direct calls, so each level needs it.
#if !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__)
#define WEIR_DETAIL_FORCED inline
#define WEIR_DETAIL_FLAT inline
#elif defined(__clang__)
#define WEIR_DETAIL_FORCED [[gnu::always_inline, gnu::flatten]] inline
#define WEIR_DETAIL_FLAT [[gnu::flatten]] inline
#else
#define WEIR_DETAIL_FORCED [[gnu::always_inline]] inline
#define WEIR_DETAIL_FLAT [[gnu::flatten]] inline
#endif

namespace weir::detail {

// Makes no code. g++ doubles its limit for inlining a function that asks this of a parameter.
inline void raise_inline_limit([[maybe_unused]] std::uint64_t parameter) {
#if !defined(__clang__)
  if (__builtin_constant_p(parameter)) asm("");
#endif
}

}  // namespace weir::detail
