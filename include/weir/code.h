// Emitted code in executable memory.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "weir/code_info.h"
#include "weir/value.h"

namespace weir {

// Owns the memory, which is never writable and executable at once, and the code's registration
// with the C++ unwinder, gdb, perf and a heap. Destroying it unloads all of them; no thread may be
// running the code then, or have it on its stack.
class Code {
 public:
  Code();
  // Copies position-independent code. Throws an Error if executable memory is refused.
  Code(std::span<const std::uint8_t> bytes, CodeInfo info);
  Code(Code&&) noexcept;
  Code& operator=(Code&&) noexcept;
  ~Code();

  Address start() const;
  const CodeInfo& info() const;

  // The function at `offset`, for example entry<Ref(Thread, Ref)>().
  template <class Signature>
  Signature* entry(std::uint32_t offset = 0) const {
    return (start() + offset).template as<Signature>();
  }

  // Gives `heap` the stack maps, and the code's ConstantPool if it has one. Code that may collect
  // must be attached before it runs. Throws an Error if it was emitted for another config.
  template <class HeapType, class... Constants>
  void attach(HeapType& heap, Constants&&... constants) {
    auto registration = heap.register_code(start(), info(), std::forward<Constants>(constants)...);
    keep(std::make_shared<decltype(registration)>(std::move(registration)));
  }

 private:
  void keep(std::shared_ptr<void> registration);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir
