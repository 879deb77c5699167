// What a collector, an unwinder and a debugger need to know about a block of emitted code. All code
// offsets are from the start of the assembler's buffer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weir/detail/unwind_rows.h"
#include "weir/frame.h"

namespace weir {

namespace detail {
struct CodeLinks;
}  // namespace detail

// Where a frame keeps its caller's state, once its prologue has run. The CFA is the caller's sp.
struct FrameLayout {
  struct Spill {
    std::uint8_t reg = 0;  // hardware number
    bool is_fp = false;
    std::int32_t offset = 0;  // from the CFA
  };

  Reg cfa_register;  // sp, except in Weir's own thunks
  std::int32_t cfa_offset = 0;
  std::optional<std::int32_t> return_pc_offset;  // from the CFA; empty while it is in x30
  std::vector<Spill> spills;
  // Weir's thunks: the thread's word that points to this frame's exit record during its call. An
  // exception that leaves the frame unlinks the record. The base is callee-saved and holds the
  // Thread, or is the frame pointer, which stands for the Thread that the call site passed.
  std::optional<Mem> record_link = {};
  // The arguments on the stack, from the CFA upward, that a stack map may list.
  std::uint32_t incoming_bytes = 0;
  // For a frame whose sp moves: the callee-saved register from which its stack offsets count, in
  // stack maps and in StackFrame::read. They may then be negative. By default they count from sp.
  Reg locals_register = {};
};

// A run of code with one name and one frame: a function, its cold paths, a stub or a thunk.
struct CodeRange {
  // Follows a function's name in that of its cold paths.
  static constexpr std::string_view kColdSuffix = ".cold";

  std::string name;
  std::uint32_t begin = 0;
  std::uint32_t body = 0;  // the end of the prologue
  std::uint32_t end = 0;
  std::optional<FrameLayout> frame;  // empty if the caller manages the stack itself
  bool is_mapped = false;            // whether a stack walk goes on to the frame's caller
  // The emitter's own, and no stable interface. If any range that has a frame lacks it or has been
  // edited, unwinders take each `frame` to hold from `body` to `end`.
  detail::UnwindRows unwind = {};
};

struct StackMap {
  std::uint32_t return_offset = 0;
  std::vector<Location> refs;
  std::vector<Location> values;
  std::vector<Derived> derived;

  std::vector<Location> data = {};
  std::optional<std::uint64_t> site_word = {};
  // A place in a range that has the same frame. If there is a flag, landing also sets that word to
  // 1, so the pad may be the return address itself.
  std::optional<std::uint32_t> landing_offset = {};
  std::optional<Location> landing_flag = {};
  // Where the frame keeps the Thread. If it names no place, its stack cannot move to another
  // thread.
  Reg thread_register = {};
  std::vector<Location> thread_copies = {};
};

// A comment for a listing: a step of a recipe, with the constants that it folded.
struct Annotation {
  std::uint32_t offset = 0;
  std::string text;
};

struct CodeInfo {
  Isa isa = kHostIsa;
  std::uint64_t fingerprint = 0;
  std::uint32_t size_bytes = 0;
  std::vector<CodeRange> ranges;        // ascending, without overlap
  std::vector<StackMap> stack_maps;     // ascending; each call instruction lies in a range
  std::vector<Annotation> annotations;  // ascending; only with EmitterOptions::annotate
  // The emitter's own: the patch sites, and the CodeSpace whose thunks the code calls.
  std::shared_ptr<const detail::CodeLinks> links = {};
};

}  // namespace weir
