#include "orc/unwind_frames.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/DebugInfo/DWARF/DWARFDataExtractor.h>

#include <algorithm>
#include <optional>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

using llvm::dwarf::UnwindLocation;
using llvm::dwarf::UnwindRow;

// AArch64's RA_SIGN_STATE: whether the saved return address carries a signature.
constexpr std::uint32_t kDwarfSignState = 34;

llvm::dwarf::UnwindTable rows_of(const llvm::dwarf::FDE& entry) {
#if LLVM_VERSION_MAJOR >= 21
  llvm::Expected<llvm::dwarf::UnwindTable> rows = llvm::dwarf::createUnwindTable(&entry);
#else
  llvm::Expected<llvm::dwarf::UnwindTable> rows = llvm::dwarf::UnwindTable::create(&entry);
#endif
  if (!rows) refuse("its unwind data cannot be read: ", llvm::toString(rows.takeError()));
  return std::move(*rows);
}

// From the CFA. Empty if the register has not been saved.
std::optional<std::int32_t> saved_offset(const UnwindRow& row, std::uint32_t dwarf_number) {
  const auto place = row.getRegisterLocations().getRegisterLocation(dwarf_number);
  if (!place || place->getLocation() == UnwindLocation::Same) return std::nullopt;
  if (*place != UnwindLocation::createAtCFAPlusOffset(place->getOffset()))
    refuse("it does not save DWARF register ", dwarf_number, " at a fixed offset from its CFA");
  return place->getOffset();
}

bool signs_return_address(const IsaTraits& isa, const UnwindRow& row) {
  const auto state = row.getRegisterLocations().getRegisterLocation(kDwarfSignState);
  return isa.isa == Isa::kA64 && state && state->getConstant() != 0;
}

}  // namespace

Reg register_of_dwarf(const IsaTraits& isa, std::uint32_t number) {
  for (std::uint32_t id = 0; id < isa.register_names.size(); ++id) {
    if (isa.dwarf.of_general(Reg(id)) == number) return Reg(id);
  }
  return {};
}

FunctionFrames::FunctionFrames(const IsaTraits& isa, const llvm::dwarf::FDE& entry)
    : isa_(isa),
      size_bytes_(static_cast<std::uint32_t>(entry.getAddressRange())),
      rows_(rows_of(entry)) {}

FrameLayout FunctionFrames::at_call(Address return_address) const {
  // A row that starts at the return address is for after the call.
  const auto after =
      std::ranges::lower_bound(rows_, return_address.bits(), {}, &UnwindRow::getAddress);
  if (after == rows_.begin()) refuse("its unwind data has no row for a call");
  const UnwindRow& row = *std::prev(after);

  const UnwindLocation& cfa = row.getCFAValue();
  if (cfa.getLocation() != UnwindLocation::RegPlusOffset)
    refuse("its size is not fixed, as with scalable vectors, and it has no frame pointer");
  if (signs_return_address(isa_, row)) refuse("it signs its return address");
  FrameLayout frame{.cfa_register = register_of_dwarf(isa_, cfa.getRegister()),
                    .cfa_offset = cfa.getOffset(),
                    .return_pc_offset = saved_offset(row, isa_.dwarf.return_address)};

  for (std::uint32_t id = 0; id < isa_.register_count; ++id) {
    if (Reg(id) == isa_.sp || Reg(id) == isa_.link) continue;
    if (const auto offset = saved_offset(row, isa_.dwarf.of_general(Reg(id))))
      frame.spills.push_back({static_cast<std::uint8_t>(id), false, *offset});
  }
  for (std::uint32_t id = 0; id < isa_.vector_register_count; ++id) {
    if (const auto offset = saved_offset(row, isa_.dwarf.first_vector + id))
      frame.spills.push_back({static_cast<std::uint8_t>(id), true, *offset});
  }
  return frame;
}

UnwindFrames::UnwindFrames(const IsaTraits& isa, std::string_view section, Address address)
    : isa_(isa),
      section_(isa.isa == Isa::kX64 ? llvm::Triple::x86_64 : llvm::Triple::aarch64, /*IsEH=*/true,
               address.bits()) {
  const llvm::DWARFDataExtractor bytes(section, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  if (llvm::Error error = section_.parse(bytes))
    refuse("the object's unwind data cannot be read: ", llvm::toString(std::move(error)));
  for (const llvm::dwarf::FrameEntry& entry : section_) {
    if (const auto* function = llvm::dyn_cast<llvm::dwarf::FDE>(&entry))
      entries_.emplace(Address(function->getInitialLocation()), function);
  }
}

FunctionFrames UnwindFrames::of_function(Address start) const {
  const auto found = entries_.find(start);
  if (found == entries_.end()) refuse("it has no unwind data; keep its uwtable attribute");
  return {isa_, *found->second};
}

}  // namespace weir::detail
