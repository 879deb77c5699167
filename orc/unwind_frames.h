// Reads frames from .eh_frame. A stack map's own frame size would not do: it leaves out pushed
// arguments, and says nothing of saved registers.
#pragma once

#include <llvm/DebugInfo/DWARF/DWARFDebugFrame.h>

#include <cstdint>
#include <map>
#include <string_view>

#include "weir/code_info.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {

// Not valid unless the number is a general register's, or sp's.
Reg register_of_dwarf(const IsaTraits& isa, std::uint32_t number);

// The unwind rows of one function. Each of these throws an Error that says what is wrong, but not
// where.
class FunctionFrames {
 public:
  FunctionFrames(const IsaTraits& isa, const llvm::dwarf::FDE& entry);

  std::uint32_t size_bytes() const { return size_bytes_; }
  // The frame during the call that returns there.
  FrameLayout at_call(Address return_address) const;

 private:
  const IsaTraits& isa_;
  std::uint32_t size_bytes_;
  llvm::dwarf::UnwindTable rows_;
};

class UnwindFrames {
 public:
  // `section` is linked for `address`, and must outlive this.
  UnwindFrames(const IsaTraits& isa, std::string_view section, Address address);

  FunctionFrames of_function(Address start) const;

 private:
  const IsaTraits& isa_;
  llvm::DWARFDebugFrame section_;
  std::map<Address, const llvm::dwarf::FDE*> entries_;
};

}  // namespace weir::detail
