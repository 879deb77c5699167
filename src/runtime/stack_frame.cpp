// The embedder's walk over emitted frames, and their words.
#include "src/runtime/frame_access.h"
#include "src/runtime/runtime.h"
#include "weir/detail/message.h"
#include "weir/handles.h"
#include "weir/heap.h"

namespace weir {
namespace detail {
namespace {

PackedLocation listed(std::span<const PackedLocation> locations, std::size_t index,
                      const StackFrame& frame, const char* kind) {
  if (index >= locations.size()) {
    refuse("the frame of '", frame.name(), "' lists ", locations.size(), " ", kind,
           ", and none with the index ", index);
  }
  return locations[index];
}

// As a collection would, though a new base may have another tag.
void set_base(const FramePlace& place, const PackedMap& map, PackedLocation base,
              std::uint64_t word) {
  const std::uint64_t distance = word - std::exchange(*word_of(place, base), word);
  for (const PackedDerived& derived : map.derived()) {
    if (derived.base == base) *word_of(place, derived.pointer) += distance;
  }
}

// FrameLayout::locals_register.
Reg locals_register_of(const PackedRange& range) {
  const Reg base = range.is_mapped() ? Reg(range.frame.get()->locals_register) : kHostTraits.sp;
  return base != kHostTraits.sp ? base : Reg();
}

// A frame does not say how many incoming arguments it has, so any word above it passes if it may
// have some.
bool is_in_frame(const FramePlace& place, const PackedRange& range, const Location& location) {
  if (const Reg reg = location.reg; reg.is_valid()) {
    return is_recorded(reg) && reg != kHostTraits.link &&
           (place.is_newest_of_run() || kHostTraits.callee_saved.contains(reg));
  }
  const Reg base = locals_register_of(range);
  const std::int64_t offset = location.stack_offset;
  if (base.is_valid() && std::abs(offset) > PackedLocation::kMaxDistanceBytes) return false;
  const Address word = (base.is_valid() ? Address(*place.registers[base.id()]) : place.sp) + offset;
  if (word < place.sp || offset % 8 != 0) return false;
  if (!range.is_mapped()) return true;
  const PackedFrame& layout = *range.frame.get();
  const auto from_cfa = static_cast<std::int64_t>(word - cfa_of(place, layout));
  return from_cfa < 0 ? !layout.is_saved_at(from_cfa) : layout.has_incoming || base.is_valid();
}

std::uint64_t& word_at(const FramePlace& place, const PackedRange& range,
                       const Location& location) {
  const Reg base = locals_register_of(range);
  if (!is_in_frame(place, range, location)) {
    refuse("the frame of '", range.name(), "' has no word at ",
           location.reg.is_valid()
               ? concat("register ", location.reg.id())
               : concat(base.is_valid() ? "locals_register + " : "sp + ", location.stack_offset));
  }
  return *word_of(place, PackedLocation(location, base));
}

}  // namespace

StackFrame FrameAccess::make(StackRecord& stack, const CallScope* call, const FramePlace& place,
                             const CodeSite& site) {
  StackFrame frame;
  frame.stack_ = &stack;
  frame.call_ = call;
  frame.place_ = place;
  frame.site_ = site;
  return frame;
}

std::optional<StackFrame> FrameAccess::first_from(StackRecord& stack, FrameRecord* record,
                                                  const CallScope* call) {
  if (record == nullptr) return std::nullopt;
  SiteFinder finder(*stack.code, stack.redirects);
  if (is_entry_record(record))
    refuse("a walk ", finder.explain_missing_exit(static_cast<const EntryRecord&>(*record)));
  const FramePlace place = newest_of_run(*record);
  return make(stack, call, place, finder.site_of(place, nullptr));
}

StackRecord& FrameAccess::touched_stack(const StackFrame& frame) {
  StackRecord& stack = StackRecord::of(*frame.stack_);
  stack.touch(caller_of(*stack.heap));
  return stack;
}

Redirect* FrameAccess::redirect_of(StackRecord& stack, const FramePlace& place) {
  return *place.pc == redirected_pc() ? &stack.redirects.at(place.sp) : nullptr;
}

bool FrameAccess::has_landing_pad(StackRecord& stack, const FramePlace& place,
                                  const CodeSite& site) {
  if (!site.map->extras().landing_offset) return false;
  const Redirect* const redirect = redirect_of(stack, place);
  return redirect == nullptr || !redirect->has_begun;
}

}  // namespace detail

using detail::FrameAccess;
using detail::StackRecord;

// ---- The walk

std::optional<StackFrame> StackFrame::newest(Mutator& mutator) {
  return newest(mutator, Stack::current(mutator));
}

std::optional<StackFrame> StackFrame::newest(Mutator& mutator, Stack& stack) {
  stack.touch(mutator);
  StackRecord& record = StackRecord::of(stack);
  return FrameAccess::first_from(record, record.frames().newest, record.scopes().newest_call);
}

std::optional<StackFrame> StackFrame::caller() const {
  StackRecord& stack = FrameAccess::touched_stack(*this);
  detail::FramePlace place = place_;
  if (site_.range->is_mapped() && step_in_run(place, *site_.range)) {
    detail::SiteFinder finder(*stack.code, stack.redirects);
    return FrameAccess::make(stack, call_, place, finder.site_of(place, site_.range));
  }
  const bool leaves_call = is_entry_record(place.exit->previous);
  return FrameAccess::first_from(stack, record_after(*place.exit),
                                 leaves_call ? call_->outer().newest_call : call_);
}

std::string_view StackFrame::name() const {
  std::string_view name = site_.range->name();
  if (name.ends_with(CodeRange::kColdSuffix)) name.remove_suffix(CodeRange::kColdSuffix.size());
  return name;
}

Address StackFrame::pc() const { return site_.start + site_.map->return_offset; }

std::optional<std::uint64_t> StackFrame::site_word() const {
  const auto& halves = site_.map->extras().site_word;
  return halves ? std::optional(std::bit_cast<std::uint64_t>(*halves)) : std::nullopt;
}

bool StackFrame::is_entered_from_cpp() const {
  if (!site_.range->is_mapped()) return true;
  const detail::PackedFrame& layout = *site_.range->frame.get();
  return detail::is_in_entry_trampoline(
      *(cfa_of(place_, layout) + layout.return_pc_offset).as<Address>());
}

bool StackFrame::has_landing_pad() const {
  return FrameAccess::has_landing_pad(StackRecord::of(*stack_), place_, site_);
}

bool StackFrame::is_redirected() const { return *place_.pc == detail::redirected_pc(); }

// ---- Its words

std::size_t StackFrame::ref_count() const { return site_.map->refs().size(); }
std::size_t StackFrame::value_count() const { return site_.map->values().size(); }
std::size_t StackFrame::data_count() const { return site_.map->data().size(); }

Ref StackFrame::ref(std::size_t index) const {
  FrameAccess::touched_stack(*this);
  return Ref(Address(*word_of(place_, detail::listed(site_.map->refs(), index, *this, "refs"))));
}

Value StackFrame::value(std::size_t index) const {
  FrameAccess::touched_stack(*this);
  return Value(*word_of(place_, detail::listed(site_.map->values(), index, *this, "values")));
}

std::uint64_t StackFrame::data(std::size_t index) const {
  FrameAccess::touched_stack(*this);
  return *word_of(place_, detail::listed(site_.map->data(), index, *this, "words of data"));
}

void StackFrame::set_ref(std::size_t index, Ref object) const {
  FrameAccess::touched_stack(*this);
  detail::set_base(place_, *site_.map, detail::listed(site_.map->refs(), index, *this, "refs"),
                   object.address().bits());
}

void StackFrame::set_value(std::size_t index, Value value) const {
  FrameAccess::touched_stack(*this);
  detail::set_base(place_, *site_.map, detail::listed(site_.map->values(), index, *this, "values"),
                   value.bits());
}

void StackFrame::set_data(std::size_t index, std::uint64_t word) const {
  FrameAccess::touched_stack(*this);
  *word_of(place_, detail::listed(site_.map->data(), index, *this, "words of data")) = word;
}

std::uint64_t StackFrame::read(Location location) const {
  FrameAccess::touched_stack(*this);
  return detail::word_at(place_, *site_.range, location);
}

void StackFrame::write(Location location, std::uint64_t word) const {
  FrameAccess::touched_stack(*this);
  detail::word_at(place_, *site_.range, location) = word;
}

}  // namespace weir
