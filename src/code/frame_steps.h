// The steps that every stack walk takes. A stack's records alternate with runs of frames:
//
//   C++ | entry record | mapped frame | mapped frame | exit record | C++ | entry record | ...
//
// Each run of emitted frames is walked from its exit record up to its entry record. C++ frames are
// skipped: they keep their references in handles.
#pragma once

#include <bit>
#include <string>

#include "src/code/code_registry.h"
#include "src/code/redirects.h"
#include "weir/detail/enter.h"
#include "weir/detail/frame_place.h"

extern "C" [[gnu::visibility("hidden")]] const char weir_enter_return[];
extern "C" [[gnu::visibility("hidden")]] const char weir_enter_wide_return[];
extern "C" [[gnu::visibility("hidden")]] const char weir_redirected[];

namespace weir::detail {

// For messages.
inline constexpr const char* kFramesLeftBehind =
    "longjmp left emitted frames and no UnwindMark::unwind followed, or the thread switched stacks "
    "without weir::switch_to";

// The emitted frames of one stack.
struct Frames {
  FrameRecord* newest;  // may be null
  const Redirects& redirects;
};

// A record that a longjmp has left behind lies in dead stack, and Weir has a better message for
// that than AddressSanitizer.
[[gnu::no_sanitize_address]] inline Address read_from_record(const Address& field) {
  return Address(*reinterpret_cast<const std::uint64_t*>(&field));
}
inline bool is_entry_record(const FrameRecord* record) {
  return record != nullptr && !read_from_record(record->pc);
}
inline bool is_in_entry_trampoline(Address pc) {
  return pc == Address::of(weir_enter_return) || pc == Address::of(weir_enter_wide_return);
}
inline Address redirected_pc() { return Address::of(weir_redirected); }

// The record that follows a run's own two, or null.
inline FrameRecord* record_after(const FrameRecord& exit) {
  return is_entry_record(exit.previous) ? exit.previous->previous : exit.previous;
}

// The C API's weir_call_runtime makes an exit record too. Its caller has no call site that lowers
// sp, so the record's tail lies this far below the frame, as no thunk's does.
inline constexpr std::uint64_t kPlainCallGapBytes = kHostIsa == Isa::kX64 ? 40 : 48;
inline bool is_from_plain_call(FrameRecord& exit) {
  return exit.sp - Address::of(&exit.tail().result) == kPlainCallGapBytes;
}

FramePlace newest_of_run(FrameRecord& exit);

inline std::uint64_t* word_of(const FramePlace& place, PackedLocation location) {
  if (location.is_from_sp()) return (place.sp + location.stack_offset()).as<std::uint64_t>();
  std::uint64_t* const reg = place.registers[location.reg().id()];
  if (location.is_register()) return reg;
  return (Address(*reg) + location.offset_from_reg()).as<std::uint64_t>();
}

// The caller's sp.
inline Address cfa_of(const FramePlace& place, const PackedFrame& layout) {
  const bool from_sp = Reg(layout.cfa_register) == kHostTraits.sp;
  return (from_sp ? place.sp : Address(*place.registers[layout.cfa_register])) + layout.cfa_offset;
}

// Of general registers.
inline void note_spills(FramePlace& place, const PackedFrame& layout, Address cfa) {
  const std::int32_t* offset = layout.spill_offsets();
  for (std::uint32_t rest = layout.spill_mask; rest != 0; rest &= rest - 1) {
    const auto id = static_cast<std::uint32_t>(std::countr_zero(rest));
    place.registers[id] = (cfa + *offset++).as<std::uint64_t>();
  }
}

// Goes to the caller, whose registers are where this frame spilled them, or else where they were.
inline void step(FramePlace& place, const PackedFrame& layout) {
  const Address cfa = cfa_of(place, layout);
  note_spills(place, layout, cfa);
  if constexpr (kKeptVectorCount != 0) {
    for (const PackedVectorSpill& spill : layout.vector_spills()) {
      if (kHostTraits.callee_saved_vectors.contains(Reg(spill.id)))
        place.kept_vectors[spill.id - kFirstKeptVector] = (cfa + spill.offset).as<std::uint64_t>();
    }
  }
  place.pc = (cfa + layout.return_pc_offset).as<Address>();
  place.sp = cfa;
}

[[noreturn]] void fail_to_ascend(const PackedRange& range);
// `place` has just left a frame of `range` for the entry trampoline.
void check_end_of_run(const FramePlace& place, const PackedRange& range);

// A step from a mapped frame, which aborts if its layout is wrong. False if that ends the run.
[[nodiscard]] inline bool step_in_run(FramePlace& place, const PackedRange& range) {
  const Address sp = place.sp;
  step(place, *range.frame.get());
  if (place.sp <= sp) fail_to_ascend(range);
  if (!is_in_entry_trampoline(*place.pc)) return true;
  check_end_of_run(place, range);
  return false;
}

// Finds what frames stand at. Code is neither attached nor unloaded for as long as it lives.
class SiteFinder {
 public:
  SiteFinder(const CodeRegistry& registry, const Redirects& redirects)
      : code(registry), redirects_(redirects) {}

  // Aborts if there is no stack map. `callee` is the frame that would return there, if any.
  CodeSite site_of(const FramePlace& place, const PackedRange* callee) {
    if (*place.pc == redirected_pc()) [[unlikely]]
      return redirected_site(place);
    const CodeSite& site = code.find_call(*place.pc);
    if (site.map == nullptr) fail_without_map(place, site, callee);
    return site;
  }
  // Says why a walk cannot begin at an entry record.
  std::string explain_missing_exit(const EntryRecord& entry);

  CodeRegistry::Reader code;

 private:
  CodeSite redirected_site(const FramePlace& place) const;
  [[noreturn]] static void fail_without_map(const FramePlace& place, const CodeSite& site,
                                            const PackedRange* callee);

  const Redirects& redirects_;
};

// Calls `visit(const FramePlace&, const CodeSite&)` for each frame, from the newest. Gives the
// entry record at which it had to stop for lack of an exit record, or null.
template <class Visit>
[[nodiscard]] const EntryRecord* for_each_frame(SiteFinder& finder, FrameRecord* newest,
                                                Visit&& visit) {
  for (FrameRecord* record = newest; record != nullptr; record = record_after(*record)) {
    if (is_entry_record(record)) return static_cast<const EntryRecord*>(record);
    FramePlace place = newest_of_run(*record);
    const PackedRange* range = nullptr;
    do {
      const CodeSite site = finder.site_of(place, range);
      range = site.range;
      visit(place, site);
    } while (range->is_mapped() && step_in_run(place, *range));
  }
  return nullptr;
}

}  // namespace weir::detail
