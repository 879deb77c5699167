// The command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "weir/code_space.h"
#include "weir/heap_options.h"

namespace scheme {

enum class Mode : std::uint8_t { kJit, kInterpreter, kMixed };

struct Options {
  std::string file;
  Mode mode = Mode::kJit;
  bool stress = false;
  bool statistics = false;
  bool jit_statistics = false;
  std::uint64_t stack_bytes = 64 << 20;
  std::uint64_t code_bytes = weir::CodeSpace::kDefaultMaxBytes;
  weir::HeapOptions heap;
};

// Gives nothing if it has printed the help. Throws BadInput or a weir::Error.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace scheme
