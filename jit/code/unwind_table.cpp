// A common entry (CIE) of the section gives the state at a function's first instruction. Each range
// has an entry (FDE) that gives the rest: its own rows, or else its frame from the end of
// its prologue.
#include "jit/code/unwind_table.h"

#include <unwind.h>

#include <algorithm>

#include "jit/code/call_frame_program.h"
#include "jit/code/unwind_rows.h"
#include "weir/detail/frame_record.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {
namespace {

constexpr std::uint8_t kAbsolutePointer = 0x00;

constexpr const DwarfNumbers& kDwarf = kHostTraits.dwarf;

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
  CallFrameProgram(out, kHostTraits).define_entry();
  end_entry(out, content);
}

bool can_unwind(const CodeRange& range) { return range.frame && range.begin < range.end; }

class SectionWriter {
 public:
  explicit SectionWriter(Address start) : start_(start) {
    write_common_entry(out_, false);
    with_personality_ = out_.size();
    write_common_entry(out_, true);
  }

  void add_frame(const CodeRange& range) {
    const std::uint32_t content =
        begin_range_entry(range, start_ + range.begin, start_ + range.end);
    CallFrameProgram program(out_, kHostTraits);
    program.advance(std::max(range.body, range.begin) - range.begin);
    program.define_frame(*range.frame);
    end_entry(out_, content);
  }

  // The entry lies one byte early, as its rows do. But if unknown code comes just before a
  // function, that byte may be the end of a call, and stays undescribed.
  void add_rows(const CodeRange& range, bool follows_unknown_code) {
    const UnwindRows& rows = range.unwind;
    const std::uint32_t early_bytes = rows.is_entry && follows_unknown_code ? 0 : 1;
    const std::uint32_t content =
        begin_range_entry(range, start_ + range.begin - early_bytes, start_ + (range.end - 1));
    if (rows.is_entry) CallFrameProgram(out_, kHostTraits).advance(early_bytes);
    out_.put_bytes(rows.program.data(), rows.program.size());
    end_entry(out_, content);
  }

  std::vector<std::uint8_t> finish() {
    out_.put(std::uint32_t{0});
    return out_.bytes();
  }

 private:
  std::uint32_t begin_range_entry(const CodeRange& range, Address begin, Address end) {
    const std::optional<Mem>& record_link = range.frame->record_link;
    const std::uint32_t content = begin_entry(out_);
    out_.put(content - (record_link ? with_personality_ : 0));
    out_.put(begin);
    out_.put(std::uint64_t{end - begin});
    if (record_link) {
      out_.put_unsigned(sizeof(Address));
      out_.put(Address::of(&*record_link));
    }
    return content;
  }

  Address start_;
  ByteWriter out_;
  std::uint32_t with_personality_ = 0;
};

std::vector<std::uint8_t> section_for(Address start, const CodeInfo& info, bool is_padded) {
  if (std::ranges::none_of(info.ranges, can_unwind)) return {};
  // Rows and plain frames do not mix: they put the CFA of a thunk in different places.
  const bool has_rows = std::ranges::all_of(info.ranges, [](const CodeRange& range) {
    return !can_unwind(range) || has_unwind_rows(range);
  });
  SectionWriter section(start);
  std::optional<std::uint32_t> known_end;
  if (is_padded) known_end = 0;
  for (const CodeRange& range : info.ranges) {
    if (!can_unwind(range)) continue;
    has_rows ? section.add_rows(range, known_end != range.begin) : section.add_frame(range);
    known_end = range.end;
  }
  return section.finish();
}

}  // namespace

UnwindTable::UnwindTable(Address start, const CodeInfo& info, bool is_padded)
    : bytes_(section_for(start, info, is_padded)), registration_(bytes_) {}

}  // namespace weir::detail
