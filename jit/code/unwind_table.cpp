// A common entry (CIE) of the section gives the state at a function's first instruction. Each range
// has an entry (FDE) that gives the rest: its own rows, or else its frame from the end of
// its prologue.
#include "jit/code/unwind_table.h"

#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "jit/code/call_frame_program.h"
#include "jit/code/unwind_rows.h"
#include "weir/detail/frame_record.h"
#include "weir/detail/isa_traits.h"

namespace weir::detail {
namespace {

constexpr std::uint8_t kAbsolutePointer = 0x00;
// In a common entry: after its length, its mark and its version.
constexpr std::uint32_t kAugmentationOffset = 9;
// Its length, the distance to its common entry, its first address, and how many bytes it covers.
constexpr std::uint32_t kRangeEntryHeadBytes = 24;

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
// that an exception leaves the frame. Its data pointer holds FrameLayout::record_link: the register
// in the upper half, and the displacement in the lower.
_Unwind_Reason_Code unlink_exit_record(int /*version*/, _Unwind_Action actions,
                                       _Unwind_Exception_Class /*kind*/,
                                       _Unwind_Exception* /*exception*/, _Unwind_Context* context) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    const std::uint64_t data = Address::of(_Unwind_GetLanguageSpecificData(context)).bits();
    const Mem link{Reg(static_cast<std::uint32_t>(data >> 32)), static_cast<std::int32_t>(data)};
    const Address base(_Unwind_GetGR(context, static_cast<int>(kDwarf.of_general(link.base))));
    const Address thread =
        link.base == kHostTraits.fp ? base.as<ExitTail>()->thread.address() : base;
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
  out.put_signed(CallFrameProgram::kDataAlignment);
  out.put_byte(kDwarf.return_address);
  if (has_personality) {
    out.put_unsigned(2 + sizeof(Address));  // z: the size of the next two items
    out.put_byte(kAbsolutePointer);         // P: the routine
    out.put(Address::of(&unlink_exit_record));
    out.put_byte(kAbsolutePointer);  // L: how an FDE points to its data
  }
  CallFrameProgram(out, kHostTraits).define_entry();
  while (4 + out.size() - content < UnwindTable::kCommonEntryBytes) out.put_byte(0);  // no-ops
  end_entry(out, content);
}

bool can_unwind(const CodeRange& range) { return range.frame && range.begin < range.end; }

class SectionWriter {
 public:
  explicit SectionWriter(Address start) : start_(start) {}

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
    const std::uint32_t end = rows.has_last_byte ? range.end : range.end - 1;
    const std::uint32_t content =
        begin_range_entry(range, start_ + range.begin - early_bytes, start_ + end);
    if (rows.is_entry) CallFrameProgram(out_, kHostTraits).advance(early_bytes);
    out_.put_bytes(rows.program.data(), rows.program.size());
    end_entry(out_, content);
  }

  std::unique_ptr<std::uint8_t[]> finish() {
    auto section = std::make_unique<std::uint8_t[]>(out_.size() + 4);  // it ends with a length of 0
    std::ranges::copy(out_.view(), section.get());
    return section;
  }

 private:
  std::uint32_t begin_range_entry(const CodeRange& range, Address begin, Address end) {
    const std::optional<Mem>& record_link = range.frame->record_link;
    std::optional<std::uint32_t>& common_entry = record_link ? with_personality_ : plain_;
    if (!common_entry) {
      common_entry = out_.size();
      write_common_entry(out_, record_link.has_value());
    }
    const std::uint32_t content = begin_entry(out_);
    out_.put(content - *common_entry);
    out_.put(begin);
    out_.put(std::uint64_t{end - begin});
    if (record_link) {
      out_.put_unsigned(sizeof(Address));
      out_.put(std::uint64_t{record_link->base.id()} << 32 |
               static_cast<std::uint32_t>(record_link->displacement));
    }
    return content;
  }

  Address start_;
  ByteWriter out_;
  // Where the two common entries are, once one is needed.
  std::optional<std::uint32_t> plain_;
  std::optional<std::uint32_t> with_personality_;
};

std::unique_ptr<std::uint8_t[]> section_for(Address start, const CodeInfo& info, bool is_padded) {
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
    known_end = range.unwind.has_last_byte ? std::nullopt : std::optional(range.end);
  }
  return section.finish();
}

}  // namespace

UnwindTable::UnwindTable(Address start, const CodeInfo& info, bool is_padded)
    : section_(section_for(start, info, is_padded)) {}

bool UnwindTable::covers_all_of(const CodeInfo& info) {
  std::uint32_t covered = 0;
  for (const CodeRange& range : info.ranges) {
    if (range.frame && range.begin == covered) covered = range.end;
  }
  return covered == info.size_bytes;
}

std::uint32_t UnwindTable::word_at(const std::uint8_t* place) {
  std::uint32_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

void UnwindTable::put_common_entry(ByteWriter& out) { write_common_entry(out, false); }

// A debugger runs no personality routine, so an entry's data for that becomes no-ops.
void UnwindTable::put_range_entries(ByteWriter& out) const {
  if (!section_) return;
  for_each_range_entry([&](const std::uint8_t* entry) {
    const std::uint32_t offset = out.size();
    out.put_bytes(entry, 4 + word_at(entry));
    const std::uint8_t* const common_entry = entry + 4 - word_at(entry + 4);
    if (common_entry[kAugmentationOffset] == 'z')
      out.overwrite(offset + kRangeEntryHeadBytes, std::array<std::uint8_t, 1 + sizeof(Address)>{});
  });
}

void UnwindTable::point_to_common_entry(std::span<std::uint8_t> section) {
  for (std::uint32_t entry = 4 + word_at(section.data()); entry < section.size();
       entry += 4 + word_at(&section[entry])) {
    const std::uint32_t distance = entry + 4;
    std::memcpy(&section[entry + 4], &distance, sizeof distance);
  }
}

void UnwindTable::void_entries() {
  for_each_range_entry([](std::uint8_t* entry) {
    // The lower half, which is all of it, and is aligned.
    std::uint32_t& covered_bytes =
        *Address::of(entry + kRangeEntryHeadBytes - 8).as<std::uint32_t>();
    std::atomic_ref(covered_bytes).store(0, std::memory_order_relaxed);
  });
}

}  // namespace weir::detail
