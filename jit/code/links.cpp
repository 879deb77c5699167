#include "jit/code/links.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

constexpr bool kLinksX64 = kHostIsa == Isa::kX64;
// The most bytes of a use that change: x86-64's `mov reg, [rip + distance]`.
constexpr std::uint32_t kUseBytes = kLinksX64 ? 7 : 4;

template <class T>
T read_at(const CodeCopy& code, std::uint32_t offset) {
  T value{};
  std::memcpy(&value, &code.bytes[offset - code.offset], sizeof value);
  return value;
}

template <class T>
void write_at(const CodeCopy& code, std::uint32_t offset, T value) {
  std::memcpy(&code.bytes[offset - code.offset], &value, sizeof value);
}

constexpr bool fits_signed(std::int64_t number, int bits) {
  return number >= -(std::int64_t{1} << (bits - 1)) && number < std::int64_t{1} << (bits - 1);
}

// Aims the call or jump that ends at `end`, if it reaches.
bool aim_branch(const CodeCopy& code, std::uint32_t end, Address target) {
  const auto from_end = static_cast<std::int64_t>(target - (code.start + end));
  if constexpr (kLinksX64) {
    if (!fits_signed(from_end, 32)) return false;
    write_at(code, end - 4, static_cast<std::int32_t>(from_end));
  } else {
    constexpr std::uint32_t kDistanceMask = (1 << 26) - 1;
    if (from_end % 4 != 0 || !fits_signed(from_end / 4 + 1, 26)) return false;
    write_at(code, end - 4,
             (read_at<std::uint32_t>(code, end - 4) & ~kDistanceMask) |
                 (static_cast<std::uint32_t>(from_end / 4 + 1) & kDistanceMask));
  }
  return true;
}

// Gives a load a prefix that suits the move too: each ignores the bit that the other names r8 to
// r15 with. A patch then leaves the first byte alone, where a debugger may have put a breakpoint.
void prepare_x64_load(const CodeCopy& code, std::uint32_t end) {
  constexpr int kRexR = 4, kRexB = 1;
  const auto rex = read_at<std::uint8_t>(code, end - kUseBytes);
  if ((rex & kRexR) != 0) write_at(code, end - kUseBytes, static_cast<std::uint8_t>(rex | kRexB));
}

// Writes `mov reg, number` or `mov reg, [rip + distance]` over either of them.
void set_x64_load(const CodeCopy& code, std::uint32_t end, std::uint32_t word,
                  std::uint64_t value) {
  constexpr std::uint8_t kLoad = 0x8b, kMove = 0xc7;
  const auto [opcode, operands] = read_at<std::array<std::uint8_t, 2>>(code, end - 6);
  const int reg = (opcode == kLoad ? operands >> 3 : operands) & 7;
  const bool is_small = fits_signed(static_cast<std::int64_t>(value), 32);
  write_at(code, end - 6, is_small ? kMove : kLoad);
  write_at(code, end - 5, static_cast<std::uint8_t>(is_small ? 0xc0 | reg : reg << 3 | 5));
  write_at(code, end - 4, is_small ? static_cast<std::uint32_t>(value) : word - end);
}

std::uint32_t word_of(const CodeLinks::Site& site) {
  return site.offset + (site.is_call ? kCallStubBytes : 0);
}

}  // namespace

std::span<const std::uint8_t, kCallStubBytes> call_stub(Isa isa) {
  // jmp [rip + 2]; ud2
  static constexpr std::array<std::uint8_t, 8> kX64 = {0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b};
  // ldr x16, . + 8; br x16
  static constexpr std::array<std::uint8_t, 8> kA64 = {0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6};
  return isa == Isa::kX64 ? kX64 : kA64;
}

void link(const CodeLinks& links, const CodeCopy& code) {
  for (const CodeLinks::ThunkCall& call : links.thunk_calls) {
    if (!aim_branch(code, call.end, call.thunk)) fatal("a code space's thunk is out of reach");
  }
  for (const CodeLinks::Site& site : links.sites) {
    for (const std::uint32_t end : site.use_ends) {
      if (kLinksX64 && !site.is_call) prepare_x64_load(code, end);
    }
    set_site(site, read_at<std::uint64_t>(code, word_of(site)), code);
  }
}

SiteExtent extent_of(const CodeLinks::Site& site) {
  const std::uint32_t word = word_of(site);
  if (site.use_ends.empty()) return {word, word + 8};
  const std::uint32_t first_use = std::max(site.use_ends.front(), kUseBytes) - kUseBytes;
  return {std::min(word, first_use), std::max(word + 8, site.use_ends.back())};
}

void set_site(const CodeLinks::Site& site, std::uint64_t value, const CodeCopy& code) {
  write_at(code, word_of(site), value);
  for (const std::uint32_t end : site.use_ends) {
    if (site.is_call) {
      if (!aim_branch(code, end, Address(value))) aim_branch(code, end, code.start + site.offset);
    } else if (kLinksX64) {
      set_x64_load(code, end, site.offset, value);
    }
  }
}

}  // namespace weir::detail
