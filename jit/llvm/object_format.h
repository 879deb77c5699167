// What an object that was compiled from lowered IR holds for the ORC plugin.
#pragma once

#include <cstdint>
#include <string_view>

namespace weir::detail {

// The trampoline through which it calls all C++ that may collect: src/code/call_runtime.cpp.
inline constexpr std::string_view kExitSymbol = "weir_call_runtime";

// Has the fingerprint of the config, as one word for each module that went into the object.
inline constexpr std::string_view kFingerprintSection = ".weir_config";

// The deopt operands of each statepoint are:
//
//   kStatepointMark | the frame's word for the Thread, or the constant 0 | the user's, a word each
//
// The mark tells Weir's records from those of llvm.experimental.stackmap and patchpoint.
inline constexpr std::uint32_t kStatepointMark = 0x5745'4952;  // "WEIR"

// The ID that LLVM gives a statepoint whose call has no "statepoint-id".
inline constexpr std::uint64_t kNoSiteWord = 0xabcd'ef00;

}  // namespace weir::detail
