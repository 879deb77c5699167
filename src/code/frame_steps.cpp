#include "src/code/frame_steps.h"

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// An exit record lies a little below its frame, and well within this.
constexpr std::uint64_t kMaxExitBytes = 4096;

bool is_overwritten(FrameRecord& exit) {
  return read_from_record(exit.sp) - Address::of(&exit) > kMaxExitBytes ||
         read_from_record(exit.tail().return_pc) != read_from_record(exit.pc);
}

[[noreturn]] void fail_overwritten() {
  fatal("the record of an emitted frame has been overwritten: ", kFramesLeftBehind);
}

}  // namespace

FramePlace newest_of_run(FrameRecord& exit) {
  if (is_overwritten(exit)) fail_overwritten();
  FramePlace place{.exit = &exit, .pc = &exit.pc, .sp = exit.sp};
  std::uint64_t* next = exit.registers();
  for (std::uint64_t*& kept : place.registers) kept = next++;
  next = exit.kept_vectors();
  for (std::uint64_t*& kept : place.kept_vectors) kept = next++;
  return place;
}

void fail_to_ascend(const PackedRange& range) {
  fatal("the frame of '", range.name(),
        "' does not end above its sp, so the walk would never end: its FrameLayout is wrong, or "
        "the code changed the register that the layout starts from");
}

void check_end_of_run(const FramePlace& place, const PackedRange& range) {
  const FrameRecord* const entry = place.exit->previous;
  if (is_entry_record(entry) && entry->sp == place.sp) return;
  fatal("the frame of '", range.name(),
        "' does not end at its entry record: the code moved sp inside a function, or was entered "
        "on another heap's Mutator; or ",
        kFramesLeftBehind);
}

CodeSite SiteFinder::redirected_site(const FramePlace& place) const {
  const auto found = redirects_.find(place.sp);
  if (found == redirects_.end()) fail_overwritten();
  const Redirect& redirect = found->second;
  CodeSite site = redirect.site;
  if (redirect.needs_code()) site.owner = site.block->owner;
  return site;
}

void SiteFinder::fail_without_map(const FramePlace& place, const CodeSite& site,
                                  const PackedRange* callee) {
  const Address pc = *place.pc;
  const std::string what = concat("no stack map for return address ", hex(pc.bits()));
  if (site.start) {
    const std::string where = site.range != nullptr ? concat(" in '", site.range->name(), "'") : "";
    fatal(what, where, " (offset ", pc - site.start,
          "): emit calls of a function that may collect with call(), not with call_leaf(), "
          "call_runtime() or a plain call instruction");
  }
  if (callee == nullptr) fatal(what, ": the code was not attached to this heap, or was unloaded");
  fatal(what, ", the caller of '", callee->name(),
        "': the function was entered without Mutator::call, or its caller is not attached to this "
        "heap; or ",
        kFramesLeftBehind);
}

// An overwritten record may look like an entry record.
std::string SiteFinder::explain_missing_exit(const EntryRecord& entry) {
  const PackedRange* const range = code.find_range(entry.function());
  return concat("under ",
                range != nullptr ? concat("'", range->name(), "'") : hex(entry.function().bits()),
                " found no exit record: emitted code used call_leaf() or a plain call for "
                "something that collects, parks or walks the stack; use call_runtime()",
                range != nullptr ? "" : concat("; or ", kFramesLeftBehind));
}

}  // namespace weir::detail
