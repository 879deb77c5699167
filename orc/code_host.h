// A heap, as far as the plugin needs one. With this, libweir-llvm.so needs no copy of the
// collector.
#pragma once

#include <cstdint>
#include <functional>

#include "weir/c/layouts.h"
#include "weir/code_info.h"
#include "weir/heap.h"

namespace weir::detail {

struct CodeHost {
  static CodeHost of(Heap& heap) {
    return {
        heap.config().fingerprint(), Address::of(weir_call_runtime),
        [&heap](Address start, const CodeInfo& info) { return heap.register_code(start, info); }};
  }

  std::uint64_t fingerprint = 0;  // of its config
  Address exit;                   // the trampoline for calls of C++
  // As Heap::register_code. Any thread may call it.
  std::function<Registration(Address, const CodeInfo&)> register_code;
};

}  // namespace weir::detail
