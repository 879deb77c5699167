#include "src/code/stack_roots.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "src/code/known_sites.h"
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

std::uint32_t listed_registers(const PackedMap& map) {
  std::uint32_t mask = 0;
  for_each_location(map, [&](PackedLocation location) {
    if (location.is_register()) mask |= 1U << location.reg().id();
  });
  return mask;
}

Address return_address_of(const FramePlace& place, const PackedFrame& layout) {
  return *(cfa_of(place, layout) + layout.return_pc_offset).as<Address>();
}

// The word of a root in a plain frame at `sp`. `place` may lack the spills of `callee`.
[[gnu::always_inline]] inline std::uint64_t* plain_word_of(const FramePlace& place,
                                                           const PackedFrame& callee, Address sp,
                                                           PackedLocation root) {
  if (root.is_from_sp()) return (sp + root.stack_offset()).as<std::uint64_t>();
  const std::uint32_t bit = 1U << root.reg().id();
  if ((callee.spill_mask & bit) == 0) return place.registers[root.reg().id()];
  const int index = std::popcount(callee.spill_mask & (bit - 1));
  return (sp + callee.spill_offsets()[index]).as<std::uint64_t>();
}

// Every frame is read each time. A watermark would be unsound, since a callee may write a caller's
// slot through a pointer, with no barrier. But a site is looked up and checked only once a walk.
class StackWalker {
 public:
  StackWalker(const CodeRegistry& registry, Frames frames, CodeOwners owners,
              const SlotFilter& filter, FunctionRef<void(Slot)> visit,
              std::optional<FunctionRef<void(Span)>> visit_locals)
      : filter_(filter),
        visit_(visit),
        visit_locals_(visit_locals),
        finder_(registry, frames.redirects),
        owners_(owners) {}

  FrameCounts walk(FrameRecord* newest) {
    for (FrameRecord* record = newest; record != nullptr; record = record_after(*record)) {
      if (is_entry_record(record))
        fatal("a collection ", finder_.explain_missing_exit(*static_cast<EntryRecord*>(record)));
      FramePlace place = newest_of_run(*record);
      visited_.forget(~0U);
      callee_ = nullptr;
      while (pass_known_frames(place) && pass_new_frame(place)) continue;
    }
    return counts_;
  }

 private:
  // These two visit frames and step over them. They give false at the end of the run.
  [[gnu::flatten]] bool pass_known_frames(FramePlace& place) {
    KnownSite* site = known_.find(*place.pc);
    for (; site != nullptr; site = known_.find_caller(*site, *place.pc)) {
      if (site->is_plain && !visit_locals_ && !place.is_newest_of_run())
        site = &pass_plain_frames(place, *site);
      if (site->is_newest_of_run != place.is_newest_of_run() ||
          (site->checked_return && site->checked_return != return_address_of(place, *site->frame)))
        break;
      visit_slots(place, *site->map);
      if (!leave(place, *site->range)) return false;
    }
    return true;
  }

  // The inner loop of a deep walk, for plain frames with plain callers. Gives the site at which it
  // stops, unvisited. A frame's spills are entered in `place` only if its caller does not spill the
  // same registers again.
  [[gnu::noinline, gnu::flatten]] KnownSite& pass_plain_frames(FramePlace& place,
                                                               KnownSite& first) {
    KnownSite* site = &first;
    const KnownSite* passed = nullptr;
    const PackedFrame* callee = callee_->frame.get();  // whose CFA is `sp`
    Address sp = place.sp;
    std::uint32_t spilled = 0;
    std::uint64_t count = 0;

    const SlotFilter filter = filter_;
    for (;; ++count) {
      const PackedFrame& layout = *site->frame;
      const Address cfa = sp + layout.cfa_offset;
      KnownSite* const caller =
          known_.find_caller(*site, *(cfa + layout.return_pc_offset).as<Address>());
      if (caller == nullptr || !caller->is_plain) break;

      bool may_pass = false;
      for (const PackedLocation root : site->roots)
        may_pass |= filter.may_pass(*plain_word_of(place, *callee, sp, root));
      if (may_pass) [[unlikely]] {
        if (!try_visit_plain(place, *callee, sp, *site)) break;
      }

      if ((callee->spill_mask & ~layout.spill_mask) != 0) note_spills(place, *callee, sp);
      spilled |= layout.spill_mask;
      callee = &layout;
      sp = cfa;
      passed = std::exchange(site, caller);
      __builtin_prefetch((sp + kStackAheadBytes).as<void>());
    }
    if (passed == nullptr) return first;

    note_spills(place, *callee, sp);
    place.pc = (sp + callee->return_pc_offset).as<Address>();
    place.sp = sp;
    visited_.forget(spilled);
    callee_ = passed->range;
    counts_.frames += count;
    return *site;
  }

