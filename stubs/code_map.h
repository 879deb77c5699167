// Collects ranges, stack maps and annotations by mark, and resolves them into a CodeInfo.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stubs/backend.h"
#include "weir/code_info.h"

namespace weir::detail {

// In all three lists, the offsets are marks until resolve().
struct CodeMap {
  // In the order of the code. Each lasts until the next; the first starts at offset 0.
  std::vector<CodeRange> ranges;
  std::vector<StackMap> stack_maps;
  std::vector<Annotation> annotations;
  std::vector<Label> landing_pads;  // until resolve(), a map's landing_offset is an index here

  StackMap& add_stack_map(std::uint32_t mark, const Safepoint& at);
  // Throws an Error if a landing pad was never bound.
  CodeInfo resolve(Backend& backend) const;
};

}  // namespace weir::detail
