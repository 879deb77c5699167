#include "src/code/thread_words.h"

#include <algorithm>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

bool knows_thread(const PackedMap& map) {
  return map.thread_register != PackedMap::kNoRegister || !map.thread_copies().empty();
}

}  // namespace

std::optional<std::string> move_frames(const CodeRegistry& registry, Frames frames, Thread from,
                                       ThreadBlock& to) {
  SiteFinder finder(registry, frames.redirects);
  const PackedRange* unmovable = nullptr;
  const EntryRecord* const stuck =
      for_each_frame(finder, frames.newest, [&](const FramePlace& place, const CodeSite& site) {
        if (!knows_thread(*site.map) && *place.pc != redirected_pc()) unmovable = site.range;
      });
  if (stuck != nullptr) return concat("a walk ", finder.explain_missing_exit(*stuck));
  if (unmovable != nullptr) {
    return concat("'", unmovable->name(),
                  "' does not say where it keeps the Thread: give a CompilerEmitter "
                  "may_change_threads, an assembler a callee-saved thread register or "
                  "Safepoint::thread_copies, and an LLVM function's thread parameter the attribute "
                  "\"weir-movable-thread\"");
  }

  // A function that never loaded its thread register still has its caller's value there.
  const Thread moved(Address::of(&to));
  const auto change = [&](std::uint64_t* word) {
    if (*word == from.address().bits()) *word = moved.address().bits();
  };
  std::ignore =
      for_each_frame(finder, frames.newest, [&](const FramePlace& place, const CodeSite& site) {
        if (site.map->thread_register != PackedMap::kNoRegister)
          change(place.registers[site.map->thread_register]);
        for (const PackedLocation copy : site.map->thread_copies()) change(word_of(place, copy));
      });
  for (FrameRecord* record = frames.newest; record != nullptr; record = record->previous) {
    if (is_entry_record(record)) {
      static_cast<EntryRecord*>(record)->move_to(to.frame_link);
    } else {
      record->tail().thread = moved;
    }
  }
  return std::nullopt;
}

}  // namespace weir::detail
