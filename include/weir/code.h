// Emitted code in executable memory.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "weir/code_info.h"
#include "weir/patch_site.h"
#include "weir/registration.h"
#include "weir/value.h"

namespace weir {

class CodeSpace;
namespace detail {
class CodeMapper;
class LoadedCode;
}  // namespace detail

struct CodeOptions {
  // Lists the code's ranges in /tmp/perf-PID.map, where perf looks for names. WEIR_PERF_MAP=1 in
  // the environment does so for all code.
  bool perf_map = false;
  // Stands in for the system's memory calls, in Weir's own tests. It must outlive the Code.
  detail::CodeMapper* mapper = nullptr;
  // Where the code goes. Code that was emitted with EmitterOptions::space goes there without this.
  CodeSpace* space = nullptr;
  // Records the code's ranges, with their bytes and the time, for `perf inject --jit`. The file is
  // jit-PID.dump, in $JITDUMPDIR or else in /tmp. WEIR_JITDUMP=1 does so for all code.
  bool jitdump = false;
};

// Owns the memory, which is never writable and executable at once, and the code's registration
// with the C++ unwinder, gdb and a heap. Destroying it unloads all of them; no thread may be
// running the code then, or have it on its stack.
//
// A call that throws, std::bad_alloc included, has changed nothing. A forked child has its own copy
// of each Code, and may load and unload code whatever other threads were loading at the fork.
class Code {
 public:
  Code();
  // Copies position-independent code. Throws an Error if executable memory is refused, or if the
  // code is empty or for another ISA. start() is a multiple of 64.
  Code(std::span<const std::uint8_t> bytes, CodeInfo info, const CodeOptions& options = {});
  // Likewise, for code that must know its address: `write` fills in info.size_bytes bytes, once.
  using Writer = std::function<void(std::span<std::uint8_t> bytes, Address start)>;
  Code(CodeInfo info, const Writer& write, const CodeOptions& options = {});
  // For code that the caller has placed in its own memory, which must outlive the result.
  static Code adopt(Address start, CodeInfo info, const CodeOptions& options = {});
  Code(Code&&) noexcept;
  Code& operator=(Code&&) noexcept;
  ~Code();

  Address start() const;  // null for a Code that is empty or moved from
  // To save memory, code in a CodeSpace hands this over in attach(), and it is empty from then on.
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
    const auto enlist = [&] {
      return heap.register_code(start(), info(), std::forward<Constants>(constants)...);
    };
    // Nothing may fail once the heap has taken the constants.
    make_room_to_keep();
    if constexpr (std::same_as<decltype(enlist()), Registration>) {
      keep(enlist());
    } else {
      const auto result = std::make_shared<std::optional<decltype(enlist())>>();
      Registration holder([result] {});
      result->emplace(enlist());
      keep(std::move(holder));
    }
  }

  // Changes a site. Any thread may do so while others run the code, and each use that they reach
  // gives the old value or, once this returns, only the new. It takes a few system calls. Throws an
  // Error if the site is not this code's, if the code is adopted, or if the system refuses.
  void patch(CallSite site, Address target);
  void patch(ImmediateSite site, std::uint64_t value);

 private:
  void make_room_to_keep();
  void keep(Registration registration) noexcept;
  detail::LoadedCode& loaded(const char* action);

  std::unique_ptr<detail::LoadedCode> loaded_;
};

}  // namespace weir