  // A register that both a frame and its callee spill has a word that no other frame lists. Any
  // other needs VisitedRegisters, so if one may be wanted this visits nothing, and gives false.
  [[gnu::noinline, gnu::flatten]] bool try_visit_plain(const FramePlace& place,
                                                       const PackedFrame& callee, Address sp,
                                                       const KnownSite& site) {
    const auto slot_of = [&](std::size_t i) -> Slot {
      return {Address::of(plain_word_of(place, callee, sp, site.roots[i])),
              i < site.map->ref_count ? SlotKind::kRaw : SlotKind::kValue};
    };
    if ((site.listed_registers & ~(callee.spill_mask & site.frame->spill_mask)) != 0) {
      for (std::size_t i = 0; i < site.roots.size(); ++i) {
        if (site.roots[i].is_register() && filter_.passes(slot_of(i))) return false;
      }
    }
    for (std::size_t i = 0; i < site.roots.size(); ++i) {
      if (const Slot slot = slot_of(i); filter_.passes(slot)) visit_(slot);
    }
    return true;
  }

  bool pass_new_frame(FramePlace& place) {
    const CodeSite site = finder_.site_of(place, callee_);
    const PackedRange& range = *site.range;
    ++counts_.lookups;
    if (!place.is_newest_of_run()) check_kept_by_callee(site, *callee_);
    if (range.is_mapped() && range.frame.get()->has_incoming)
      check_incoming(place.sp, site, place.exit->previous);
    visit_slots(place, *site.map);
    if (site.owner != nullptr && site.owner != last_owner_ && owners_ == CodeOwners::kShown)
      visit_owner(site);
    if (!range.is_mapped()) {
      ++counts_.frames;
      check_unmapped(place, range);
      return false;
    }
    learn(place, site);
    return leave(place, range);
  }

  // All redirected frames have one return address, and what an entry record passes varies.
  void learn(const FramePlace& place, const CodeSite& site) {
    const PackedFrame& layout = *site.range->frame.get();
    const Address caller = layout.has_incoming ? return_address_of(place, layout) : Address();
    if (*place.pc == redirected_pc() || is_in_entry_trampoline(caller)) return;
    const PackedMap& map = *site.map;
    const bool is_from_sp = Reg(layout.cfa_register) == kHostTraits.sp && layout.cfa_offset > 0 &&
                            Reg(layout.locals_register) == kHostTraits.sp;
    known_.add({.pc = *place.pc,
                .range = site.range,
                .frame = &layout,
                .map = &map,
                .roots = {map.refs().data(), map.ref_count + map.value_count},
                .listed_registers = listed_registers(map),
                .checked_return = caller,
                .is_newest_of_run = place.is_newest_of_run(),
                .is_plain = is_from_sp && map.derived_count == 0 && !layout.has_incoming &&
                            !place.is_newest_of_run()});
  }

  bool leave(FramePlace& place, const PackedRange& range) {
    const PackedFrame& layout = *range.frame.get();
    if (visit_locals_) {
      const Span locals{place.sp, cfa_of(place, layout) + layout.lowest_saved_offset};
      if (locals.begin <= locals.end) (*visit_locals_)(locals);
    }
    visited_.forget(layout.spill_mask);
    callee_ = &range;
    ++counts_.frames;
    return step_in_run(place, range);
  }

  void visit_slots(const FramePlace& place, const PackedMap& map) {
    if (visit_locals_) return;
    for (const PackedLocation ref : map.refs()) visit_root(place, map, ref, SlotKind::kRaw);
    for (const PackedLocation value : map.values()) visit_root(place, map, value, SlotKind::kValue);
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

  void visit_root(const FramePlace& place, const PackedMap& map, PackedLocation root,
                  SlotKind kind) {
    std::uint64_t* const word = word_of(place, root);
    // A callee may have moved a base already, so the filter cannot speak for one.
    if (map.derived_count != 0 || filter_.passes({Address::of(word), kind})) [[unlikely]]
      visit_with_derived(place, map, root, {Address::of(word), kind});
  }

  // A move keeps the tag of a base, so the difference of its two words is the distance moved.
  [[gnu::noinline]] void visit_with_derived(const FramePlace& place, const PackedMap& map,
                                            PackedLocation root, Slot slot) {
    const auto* const word = slot.address.as<std::uint64_t>();
    const std::uint64_t before = visited_.original(root, word);
    if (visited_.begin_visit(root, word) && filter_.passes(slot)) visit_(slot);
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

  const SlotFilter& filter_;
  FunctionRef<void(Slot)> visit_;
  std::optional<FunctionRef<void(Span)>> visit_locals_;  // if there is one, slots are not visited
  SiteFinder finder_;
  CodeOwners owners_;
  VisitedRegisters visited_;
  KnownSites known_;
  FrameCounts counts_;
  const PackedRange* callee_ = nullptr;
  const CodeOwner* last_owner_ = nullptr;
};

}  // namespace

FrameCounts for_each_stack_root(const CodeRegistry& registry, Frames frames, CodeOwners owners,
                                const SlotFilter& filter, FunctionRef<void(Slot)> visit) {
  if (frames.newest == nullptr) return {};
  return StackWalker(registry, frames, owners, filter, visit, std::nullopt).walk(frames.newest);
}

FrameCounts for_each_mapped_frame(const CodeRegistry& registry, Frames frames,
                                  FunctionRef<void(Span)> visit) {
  if (frames.newest == nullptr) return {};
  const auto ignore = [](Slot) {};
  return StackWalker(registry, frames, CodeOwners::kLeftOut, kEverySlot, ignore, visit)
      .walk(frames.newest);
}

}  // namespace weir::detail
