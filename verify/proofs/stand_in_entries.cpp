#include "verify/proofs/stand_in_entries.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "verify/sandbox/entry_info.h"
#include "weir/detail/message.h"

namespace weir::testing::proofs {
namespace {

constexpr std::uint64_t kFarJumpBytes = 16;

// `jmp [rip + 2]`, or `ldr x16, 8` and `br x16`; then the target.
void put_far_jump(Address place, Address target) {
  const std::array<std::uint64_t, 2> words = {
      kHostIsa == Isa::kX64 ? 0x2'25ff : 0xd61f'0200'5800'0050, target.bits()};
  std::memcpy(place.as<void>(), words.data(), kFarJumpBytes);
}

}  // namespace

StandInEntries::StandInEntries(const VmSpec& spec, const Machine& machine) {
  std::vector<Address> placed;
  for (std::size_t gate = 0; gate < kEntryInfos.size(); ++gate) {
    const Address entry = (spec.entries.*kEntryInfos[gate].entry).address;
    if (!entry || std::ranges::count(placed, entry) != 0) continue;
    const auto overlaps = [&](Address other) {
      return std::min(entry - other, other - entry) < kFarJumpBytes;
    };
    if (std::ranges::any_of(placed, overlaps) || !pages_.claim(entry, kFarJumpBytes)) {
      throw Error(detail::concat("this process cannot put a stand-in at the entry ",
                                 kEntryInfos[gate].name),
                  Error::Kind::kSystem);
    }
    put_far_jump(entry, machine.gate(static_cast<int>(gate)));
    placed.push_back(entry);
  }
  for (const Address entry : placed) {
    const Address page(align_down(entry.bits(), static_cast<std::uint64_t>(getpagesize())));
    if (mprotect(page.as<void>(), entry + kFarJumpBytes - page, PROT_READ | PROT_EXEC) != 0) {
      throw Error("this process cannot make its memory executable", Error::Kind::kSystem);
    }
    __builtin___clear_cache(entry.as<char>(), (entry + kFarJumpBytes).as<char>());
  }
}

}  // namespace weir::testing::proofs
