// The calls whose spelling differs between asmjit 1.9 and 1.21.
#pragma once

#include <asmjit/core.h>

#include <cstdint>
#include <span>

// From 1.18 on, asmjit's methods are snake_case.
#if ASMJIT_LIBRARY_VERSION >= 0x011200
#define WEIR_ASMJIT(camelCase, snake_case) snake_case
#else
#define WEIR_ASMJIT(camelCase, snake_case) camelCase
#endif

namespace weir::detail::compat {

inline bool failed(asmjit::Error error) { return error != asmjit::Error{}; }

inline const char* describe(asmjit::Error error) {
  return asmjit::DebugUtils::WEIR_ASMJIT(errorAsString, error_as_string)(error);
}

inline asmjit::Label new_label(asmjit::BaseEmitter& emitter) {
  return emitter.WEIR_ASMJIT(newLabel, new_label)();
}

inline void add_options(asmjit::BaseEmitter& emitter, asmjit::InstOptions options) {
  emitter.WEIR_ASMJIT(addInstOptions, add_inst_options)(options);
}

// 1.17 renamed links to fixups.
inline asmjit::Error resolve_fixups(asmjit::CodeHolder& code) {
#if ASMJIT_LIBRARY_VERSION >= 0x011100
  return code.WEIR_ASMJIT(resolveCrossSectionFixups, resolve_cross_section_fixups)();
#else
  return code.resolveUnresolvedLinks();
#endif
}

inline bool has_unresolved_fixups(const asmjit::CodeHolder& code) {
#if ASMJIT_LIBRARY_VERSION >= 0x011100
  return code.WEIR_ASMJIT(hasUnresolvedFixups, has_unresolved_fixups)();
#else
  return code.hasUnresolvedLinks();
#endif
}

}  // namespace weir::detail::compat
