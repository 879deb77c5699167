// The instructions of a block of code that depend on where it, and its callees, are loaded.
//
// A patch site is a word after the code. An immediate site's uses load it. A call site's uses
// branch to a stub that jumps through it. That is right at any address, and as the assembler leaves
// it. Loading and patching then shorten each use where they can: a branch goes straight to a target
// that is in reach, and on x86-64 a load of a small number becomes a move. Either way the use is
// one instruction of the same length, so a thread runs the old form or the new.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "weir/patch_site.h"
#include "weir/value.h"

namespace weir::detail {

class SharedSpace;

// Offsets are from the start of the code, and name an instruction by its end.
struct CodeLinks {
  struct ThunkCall {
    std::uint32_t end;
    Address thunk;
  };
  struct Site {
    SiteId id;
    bool is_call;
    std::uint32_t offset;                 // of its stub, or else of its word
    std::vector<std::uint32_t> use_ends;  // ascending
  };

  std::shared_ptr<SharedSpace> space;  // that the code was emitted for, if any
  std::vector<ThunkCall> thunk_calls;
  std::vector<Site> sites;  // by id
};

// The instructions before a call site's word.
inline constexpr std::uint32_t kCallStubBytes = 8;
std::span<const std::uint8_t, kCallStubBytes> call_stub(Isa isa);

// A copy of some of the bytes of the code at `start`, which begins `offset` bytes into that.
struct CodeCopy {
  std::span<std::uint8_t> bytes;
  Address start;
  std::uint32_t offset = 0;
};

// Prepares a copy of all the code.
void link(const CodeLinks& links, const CodeCopy& code);

// The offsets of all that set_site() changes.
struct SiteExtent {
  std::uint32_t begin;
  std::uint32_t end;
};
SiteExtent extent_of(const CodeLinks::Site& site);
void set_site(const CodeLinks::Site& site, std::uint64_t value, const CodeCopy& code);

}  // namespace weir::detail
