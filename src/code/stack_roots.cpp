// The stack walk. A thread's records alternate with runs of frames:
//
//   C++ | entry record | mapped frame | mapped frame | exit record | C++ | entry record | ...
//
// Each run of emitted frames is walked from its exit record up to its entry record. C++ frames are
// skipped: they keep their references in handles.
#include "src/code/stack_roots.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "weir/detail/enter.h"
#include "weir/detail/isa_traits.h"
#include "weir/detail/message.h"

extern "C" [[gnu::visibility("hidden")]] const char weir_enter_return[];
extern "C" [[gnu::visibility("hidden")]] const char weir_enter_wide_return[];

namespace weir::detail {
namespace {

bool is_entry_record(const FrameRecord* record) { return record != nullptr && !record->pc; }

bool is_in_entry_trampoline(Address pc) {
  return pc == Address::of(weir_enter_return) || pc == Address::of(weir_enter_wide_return);
}

// An emitted frame that stands at a call.
class StoppedFrame {
 public:
  explicit StoppedFrame(FrameRecord& exit) : pc_(exit.pc), sp_(exit.sp) {
    for (std::uint32_t id = 0; id < kHostTraits.register_count; ++id)
      registers_[id] = exit.registers() + id;
  }

  Address pc() const { return pc_; }
  Address sp() const { return sp_; }
  bool is_entry_trampoline() const { return is_in_entry_trampoline(pc_); }

  std::uint64_t* word(PackedLocation location) const {
    if (location.is_register()) return registers_[location.reg().id()];
    return (sp_ + location.stack_offset()).as<std::uint64_t>();
  }

  // A register that a frame leaves alone may be listed by that frame and by its callers. This is
  // true the first time.
  bool begin_visit(PackedLocation location) {
    if (!location.is_register()) return true;
    if (originals_[location.reg().id()]) return false;
    originals_[location.reg().id()] = *word(location);
    return true;
  }
  // What a location held before the walk, if this frame has not visited it yet.
  std::uint64_t original(PackedLocation location) const {
    return location.is_register() ? originals_[location.reg().id()].value_or(*word(location))
                                  : *word(location);
  }

  // Becomes its caller, whose registers are where this frame spilled them, or else where they were.
  void step(const PackedFrame& layout) {
    const bool from_sp = Reg(layout.cfa_register) == kHostTraits.sp;
    const Address cfa =
        (from_sp ? sp_ : Address(*registers_[layout.cfa_register])) + layout.cfa_offset;
    const std::int32_t* offset = layout.spill_offsets();
    for (std::uint32_t rest = layout.spill_mask; rest != 0; rest &= rest - 1) {
      const auto id = static_cast<std::uint32_t>(std::countr_zero(rest));
      registers_[id] = (cfa + *offset++).as<std::uint64_t>();
      originals_[id].reset();
    }
    pc_ = *(cfa + layout.return_pc_offset).as<Address>();
    sp_ = cfa;
  }

 private:
  Address pc_;
  Address sp_;
  // For each register: where its value is kept, and what that was before it was visited.
  std::array<std::uint64_t*, kHostTraits.register_count> registers_{};
  std::array<std::optional<std::uint64_t>, kHostTraits.register_count> originals_;
};

// `callee` is the frame that would return there, or null for an exit record.
[[noreturn]] void fail_without_map(Address pc, const CodeRegistry::Site& site,
                                   const PackedRange* callee) {
  const std::string what = concat("no stack map for return address ", hex(pc.bits()));
  if (site.block) {
    const std::string where = site.range != nullptr ? concat(" in '", site.range->name(), "'") : "";
    fatal(what, where, " (offset ", pc - site.block,
          "): emit calls of a function that may collect with call(), not with call_leaf(), "
          "call_runtime() or a plain call instruction");
  }
  if (callee == nullptr) fatal(what, ": the code was not attached to this heap, or was unloaded");
  fatal(what, ", the caller of '", callee->name(),
        "': the function was entered without Mutator::call, or its caller is not attached to this "
        "heap");
}

[[noreturn]] void fail_to_advance(const PackedRange& range) {
  fatal("the frame of '", range.name(),
        "' does not end above its sp, so the walk would never end: its FrameLayout is wrong, or "
        "the code changed the register that the layout starts from");
}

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
void check_kept_by_callee(const CodeRegistry::Site& site, const PackedRange& callee) {
  const auto check = [&](PackedLocation location) {
    if (!location.is_register() || kHostTraits.callee_saved.contains(location.reg())) return;
    fatal("'", site.range->name(), "' lists register ", location.reg().id(),
          " as live across its call of '", callee.name(), "', but it is not callee-saved");
  };
  for_each_location(*site.map, check);
}

// `callee` lists the word at its caller's sp + `offset`, and `caller` lends `room_bytes` there.
void check_passed(const PackedRange& callee, std::int32_t offset, std::int64_t room_bytes) {
  if (offset + 8 <= room_bytes) return;
  fatal("'", callee.name(), "' lists its incoming argument at offset ", offset,
        " as live, but its caller passed no such argument");
}

// A word that two frames listed would be moved twice.
void check_left_to_callee(const PackedRange& callee, std::int32_t offset,
                          const CodeRegistry::Site& caller) {
  const PackedFrame& layout = *caller.range->frame.get();
  if (Reg(layout.cfa_register) == kHostTraits.sp) {
    check_passed(callee, offset, layout.cfa_offset + layout.lowest_saved_offset);
  }
  for_each_location(*caller.map, [&](PackedLocation location) {
    if (location.is_register() || location.stack_offset() != offset) return;
    fatal("'", callee.name(), "' lists its incoming argument at offset ", offset,
          " as live, and so does its caller '", caller.range->name(), "': only one of them may");
  });
}

class StackWalker {
 public:
  StackWalker(const CodeRegistry& registry, FunctionRef<void(Slot)> visit,
              FunctionRef<void(Span)> visit_locals)
      : visit_(visit), visit_locals_(visit_locals), code_(registry) {}

