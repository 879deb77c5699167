// The locations of a record are:
//
//   convention, flags, n | n deopt operands: see object_format.h | base, derived | base, derived...
#include "orc/statepoints.h"

#include <algorithm>
#include <vector>

#include "jit/llvm/object_format.h"
#include "orc/unwind_frames.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

using Kind = StackMapSection::LocationKind;
using RecordLocation = StackMapSection::LocationAccessor;

constexpr unsigned kDeoptCountIndex = 2;
constexpr unsigned kMarkIndex = 3;
constexpr unsigned kThreadIndex = 4;
constexpr unsigned kFirstDataIndex = 5;

bool is_constant(const RecordLocation& location) {
  return location.getKind() == Kind::Constant || location.getKind() == Kind::ConstantIndex;
}

class StatepointReader {
 public:
  StatepointReader(const IsaTraits& isa, FrameLayout& frame) : isa_(isa), frame_(frame) {}

  StackMap read(const StackMapRecord& record) {
    map_.return_offset = record.getInstructionOffset();
    if (record.getID() != kNoSiteWord) map_.site_word = record.getID();
    if (const RecordLocation home = record.getLocation(kThreadIndex); !is_constant(home))
      map_.thread_copies.push_back(stack_word(home, 0));

    const unsigned first_pair =
        kMarkIndex + record.getLocation(kDeoptCountIndex).getSmallConstant();
    const unsigned end = record.getNumLocations();
    if (first_pair > end || (end - first_pair) % 2 != 0)
      refuse("its stack map does not list pairs of a base and a derived pointer");
    for (unsigned i = kFirstDataIndex; i < first_pair; ++i)
      map_.data.push_back(word(record.getLocation(i), 0));

    // All bases come first, since a word that is one must not be moved as a derived pointer too.
    for (unsigned i = first_pair; i < end; i += 2) add_base(record.getLocation(i));
    for (unsigned i = first_pair; i < end; i += 2)
      add_derived(record.getLocation(i), record.getLocation(i + 1));
    return std::move(map_);
  }

 private:
  // A vector of references is one location.
  static unsigned lane_count(const RecordLocation& location) {
    return std::max(1U, location.getSizeInBytes() / 8);
  }

  // LLVM repeats a location for each value that it holds.
  bool is_listed(const Location& location) const {
    return std::ranges::find(map_.values, location) != map_.values.end() ||
           std::ranges::find(map_.derived, location, &Derived::pointer) != map_.derived.end();
  }

  void add_base(const RecordLocation& base) {
    if (is_constant(base)) return;
    for (unsigned lane = 0; lane < lane_count(base); ++lane) {
      if (const Location place = word(base, lane); !is_listed(place)) map_.values.push_back(place);
    }
  }

  // What is derived from a constant does not move.
  void add_derived(const RecordLocation& base, const RecordLocation& pointer) {
    if (is_constant(base) || is_constant(pointer)) return;
    for (unsigned lane = 0; lane < lane_count(pointer); ++lane) {
      if (const Location place = word(pointer, lane); !is_listed(place))
        map_.derived.push_back({place, word(base, lane % lane_count(base))});
    }
  }

  Location word(const RecordLocation& location, unsigned lane) {
    if (location.getKind() == Kind::Indirect) return stack_word(location, lane);
    if (location.getKind() != Kind::Register)
      refuse("its stack map lists a constant or a local's address, where a word of it should be");
    const Reg reg = register_of_dwarf(isa_, location.getDwarfRegNum());
    if (!isa_.callee_saved.contains(reg)) {
      refuse("it keeps a live value in DWARF register ", location.getDwarfRegNum(),
             ", which is no general register that a C call preserves");
    }
    return reg;
  }

  Location stack_word(const RecordLocation& location, unsigned lane) {
    const Reg base = register_of_dwarf(isa_, location.getDwarfRegNum());
    if (base_.is_valid() && base != base_) {
      refuse("it reaches its live words from two registers, as a frame may that is over-aligned, ",
             "or is large and has a dynamic alloca");
    }
    base_ = base;
    const std::int32_t offset = location.getOffset() + 8 * static_cast<std::int32_t>(lane);
    if (base != isa_.sp) {
      frame_.locals_register = base;
    } else if (frame_.cfa_register == isa_.sp && offset >= frame_.cfa_offset) {
      frame_.incoming_bytes = std::max(frame_.incoming_bytes,
                                       static_cast<std::uint32_t>(offset + 8 - frame_.cfa_offset));
    }
    return Location::stack(offset);
  }

  const IsaTraits& isa_;
  FrameLayout& frame_;
  StackMap map_;
  Reg base_;  // of the stack words so far
};

}  // namespace

bool is_marked_statepoint(const StackMapRecord& record) {
  // That is how LLVM writes a record that does not fit the format.
  if (record.getID() == UINT64_MAX && record.getNumLocations() == 0)
    refuse("it has more live values at a call than a stack map can list");
  if (record.getNumLocations() < kFirstDataIndex) return false;
  const RecordLocation mark = record.getLocation(kMarkIndex);
  return mark.getKind() == Kind::Constant && mark.getSmallConstant() == kStatepointMark;
}

StackMap read_statepoint(const IsaTraits& isa, const StackMapRecord& record, FrameLayout& frame) {
  return StatepointReader(isa, frame).read(record);
}

}  // namespace weir::detail
