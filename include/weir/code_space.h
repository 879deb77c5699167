// Executable memory for many small functions.
//
//   weir::CodeSpace space;
//   weir::AsmjitEmitter gc(a, heap.config(), {.thread = r15, .temps = {r10, r11}, .space =
//   &space});
//   ...
//   weir::Code code = gc.finish();  // in `space`, and with no thunks of its own
#pragma once

#include <cstdint>
#include <memory>

#include "weir/code.h"

namespace weir {

namespace detail {
class SharedSpace;
}  // namespace detail

// One range of addresses, whose code shares one copy of each thunk and can call any other code in
// it directly. Any thread may use it. Its memory lasts until it and all its code are gone.
class CodeSpace {
 public:
  // A direct call on AArch64 reaches this far, so no space there can be larger. On x86-64 the most
  // is 2 GiB.
  static constexpr std::uint64_t kDefaultMaxBytes = 128 << 20;

  // Reserves `max_bytes`, rounded up to whole pages. A load that does not fit throws an Error of
  // kind kExhausted. `options` hold for all its code. Throws an Error if the size is impossible,
  // or the system refuses it.
  explicit CodeSpace(std::uint64_t max_bytes = kDefaultMaxBytes, const CodeOptions& options = {});
  CodeSpace(const CodeSpace&) = delete;
  CodeSpace& operator=(const CodeSpace&) = delete;
  ~CodeSpace();

  std::uint64_t max_bytes() const;
  std::uint64_t used_bytes() const;  // by code, its padding and the thunks

  // The layer below, for Weir's own use. Not a stable interface.
  const std::shared_ptr<detail::SharedSpace>& shared() const { return shared_; }

 private:
  std::shared_ptr<detail::SharedSpace> shared_;
};

}  // namespace weir