  void walk(FrameRecord* record) {
    while (record != nullptr) {
      if (is_entry_record(record)) fail_without_exit(static_cast<const EntryRecord&>(*record));
      walk_run(*record);
      record = record->previous;
      if (is_entry_record(record)) record = record->previous;
    }
  }

 private:
  void walk_run(FrameRecord& exit) {
    StoppedFrame frame(exit);
    const PackedRange* callee = nullptr;
    do {
      const CodeRegistry::Site site = code_.find_call(frame.pc());
      if (site.map == nullptr) fail_without_map(frame.pc(), site, callee);
      if (callee != nullptr) check_kept_by_callee(site, *callee);
      if (site.range->is_mapped() && site.range->frame.get()->has_incoming) {
        check_incoming(frame.sp(), site, exit.previous);
      }
      for (PackedLocation ref : site.map->refs()) visit_root(frame, *site.map, ref, SlotKind::kRaw);
      for (PackedLocation value : site.map->values())
        visit_root(frame, *site.map, value, SlotKind::kValue);
      if (site.owner != nullptr && site.owner != last_owner_) visit_owner(site);
      if (!site.range->is_mapped()) return check_unmapped(frame, *site.range, exit.previous);
      const Address sp = frame.sp();
      const PackedFrame& layout = *site.range->frame.get();
      frame.step(layout);
      if (frame.sp() <= sp) fail_to_advance(*site.range);
      visit_locals_({sp, frame.sp() + layout.lowest_saved_offset});
      callee = site.range;
    } while (!frame.is_entry_trampoline());

    if (!is_entry_record(exit.previous) || exit.previous->sp != frame.sp()) {
      fatal("the frame of '", callee->name(),
            "' does not end at its entry record: the code moved sp ",
            "inside a function, or was entered on another heap's Mutator");
    }
  }

  // The incoming arguments that a frame lists lie in its caller's. A caller that cannot be walked
  // is left for the walk to report.
  void check_incoming(Address sp, const CodeRegistry::Site& site, const FrameRecord* next) {
    const PackedFrame& layout = *site.range->frame.get();
    const Address cfa = sp + layout.cfa_offset;
    const Address pc = *(cfa + layout.return_pc_offset).as<Address>();
    const bool is_entered = is_in_entry_trampoline(pc);
    if (is_entered && !(is_entry_record(next) && next->sp == cfa)) return;
    const CodeRegistry::Site caller = is_entered ? CodeRegistry::Site{} : code_.find_call(pc);

    for_each_location(*site.map, [&](PackedLocation location) {
      if (location.is_register() || location.stack_offset() < layout.cfa_offset) return;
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
  void visit_owner(const CodeRegistry::Site& site) {
    last_owner_ = site.owner;
    Ref copy = site.owner->object;
    if (!copy && site.owner->holder->holds(site.block)) fail_with_dead_owner(*site.range);
    visit_({Address::of(&copy), SlotKind::kRaw});
  }

  // A move keeps the tag of a base, so the difference of its two words is the distance moved.
  void visit_root(StoppedFrame& frame, const PackedMap& map, PackedLocation root, SlotKind kind) {
    const std::uint64_t before = frame.original(root);
    if (frame.begin_visit(root)) visit_({Address::of(frame.word(root)), kind});
    const std::uint64_t distance = *frame.word(root) - before;
    if (distance == 0) return;
    for (const PackedDerived& derived : map.derived()) {
      if (derived.base == root && frame.begin_visit(derived.pointer))
        *frame.word(derived.pointer) += distance;
    }
  }

  // The walk stops at unmapped code, so no mapped frame may lie between it and the next record.
  void check_unmapped(StoppedFrame frame, const PackedRange& range, const FrameRecord* next) {
    const PackedRange* skipped = nullptr;
    if (range.frame) {
      frame.step(*range.frame.get());
      if (frame.is_entry_trampoline()) return;
      skipped = code_.find_call(frame.pc()).range;
    }
    if ((skipped == nullptr || !skipped->is_mapped()) && is_entry_record(next)) {
      skipped = code_.find_range(static_cast<const EntryRecord*>(next)->function());
    }
    if (skipped != nullptr && skipped->is_mapped()) {
      fatal("'", range.name(), "' collects and has no mapped frame, so the references of '",
            skipped->name(), "' cannot be found: call it with call_runtime()");
    }
  }

  [[noreturn]] void fail_without_exit(const EntryRecord& entry) {
    const PackedRange* range = code_.find_range(entry.function());
    fatal("a collection under ",
          range != nullptr ? concat("'", range->name(), "'") : hex(entry.function().bits()),
          " found no exit record: emitted code used call_leaf() or a plain call for something "
          "that collects or parks; use call_runtime()");
  }

  FunctionRef<void(Slot)> visit_;
  FunctionRef<void(Span)> visit_locals_;
  CodeRegistry::Reader code_;
  const CodeOwner* last_owner_ = nullptr;
};

}  // namespace

void for_each_stack_root(const CodeRegistry& registry, FrameRecord* newest,
                         FunctionRef<void(Slot)> visit) {
  if (newest != nullptr) StackWalker(registry, visit, [](Span) {}).walk(newest);
}

void for_each_mapped_frame(const CodeRegistry& registry, FrameRecord* newest,
                           FunctionRef<void(Span)> visit) {
  if (newest != nullptr) StackWalker(registry, [](Slot) {}, visit).walk(newest);
}

}  // namespace weir::detail
