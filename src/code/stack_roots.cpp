#include "src/code/stack_roots.h"

#include <algorithm>
#include <array>

#include "weir/detail/message.h"

namespace weir::detail {
namespace {

// A register that a frame leaves alone may be listed by that frame and by its callers.
class VisitedRegisters {
 public:
  // True the first time for a register's word, and always for a word of the stack.
  bool begin_visit(PackedLocation location, const std::uint64_t* word) {
    if (!location.is_register()) return true;
    if (is_visited(location)) return false;
    mask_ |= 1U << location.reg().id();
    originals_[location.reg().id()] = *word;
    return true;
  }
  // What a location held before the walk, if this frame has not visited it yet.
  std::uint64_t original(PackedLocation location, const std::uint64_t* word) const {
    return is_visited(location) ? originals_[location.reg().id()] : *word;
  }
  // The caller's values of these are in other words.
  void forget(std::uint32_t spill_mask) { mask_ &= ~spill_mask; }

 private:
  bool is_visited(PackedLocation location) const {
    return location.is_register() && (mask_ >> location.reg().id() & 1) != 0;
  }

  std::uint32_t mask_ = 0;
  std::array<std::uint64_t, kHostTraits.register_count> originals_{};
};

[[noreturn]] void fail_with_dead_owner(const PackedRange& range) {
  fatal("'", range.name(),
        "' is running, but its code object has been found dead: the code was "
        "entered by its address while the object was unreachable; hold the object, or call "
        "keep_alive on it when it comes from a weak table");
}

void for_each_location(const PackedMap& map, const auto& visit) {
  std::ranges::for_each(map.refs(), visit);
  std::ranges::for_each(map.values(), visit);
  std::ranges::for_each(map.derived(), visit, &PackedDerived::pointer);
}

// Only the newest frame of a run has all its registers: a function keeps just the callee-saved.
void check_kept_by_callee(const CodeSite& site, const PackedRange& callee) {
  const auto check = [&](PackedLocation location) {
    if (!location.is_register() || kHostTraits.callee_saved.contains(location.reg())) return;
    fatal("'", site.range->name(), "' lists register ", location.reg().id(),
          " as live across its call of '", callee.name(), "', but it is not callee-saved");
  };
  for_each_location(*site.map, check);
  std::ranges::for_each(site.map->data(), check);
}

// `callee` lists the word at its caller's sp + `offset`, and `caller` lends `room_bytes` there.
void check_passed(const PackedRange& callee, std::int32_t offset, std::int64_t room_bytes) {
  if (offset + 8 <= room_bytes) return;
  fatal("'", callee.name(), "' lists its incoming argument at offset ", offset,
        " as live, but its caller passed no such argument");
}

// A word that two frames listed would be moved twice.
void check_left_to_callee(const PackedRange& callee, std::int32_t offset, const CodeSite& caller) {
  const PackedFrame& layout = *caller.range->frame.get();
  if (Reg(layout.cfa_register) == kHostTraits.sp) {
    check_passed(callee, offset, layout.cfa_offset + layout.lowest_saved_offset);
  }
  for_each_location(*caller.map, [&](PackedLocation location) {
    if (!location.is_from_sp() || location.stack_offset() != offset) return;
    fatal("'", callee.name(), "' lists its incoming argument at offset ", offset,
          " as live, and so does its caller '", caller.range->name(), "': only one of them may");
  });
}

class StackWalker {
 public:
  StackWalker(const CodeRegistry& registry, Frames frames, CodeOwners owners,
              FunctionRef<void(Slot)> visit, FunctionRef<void(Span)> visit_locals)
      : visit_(visit),
        visit_locals_(visit_locals),
        finder_(registry, frames.redirects),
        owners_(owners) {}

  void walk(FrameRecord* newest) {
    const EntryRecord* const stuck = for_each_frame(
        finder_, newest,
        [this](const FramePlace& place, const CodeSite& site) { visit(place, site); });
    if (stuck != nullptr) fatal("a collection ", finder_.explain_missing_exit(*stuck));
  }

 private:
  void visit(const FramePlace& place, const CodeSite& site) {
    if (place.is_newest_of_run()) {
      visited_.forget(~0U);
    } else {
      check_kept_by_callee(site, *callee_);
    }
    if (site.range->is_mapped() && site.range->frame.get()->has_incoming) {
      check_incoming(place.sp, site, place.exit->previous);
    }
    for (const PackedLocation ref : site.map->refs())
      visit_root(place, *site.map, ref, SlotKind::kRaw);
    for (const PackedLocation value : site.map->values())
      visit_root(place, *site.map, value, SlotKind::kValue);
    if (site.owner != nullptr && site.owner != last_owner_ && owners_ == CodeOwners::kShown)
      visit_owner(site);
    if (!site.range->is_mapped()) return check_unmapped(place, *site.range);

    const PackedFrame& layout = *site.range->frame.get();
    const Span locals{place.sp, cfa_of(place, layout) + layout.lowest_saved_offset};
    if (locals.begin <= locals.end) visit_locals_(locals);
    visited_.forget(layout.spill_mask);
    callee_ = site.range;
  }

