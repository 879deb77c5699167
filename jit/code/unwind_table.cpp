// A common entry (CIE) of the section gives the state at a function's first instruction. Each range
// has an entry (FDE) that gives the state from the end of its prologue.
#include "jit/code/unwind_table.h"

#include <unwind.h>

#include <algorithm>

#include "jit/code/byte_writer.h"
#include "jit/code/loader_lock.h"
#include "weir/detail/frame_record.h"
#include "weir/detail/isa_traits.h"

// libgcc's. Each takes a whole section that ends with a zero length. __register_frame would
// allocate the record itself, and crash if malloc failed.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void __register_frame_info(const void* section, void* record);
extern "C" void* __deregister_frame_info(const void* section);
// NOLINTEND(bugprone-reserved-identifier)

namespace weir::detail {
namespace {

// DWARF's call frame instructions. A zero byte does nothing, and serves as padding.
constexpr std::uint8_t kCfaAdvanceLoc4 = 0x04;
constexpr std::uint8_t kCfaDefCfa = 0x0c;
constexpr std::uint8_t kCfaOffsetExtendedSigned = 0x11;

constexpr std::uint8_t kAbsolutePointer = 0x00;

constexpr const DwarfNumbers& kDwarf = kHostTraits.dwarf;

void define_cfa(ByteWriter& out, std::uint32_t dwarf_register, std::int32_t offset) {
  out.put_byte(kCfaDefCfa);
  out.put_unsigned(dwarf_register);
  out.put_unsigned(static_cast<std::uint32_t>(offset));
}

void define_saved(ByteWriter& out, std::uint32_t dwarf_register, std::int32_t offset_from_cfa) {
  out.put_byte(kCfaOffsetExtendedSigned);
  out.put_unsigned(dwarf_register);
  out.put_signed(offset_from_cfa);
}

// An entry starts with the length of the rest.
std::uint32_t begin_entry(ByteWriter& out) {
  out.put(std::uint32_t{0});
  return out.size();
}

void end_entry(ByteWriter& out, std::uint32_t content) {
  out.align();
  out.overwrite(content - 4, out.size() - content);
}

// The personality routine of a frame with an exit record, which is the thread's newest by the time
// that an exception leaves the frame. Its data is the frame's FrameLayout::record_link.
_Unwind_Reason_Code unlink_exit_record(int /*version*/, _Unwind_Action actions,
                                       _Unwind_Exception_Class /*kind*/,
                                       _Unwind_Exception* /*exception*/, _Unwind_Context* context) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    const Mem& link = *static_cast<const Mem*>(_Unwind_GetLanguageSpecificData(context));
    const Address thread(_Unwind_GetGR(context, static_cast<int>(kDwarf.of_general(link.base))));
    FrameRecord*& newest = *(thread + link.displacement).as<FrameRecord*>();
    newest = newest->previous;
  }
  return _URC_CONTINUE_UNWIND;
}

void write_common_entry(ByteWriter& out, bool has_personality) {
  const std::uint32_t content = begin_entry(out);
  out.put(std::uint32_t{0});  // marks a CIE
  out.put_byte(1);            // version
  out.put_string(has_personality ? "zPL" : "");
  out.put_unsigned(1);  // code offsets are in bytes
  out.put_signed(1);    // and so are stack offsets
  out.put_byte(kDwarf.return_address);
  if (has_personality) {
    out.put_unsigned(2 + sizeof(Address));  // z: the size of the next two items
    out.put_byte(kAbsolutePointer);         // P: the routine
    out.put(Address::of(&unlink_exit_record));
    out.put_byte(kAbsolutePointer);  // L: how an FDE points to its data
  }
  constexpr std::int32_t kPushedBytes = kHostTraits.pushed_return_bytes();
  define_cfa(out, kDwarf.of_general(kHostTraits.sp), kPushedBytes);
  if (kPushedBytes != 0) define_saved(out, kDwarf.return_address, -kPushedBytes);
  end_entry(out, content);
}

void write_range_entry(ByteWriter& out, std::uint32_t common_entry, Address start,
                       const CodeRange& range) {
  const FrameLayout& frame = *range.frame;
  const std::uint32_t content = begin_entry(out);
  out.put(content - common_entry);
  out.put(start + range.begin);
  out.put(std::uint64_t{range.end - range.begin});
  if (frame.record_link) {
    out.put_unsigned(sizeof(Address));
    out.put(Address::of(&*frame.record_link));
  }

  out.put_byte(kCfaAdvanceLoc4);
  out.put(std::max(range.body, range.begin) - range.begin);
  define_cfa(out, kDwarf.of_general(frame.cfa_register), frame.cfa_offset);
  if (frame.return_pc_offset) define_saved(out, kDwarf.return_address, *frame.return_pc_offset);
  for (const FrameLayout::Spill& spill : frame.spills) {
    define_saved(out,
                 spill.is_fp ? kDwarf.first_vector + spill.reg : kDwarf.of_general(Reg(spill.reg)),
                 spill.offset);
  }
  end_entry(out, content);
}

bool can_unwind(const CodeRange& range) { return range.frame && range.begin < range.end; }

}  // namespace

UnwindTable::UnwindTable(Address start, const CodeInfo& info) {
  if (std::ranges::none_of(info.ranges, can_unwind)) return;
  ByteWriter out;
  write_common_entry(out, false);
  const std::uint32_t with_personality = out.size();
  write_common_entry(out, true);
  for (const CodeRange& range : info.ranges) {
    if (!can_unwind(range)) continue;
    write_range_entry(out, range.frame->record_link ? with_personality : 0, start, range);
  }
  out.put(std::uint32_t{0});
  bytes_ = out.bytes();
  const auto lock = lock_loader();
  __register_frame_info(bytes_.data(), libgcc_record_.data());
}

UnwindTable::~UnwindTable() {
  if (bytes_.empty()) return;
  const auto lock = lock_loader();
  __deregister_frame_info(bytes_.data());
}

}  // namespace weir::detail
