// How a heap owns code, though it does not link the library that loads it. See weir/code_object.h.
#pragma once

#include <cstdint>
#include <memory>

#include "weir/value.h"

namespace weir {
class ConstantPool;
class Heap;
class Mutator;
}  // namespace weir

namespace weir::detail {

// Destroying it unloads the code that it has taken. That happens on any thread, outside pauses.
class CodeHolder {
 public:
  CodeHolder() = default;
  CodeHolder(const CodeHolder&) = delete;
  CodeHolder& operator=(const CodeHolder&) = delete;
  virtual ~CodeHolder() = default;

  // Attaches the code to `heap`, and takes it from its caller. If it throws, it has done neither.
  virtual void take_code(Heap& heap) = 0;
  // Whether it still has the code at `start`. The embedder may have moved that out.
  virtual bool holds(Address /*start*/) const { return true; }
};

// `start` and `size_bytes` are those of the code that `holder` will take.
Ref make_code_owner(Mutator& mutator, std::unique_ptr<CodeHolder> holder, Address start,
                    std::uint32_t size_bytes, ConstantPool& constants);
CodeHolder& code_holder_of(Mutator& mutator, Ref object);

}  // namespace weir::detail