  // The incoming arguments that a frame lists lie in its caller's. A caller that cannot be walked
  // is left for the walk to report.
  void check_incoming(Address sp, const CodeSite& site, const FrameRecord* next) {
    const PackedFrame& layout = *site.range->frame.get();
    const Address cfa = sp + layout.cfa_offset;
    const Address pc = *(cfa + layout.return_pc_offset).as<Address>();
    const bool is_entered = is_in_entry_trampoline(pc);
    if (is_entered && !(is_entry_record(next) && next->sp == cfa)) return;
    const CodeSite caller = is_entered ? CodeSite{} : finder_.code.find_call(pc);

    for_each_location(*site.map, [&](PackedLocation location) {
      if (!location.is_from_sp() || location.stack_offset() < layout.cfa_offset) return;
      const std::int32_t offset = location.stack_offset() - layout.cfa_offset;
      if (is_entered) {
        const bool is_wide = pc == Address::of(weir_enter_wide_return);
        check_passed(*site.range, offset,
                     is_wide ? static_cast<const WideEntryRecord*>(next)->stack_argument_bytes : 0);
      } else if (caller.map != nullptr && caller.range->is_mapped()) {
        check_left_to_callee(*site.range, offset, caller);
      }
    });
  }

  // Many frames may share an owner, so each shows a copy. The weak sweep updates the original.
  void visit_owner(const CodeSite& site) {
    last_owner_ = site.owner;
    Ref copy = site.owner->object;
    if (!copy && site.owner->holder->holds(site.start)) fail_with_dead_owner(*site.range);
    visit_({Address::of(&copy), SlotKind::kRaw});
  }

  // A move keeps the tag of a base, so the difference of its two words is the distance moved.
  void visit_root(const FramePlace& place, const PackedMap& map, PackedLocation root,
                  SlotKind kind) {
    std::uint64_t* const word = word_of(place, root);
    const std::uint64_t before = visited_.original(root, word);
    if (visited_.begin_visit(root, word)) visit_({Address::of(word), kind});
    const std::uint64_t distance = *word - before;
    if (distance == 0) return;
    for (const PackedDerived& derived : map.derived()) {
      std::uint64_t* const pointer = word_of(place, derived.pointer);
      if (derived.base == root && visited_.begin_visit(derived.pointer, pointer))
        *pointer += distance;
    }
  }

  // The walk stops at unmapped code, so no mapped frame may lie between it and the next record.
  void check_unmapped(FramePlace place, const PackedRange& range) {
    const FrameRecord* const next = place.exit->previous;
    const PackedRange* skipped = nullptr;
    if (range.frame) {
      step(place, *range.frame.get());
      if (is_in_entry_trampoline(*place.pc)) return;
      skipped = finder_.code.find_call(*place.pc).range;
    }
    if ((skipped == nullptr || !skipped->is_mapped()) && is_entry_record(next)) {
      skipped = finder_.code.find_range(static_cast<const EntryRecord*>(next)->function());
    }
    if (skipped != nullptr && skipped->is_mapped()) {
      fatal("'", range.name(), "' collects and has no mapped frame, so the references of '",
            skipped->name(), "' cannot be found: call it with call_runtime()");
    }
  }

  FunctionRef<void(Slot)> visit_;
  FunctionRef<void(Span)> visit_locals_;
  SiteFinder finder_;
  CodeOwners owners_;
  VisitedRegisters visited_;
  const PackedRange* callee_ = nullptr;
  const CodeOwner* last_owner_ = nullptr;
};

}  // namespace

void for_each_stack_root(const CodeRegistry& registry, Frames frames, CodeOwners owners,
                         FunctionRef<void(Slot)> visit) {
  if (frames.newest == nullptr) return;
  StackWalker(registry, frames, owners, visit, [](Span) {}).walk(frames.newest);
}

void for_each_mapped_frame(const CodeRegistry& registry, Frames frames,
                           FunctionRef<void(Span)> visit) {
  if (frames.newest == nullptr) return;
  StackWalker(registry, frames, CodeOwners::kLeftOut, [](Slot) {}, visit).walk(frames.newest);
}

}  // namespace weir::detail
